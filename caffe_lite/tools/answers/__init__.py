"""What the tools that answer from a net share: feeding it, asking it, and reading and drawing what it gives."""

"""What lies behind Blob, Layer and Net: storage, options, the registry, and how a net is wired."""

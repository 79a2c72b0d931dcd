"""From layers to kernels: stages, their graphs, the passes over those, and what runs and times the result."""

"""The OpenCL backend. Importing it touches no driver."""

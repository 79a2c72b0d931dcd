"""The jobs behind the command line, as plain functions: one job a file."""

"""What prepares the child processes of a script."""

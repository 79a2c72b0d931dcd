"""Running Python 2: `translation` is the way in, and `loader` applies it to scripts and modules."""

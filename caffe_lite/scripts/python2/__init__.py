"""Running Python 2, and the habits of old libraries: `translation` is the way in, and `loader` applies it to files."""

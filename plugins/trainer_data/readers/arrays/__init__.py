"""Arrays in NumPy and IDX files."""

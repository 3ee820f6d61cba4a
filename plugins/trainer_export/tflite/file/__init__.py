"""Such a file: in memory, as bytes, and in its runtime."""

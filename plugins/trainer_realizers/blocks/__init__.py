"""`type = block`: another file's layers, once or over time."""

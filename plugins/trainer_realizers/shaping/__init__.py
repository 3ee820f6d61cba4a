"""Keys that put more layers around a section's own."""

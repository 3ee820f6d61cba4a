"""Keys that say how a section's weights train."""

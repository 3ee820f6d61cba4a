"""The command `trainer graph`."""

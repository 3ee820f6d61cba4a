"""The config while it is being made."""

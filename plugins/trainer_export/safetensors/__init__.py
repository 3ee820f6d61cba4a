"""A model's weights alone."""

"""What cells and class names mean, as numbers."""

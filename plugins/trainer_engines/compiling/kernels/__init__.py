"""What takes the place of an operator in a compiled pass."""

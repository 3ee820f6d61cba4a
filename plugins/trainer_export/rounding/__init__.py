"""`quantize = int8`: training with the roundings of an 8-bit file."""

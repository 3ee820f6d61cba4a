"""Files and frames as tables and arrays."""

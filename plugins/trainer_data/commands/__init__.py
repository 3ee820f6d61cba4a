"""`trainer init` and `trainer predict`."""

"""`trainer serve`: predictions over HTTP."""

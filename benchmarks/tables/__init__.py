"""Compares the config that `trainer init` writes with gradient boosting, on real tables."""

"""Compares the forecaster that `trainer init` writes with AutoETS, on real series."""

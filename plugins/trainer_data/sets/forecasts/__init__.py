"""A table as the samples of a forecaster."""

"""The sections and the layers of a forecaster."""

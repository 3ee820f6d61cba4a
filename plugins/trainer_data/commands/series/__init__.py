"""What `init` does for time series."""

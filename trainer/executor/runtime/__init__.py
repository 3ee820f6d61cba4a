"""Processes, signals and tensor files."""

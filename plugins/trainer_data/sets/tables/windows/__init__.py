"""Samples of several rows that follow each other in time."""

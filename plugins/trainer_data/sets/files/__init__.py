"""Samples that are files: in a folder for each class, beside masks, or named by a column."""

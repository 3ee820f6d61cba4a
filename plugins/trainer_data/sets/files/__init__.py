"""Finds and decodes the files that a folder holds or a table names."""

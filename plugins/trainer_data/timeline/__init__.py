"""Puts the rows of a table in order of time, series by series."""

"""The part of a network that takes a table's columns."""

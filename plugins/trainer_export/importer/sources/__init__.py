"""The files that can be imported, in one form."""

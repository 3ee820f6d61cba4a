"""Sequences of varying length."""

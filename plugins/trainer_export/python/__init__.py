"""A model as a plain PyTorch module."""

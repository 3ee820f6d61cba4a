"""How an exported file is tried beside its model."""

"""`trainer verify`: an exported file beside its model."""

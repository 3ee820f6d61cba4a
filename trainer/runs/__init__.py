"""The run folder and its history. Nothing here needs torch."""

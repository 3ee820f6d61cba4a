"""What a step will cost, and how it is to be run. Nothing here needs torch."""

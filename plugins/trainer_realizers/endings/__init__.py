"""How a model ends: in losses, and in the mean of an ensemble."""

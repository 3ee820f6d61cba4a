"""Where pickled modules look for their class."""

from trainer_realizers.blocks.loops_torch import Loop

__all__ = ["Loop"]

"""Where pickled modules look for their classes."""

from trainer_realizers.blocks.loops import Loop, Step

__all__ = ["Loop", "Step"]

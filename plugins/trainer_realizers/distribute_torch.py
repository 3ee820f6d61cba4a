"""Where pickled modules look for their class."""

from trainer_realizers.shaping.distribute_torch import Distributed

__all__ = ["Distributed"]

"""Checks for a plugin's tests. A broken rule raises `AssertionError`, which says what is wrong."""

from trainer.testing.data_sets import check_data_set
from trainer.testing.isolation import isolated_registry
from trainer.testing.layers.check import check_layer
from trainer.testing.metrics import check_metric
from trainer.testing.optimizers import check_optimizer
from trainer.testing.realizers import check_realizer

__all__ = [
    "check_data_set",
    "check_layer",
    "check_metric",
    "check_optimizer",
    "check_realizer",
    "isolated_registry",
]

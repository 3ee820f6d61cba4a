"""The checks that users import from `trainer.testing`.

They know first-party layer types, so they stand outside the core, on the plugins' API. They are no
components, and have no entry point.
"""

from trainer_testing.data_sets import check_data_set
from trainer_testing.isolation import isolated_registry
from trainer_testing.layers.check import check_layer
from trainer_testing.metrics import check_metric
from trainer_testing.optimizers import check_optimizer
from trainer_testing.realizers import check_realizer

__all__ = [
    "check_data_set",
    "check_layer",
    "check_metric",
    "check_optimizer",
    "check_realizer",
    "isolated_registry",
]

for name in __all__:  # `help` should show the name that is promised.
    globals()[name].__module__ = "trainer.testing"

"""`trainer tune`, `trainer cross-validate` and `trainer compare`."""

from trainer.api import Component, hookimpl
from trainer_tuning.commands import Compare, CrossValidate, Tune
from trainer_tuning.search.checks import CheckSearch


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Tune, CrossValidate, Compare, CheckSearch]

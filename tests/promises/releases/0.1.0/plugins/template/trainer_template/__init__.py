"""A plugin for trainer."""

from trainer.api import Component, hookimpl

from .layers import Gate
from .realizers import Skip


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Gate, Skip]

"""The report plugin."""

from trainer.api import Component, hookimpl


@hookimpl
def trainer_components() -> list[type[Component]]:
    return []

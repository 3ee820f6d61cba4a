"""The commands `train`, `eval`, `describe`, `export`, `new-plugin` and `schema`."""

from trainer.api import Component, hookimpl
from trainer_commands.describe import Describe
from trainer_commands.export import Export
from trainer_commands.new_plugin import NewPlugin
from trainer_commands.schema import Schema
from trainer_commands.training import Evaluate, Train


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Describe, Evaluate, Export, NewPlugin, Schema, Train]

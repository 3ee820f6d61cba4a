"""How a run uses the machine: compiling, sharding, and the process's memory."""

from trainer.api import Component, hookimpl
from trainer_engines.compiling.engine import Compiling
from trainer_engines.heap import Garbage, Heap
from trainer_engines.sharding.engine import Sharding


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Compiling, Garbage, Heap, Sharding]

"""Tables, arrays and images as data sets, and the commands that start from a data file."""

from trainer.api import Component, hookimpl
from trainer_data.commands.arguments import Init, Predict
from trainer_data.sets.kinds import Csv, Dir, Idx, Npy, Npz


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Csv, Dir, Idx, Npy, Npz, Init, Predict]

"""Tables, arrays and folders as data sets, and the commands that start from a data file."""

from trainer.api import Component, hookimpl
from trainer_data.commands.arguments import Init, Predict
from trainer_data.commands.predicting import formats
from trainer_data.commands.serving.command import Serve
from trainer_data.encoders.types import Category, Date, Number
from trainer_data.images.components import ImageInput, Images
from trainer_data.network import embeddings
from trainer_data.network.section import Columns, TableInput, UnwireColumns
from trainer_data.network.series import layers, sections
from trainer_data.sets.kinds import Csv, Dir, Idx, Npy, Npz, TorchItems
from trainer_data.sets.tables.checks import TableChecks


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [
        *(Csv, Dir, Idx, Npy, Npz, TorchItems, TableChecks, Init, Predict, Serve),
        *(Number, Category, Date, Columns, UnwireColumns, TableInput, *embeddings.LAYERS),
        *(Images, ImageInput, *formats.FORMATS),
        *(*sections.SECTIONS, *layers.LAYERS),
    ]

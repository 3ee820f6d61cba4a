"""Everything that exists only because NNTrainer does it: its files, orders and older spellings."""

from trainer.api import Component, hookimpl
from trainer_nntrainer.backbone import Backbone, BackboneNames
from trainer_nntrainer.data_set import RawFile
from trainer_nntrainer.extension import NNTrainer
from trainer_nntrainer.formats import BinExport, BinWeights, IniExport
from trainer_nntrainer.hints import Hints
from trainer_nntrainer.layers import (
    AddFirstTwo,
    Cast,
    ConstantDerivative,
    CountCopies,
    Multiout,
    TimeDist,
)
from trainer_nntrainer.model_backbone import BackboneLayout


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [
        *(NNTrainer, RawFile, BinWeights, BinExport, IniExport),
        *(AddFirstTwo, Backbone, BackboneLayout, BackboneNames, CountCopies, Hints, TimeDist),
        *(Cast, ConstantDerivative, Multiout),
    ]

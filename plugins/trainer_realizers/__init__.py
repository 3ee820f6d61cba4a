"""The built-in realizers, and the layers that only they make."""

from trainer.api import Component, hookimpl
from trainer_realizers.blocks.components import Block, InsertBlock
from trainer_realizers.blocks.loops import Loop, Step
from trainer_realizers.blocks.unrolling import Stack
from trainer_realizers.endings.averages import MeanLoss, MeanOutput, UnreducedMeanLoss
from trainer_realizers.endings.ensemble import Ensemble, WireMembers
from trainer_realizers.endings.loss import ModelLoss
from trainer_realizers.pretrained import components as pretrained
from trainer_realizers.shaping.distribute import Distribute, Distributed
from trainer_realizers.shaping.drop_path import DropPath, DropPathKey
from trainer_realizers.shaping.dropout import Dropout
from trainer_realizers.shaping.flatten import Flatten
from trainer_realizers.shaping.norm import Norm
from trainer_realizers.shaping.repeat import Repeat
from trainer_realizers.shaping.residual import Residual, ResidualSum
from trainer_realizers.tuning.checks import TuningChecks
from trainer_realizers.tuning.lora import Lora
from trainer_realizers.tuning.matrices import FindMatrices
from trainer_realizers.tuning.pacing import (
    FreezeStatistics,
    LearningRateScale,
    LossWeight,
    TrainFromEpoch,
)
from trainer_realizers.tuning.spectral_norm import SpectralNorm
from trainer_realizers.tuning.training import Clip, Freeze, ModelClip, SharedFrom, Trainable
from trainer_realizers.wiring import Alias, InputShape, PreviousInput


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [
        *(PreviousInput, InputShape, Flatten, Distribute, Distributed, ModelLoss),
        *(Trainable, Freeze, SharedFrom, Clip, ModelClip),
        *(Block, InsertBlock, Alias, Repeat, Stack, Loop, Step),
        *pretrained.COMPONENTS,
        *(Norm, Dropout, DropPathKey, DropPath, Residual, ResidualSum),
        *(LearningRateScale, TrainFromEpoch, FreezeStatistics, LossWeight, TuningChecks),
        *(Lora, SpectralNorm, FindMatrices),
        *(Ensemble, WireMembers, MeanOutput, MeanLoss, UnreducedMeanLoss),
    ]

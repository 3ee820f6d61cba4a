"""The built-in layers and losses. Each family's torch code is in a sibling `*_torch` file."""

from trainer.api import Component, hookimpl
from trainer_layers import (
    activation,
    arithmetic,
    attention,
    channels_last,
    choices,
    convolution,
    dense,
    losses,
    normalization,
    pooling,
    preprocessing,
    recurrent,
    selection,
    shapes,
    shortcuts,
    sources,
)
from trainer_layers.padding import layers as padding_layers
from trainer_layers.padding.realizer import PrepareInputs
from trainer_layers.sync_batch_norm import SyncBatchNorm

_FAMILIES = (
    activation,
    arithmetic,
    attention,
    choices,
    convolution,
    dense,
    losses,
    normalization,
    padding_layers,
    pooling,
    preprocessing,
    recurrent,
    selection,
    shapes,
    sources,
)


@hookimpl
def trainer_components() -> list[type[Component]]:
    layers = [layer for family in _FAMILIES for layer in family.LAYERS]
    realizers = activation.ActivationKey, activation.ClassesLast, PrepareInputs, SyncBatchNorm
    return [*layers, *realizers, channels_last.ChannelsLast, *shortcuts.COMPONENTS]

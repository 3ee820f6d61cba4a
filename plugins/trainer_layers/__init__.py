"""The built-in layers and losses. Each family's torch code is in a sibling `*_torch` file."""

from trainer.api import Component, hookimpl
from trainer_layers import (
    activation,
    arithmetic,
    attention,
    channels_last,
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

_FAMILIES = (
    activation,
    arithmetic,
    attention,
    convolution,
    dense,
    losses,
    normalization,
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
    return [*layers, activation.ActivationKey, channels_last.ChannelsLast, *shortcuts.COMPONENTS]

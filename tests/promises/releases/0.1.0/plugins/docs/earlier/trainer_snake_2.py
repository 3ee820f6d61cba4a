import torch
from torch import nn

from trainer.api import Field, PureLayer, hookimpl


class SnakeModule(nn.Module):
    def __init__(self, features, frequency):
        super().__init__()
        self.frequency = nn.Parameter(torch.full((features,), frequency))

    def forward(self, x):
        return x + (self.frequency * x).sin() ** 2 / self.frequency


class Snake(PureLayer):
    """A periodic activation, with a learnt frequency for each feature."""

    name = "snake"

    frequency: float = Field(1.0, gt=0, description="The frequency to start with.")

    def build(self, inputs):
        return SnakeModule(inputs[0].shape[-1], self.frequency)


@hookimpl
def trainer_components():
    return [Snake]

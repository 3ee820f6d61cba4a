import torch
from torch import nn

from trainer.api import Field, PureLayer, Realizer, hookimpl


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


class ThenSnake(Realizer):
    """Puts a snake layer behind a section."""

    name = "then_snake"
    before = ("activation",)

    snake: bool = Field(False, description="Add a snake layer.")

    def realize(self, node, context):
        return [node, node.then("snake", frequency=2)] if self.snake else [node]


@hookimpl
def trainer_components():
    return [Snake, ThenSnake]

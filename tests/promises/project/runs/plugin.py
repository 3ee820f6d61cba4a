"""A layer, a realizer, an optimizer and a callback, each with something that a run stores."""

import torch
from torch import nn

from trainer import api


class SwingModule(nn.Module):
    def __init__(self, features, gain):
        super().__init__()
        self.gain = nn.Parameter(torch.full((features,), gain))
        self.register_buffer("centre", torch.zeros(features))

    def forward(self, x):
        if self.training:
            self.centre.lerp_(x.detach().flatten(0, -2).mean(0), 0.1)
        return x + self.gain * (x - self.centre).sin()


class Swing(api.Layer):
    name = "swing"

    gain: float = 1.0

    def build(self, inputs):
        return SwingModule(inputs[0].shape[-1], self.gain)


class ThenSwing(api.Realizer):
    name = "then_swing"
    before = ("activation",)

    swing: float = 0.0

    def realize(self, node, context):
        return [node, node.then("swing", gain=self.swing)]


class RmsProp(api.Optimizer):
    name = "homemade_rmsprop"

    momentum: api.Fraction = 0.0

    def build(self, parameters):
        return torch.optim.RMSprop(parameters, self.learning_rate, momentum=self.momentum)


class Countdown(api.Callback):
    """Counts epochs itself, so that a run which lost its state would go on for too long."""

    name = "countdown"

    epochs: api.Count

    def on_start(self, run):
        run.state.setdefault(self.name, {"left": self.epochs})

    def on_epoch_end(self, run):
        run.state[self.name]["left"] -= 1

    def should_stop(self, run):
        return run.state[self.name]["left"] == 0


@api.hookimpl
def trainer_components():
    return [Swing, ThenSwing, RmsProp, Countdown]

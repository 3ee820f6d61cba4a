"""A GAN: two optimizers take turns, each on its own terms of the loss. See gan.ini."""

import torch
from torch import Tensor, nn

from trainer import api


class Noise(api.Layer):
    """A row of normal random numbers for each sample, in inference too."""

    name = "noise"
    input_count = (0, 0)

    unit: api.Count

    def forward(self, batch: Tensor) -> Tensor:
        return torch.randn(len(batch), 1, 1, self.unit, device=batch.device)


class Verdict(api.Loss, api.PureLayer):
    """The cross-entropy of a critic's logits, against one answer for all."""

    name = "verdict"

    genuine: bool

    @property
    def predicts_from(self) -> int:
        return 0

    def label_spec(self, inputs: api.Specs) -> None:
        return None

    def losses(self, logits: Tensor) -> Tensor:
        return nn.functional.softplus(-logits if self.genuine else logits)


class Alternating(api.Optimizer):
    """Trains the weights named `critic...` on `real` and `fake`, and then the rest on `fool`."""

    name = "alternating"

    def build_named(self, parameters: api.Parameters) -> list[api.Stepper]:
        critic = [w for name, w in parameters.items() if name.startswith("critic")]
        maker = [w for name, w in parameters.items() if not name.startswith("critic")]
        return [torch.optim.Adam(net, self.learning_rate, (0.5, 0.999)) for net in (critic, maker)]

    def run_update(self, update: api.Update, steppers: api.Steppers) -> None:
        update.backward("real", "fake")
        update.apply(steppers[0])
        update.backward("fool")
        update.apply(steppers[1])


@api.hookimpl
def trainer_components() -> list[type[api.Component]]:
    return [Noise, Verdict, Alternating]

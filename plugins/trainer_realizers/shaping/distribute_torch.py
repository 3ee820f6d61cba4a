import math
from collections.abc import Sequence

from torch import Tensor, nn

from trainer.api import Body, TensorSpec


class Distributed(nn.Module):
    def __init__(
        self, body: Body, steps: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
    ) -> None:
        super().__init__()
        self.body, self.steps, self.outputs = body, steps, outputs

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        # A batch of padded sequences is trimmed, and then has fewer steps than the specs say.
        length = math.prod(inputs[0].shape[1:]) // self.steps[0].size
        pairs = zip(inputs, self.steps, strict=True)
        results = self.body(*(x.reshape(-1, *step.shape) for x, step in pairs))
        return tuple(
            y.reshape(-1, *TensorSpec(y.shape[1:]).over_time(length).shape) for y in results
        )

"""`torch.compile`, for what a recording cannot hold: hooks, processes, GPUs and low precision."""

from collections.abc import Sequence

import torch
from torch import Tensor

from trainer.api import Backward, Batch, Blueprint, ConfigError
from trainer_engines.compiling.failures import first_line


def compiled(backward: Backward, blueprint: Blueprint) -> Backward:
    # Left to itself, Inductor would run every convolution with the channels last.
    function = torch.compile(backward, options={"layout_optimization": False})

    def run(terms: tuple[str, ...], batch: Batch, shares: Sequence[Tensor | float]) -> list[Tensor]:
        try:
            return function(terms, batch, shares)
        except torch._dynamo.exc.TorchDynamoException as error:
            message = f"torch.compile cannot work here: {first_line(error)}. Set compile = false."
            raise ConfigError(
                message, "compile", blueprint.config.section("model").origin
            ) from error

    return run

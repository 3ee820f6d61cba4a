"""The defaults of `Layer` that need torch."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from trainer.graph.specs import Specs, TensorSpec


class Function(nn.Module):
    """A module without weights."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def as_tuple(result: Any) -> tuple[Tensor, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def spec_of(tensor: Tensor) -> TensorSpec:
    return TensorSpec(tensor.shape[1:], str(tensor.dtype).removeprefix("torch."))


def observe_outputs(build: Callable[[Specs], nn.Module], inputs: Specs) -> list[TensorSpec]:
    def run() -> list[TensorSpec]:
        specs = inputs or [TensorSpec([1])]
        batch = [torch.zeros(2, *spec.shape, dtype=getattr(torch, spec.dtype)) for spec in specs]
        return [spec_of(output) for output in as_tuple(build(inputs).eval()(*batch))]

    # An output that looks like the first input most likely lies in memory as that does.
    return [inputs[0] if inputs[:1] == (spec,) else spec for spec in _without_memory(run)]


def observe_weights(
    build: Callable[[Specs], nn.Module], inputs: Specs
) -> dict[str, tuple[int, ...]]:
    state = _without_memory(lambda: build(inputs).state_dict())
    return {name: tuple(tensor.shape) for name, tensor in state.items()}


def _without_memory(action: Callable[[], Any]) -> Any:
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        try:
            with torch.device("meta"):
                return action()
        except (RuntimeError, NotImplementedError, TypeError) as error:
            if "meta" not in str(error).lower():
                raise
            # The layer looks at values, which meta tensors don't have.
            return action()

"""Compares a layer's gradients with finite differences."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call

from trainer.api import Loss
from trainer_testing.isolation import require
from trainer_testing.layers.bench import Bench, as_tuple

_SAMPLES = 4
#: Step sizes with their tolerances. The larger is for arithmetic that has only 32 bits.
_STEPS = ((1e-6, 1e-4), (3e-3, 2e-2))


class _DenseGradient(torch.autograd.Function):
    """`gradcheck` refuses the sparse gradient that an embedding may give."""

    @staticmethod
    def forward(context: Any, value: Tensor) -> Tensor:
        return value.clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient.to_dense()


def check_gradients(bench: Bench) -> None:
    try:
        _compare(bench, torch.float64)
    except RuntimeError:  # The layer has 32-bit constants, which torch won't mix with others.
        _compare(bench, torch.float32)


def _compare(bench: Bench, dtype: torch.dtype) -> None:
    module = bench.build().to(dtype).train()
    weights = {name: w for name, w in module.named_parameters() if w.requires_grad}
    inputs = {f"input {index}": x for index, x in enumerate(bench.inputs(_SAMPLES))}
    # Weights that start at zero would hide the gradients of those that they multiply.
    values = inputs | {name: w.detach() + 0.1 * torch.randn_like(w) for name, w in weights.items()}
    module_inputs = len(bench.batch(1))

    def function_of(varied: str) -> Callable[[Tensor], Tensor]:
        def function(value: Tensor) -> Tensor:
            given = {name: _copy(x, dtype) for name, x in (values | {varied: value}).items()}
            given[varied] = _DenseGradient.apply(given[varied])  # type: ignore[no-untyped-call]
            state = {name: buffer.clone() for name, buffer in module.named_buffers()}
            batch = tuple(given.pop(name) for name in inputs)
            torch.manual_seed(0)
            if isinstance(bench.layer, Loss) and varied in inputs:
                labels = [_copy(label, dtype) for label in bench.labels(_SAMPLES)]
                outputs = as_tuple(bench.layer.criterion(module)(*batch, *labels))
            else:
                outputs = as_tuple(functional_call(module, state | given, batch[:module_inputs]))
            # The last term keeps an output that was detached by mistake in the comparison.
            return torch.cat([y.double().flatten() for y in outputs]) + 0 * value.sum()

        return function

    continuous = [name for index, name in enumerate(inputs) if bench.is_continuous(index)]
    for name in (*continuous, *weights) if module_inputs else continuous:
        require(
            _is_derivative(function_of(name), values[name]),
            f"the gradient of {name} differs from finite differences. If that is on purpose, "
            "pass gradients=False.",
        )


def _copy(tensor: Tensor, float_type: torch.dtype) -> Tensor:
    return tensor.to(float_type if tensor.is_floating_point() else tensor.dtype, copy=True)


def _is_derivative(function: Callable[[Tensor], Tensor], value: Tensor) -> bool:
    return any(
        torch.autograd.gradcheck(
            function,
            value.to(torch.float64, copy=True).requires_grad_(),
            eps=step,
            atol=tolerance / 100,
            rtol=tolerance,
            raise_exception=False,
            fast_mode=True,
            check_undefined_grad=False,
        )
        for step, tolerance in _STEPS
    )

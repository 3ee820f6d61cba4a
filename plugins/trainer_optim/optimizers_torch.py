"""Calls torch's fused kernels directly.

`torch.optim` reaches the same kernels, but its first use imports the compiler, which takes 2 s and
70 MB, and its bookkeeping is a large part of a small model's step.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn

#: Of the quintic that Muon applies to the singular values, and how often it does.
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_MOST_STACKED_VALUES = 256 * 256


class AdamSettings(Protocol):
    @property
    def learning_rate(self) -> float: ...

    @property
    def beta1(self) -> float: ...

    @property
    def beta2(self) -> float: ...

    @property
    def decoupled_decay(self) -> float: ...

    def corrected_epsilon(self, count: int) -> float: ...


class _Stepper:
    def __init__(self, parameters: Sequence[nn.Parameter], rate: float) -> None:
        self.param_groups: list[dict[str, Any]] = [{"params": parameters, "lr": rate}]
        self.state: dict[Tensor, dict[str, Any]] = defaultdict(dict)

    def add_param_group(self, group: dict[str, Any]) -> None:
        self.param_groups.append(group)

    def _average(self, weight: Tensor, key: str) -> Tensor:
        state = self.state[weight]
        if key not in state:
            state[key] = torch.zeros_like(_values(weight))
        average: Tensor = state[key]
        return average


class SgdStepper(_Stepper):
    def __init__(
        self, parameters: Sequence[nn.Parameter], rate: float, momentum: float, fused: bool
    ) -> None:
        super().__init__(parameters, rate)
        self._momentum, self._fused = momentum, fused

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            weights = _with_gradients(group)
            for together in [weights] if self._fused and weights else ([w] for w in weights):
                self._update(together, group["lr"])

    def _update(self, weights: Sequence[Tensor], rate: float) -> None:
        updates = [_gradient(weight) for weight in weights]
        if self._momentum:
            gradients, updates = updates, [self._average(w, "momentum_buffer") for w in weights]
            torch._foreach_mul_(updates, self._momentum)
            torch._foreach_add_(updates, gradients)
        torch._foreach_add_([_values(weight) for weight in weights], updates, alpha=-rate)


class AdamStepper(_Stepper):
    def __init__(self, adam: AdamSettings, parameters: Sequence[nn.Parameter], fused: bool) -> None:
        super().__init__(parameters, adam.learning_rate)
        self._adam, self._fused = adam, fused

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            # A weight without a gradient skips the step, so each has a count of its own.
            by_count: dict[int, list[Tensor]] = defaultdict(list)
            for weight in _with_gradients(group):
                state = self.state[weight]
                state["step"] = state.get("step", 0) + 1
                if self._fused and _suits_kernel(weight):
                    by_count[state["step"]].append(weight)
                else:
                    self._update_plainly(weight, state["step"], group["lr"])
            for count, weights in by_count.items():
                self._update_fused(weights, count, group["lr"])

    def _update_fused(self, weights: list[Tensor], count: int, rate: float) -> None:
        adam = self._adam
        torch._fused_adamw_(
            weights,
            [_gradient(weight).contiguous() for weight in weights],
            [self._average(weight, "exp_avg") for weight in weights],
            [self._average(weight, "exp_avg_sq") for weight in weights],
            [],
            [weights[0].new_full((), count)] * len(weights),
            lr=rate,
            beta1=adam.beta1,
            beta2=adam.beta2,
            weight_decay=adam.decoupled_decay,
            eps=adam.corrected_epsilon(count),
            amsgrad=False,
            maximize=False,
        )

    def _update_plainly(self, weight: Tensor, count: int, rate: float) -> None:
        adam = self._adam
        averages = (self._average(weight, key) for key in ("exp_avg", "exp_avg_sq"))
        values, gradient, mean, squares = (
            torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
            for tensor in (_values(weight), _gradient(weight), *averages)
        )
        mean.lerp_(gradient, 1 - adam.beta1)
        squares.mul_(adam.beta2).addcmul_(gradient, gradient, value=1 - adam.beta2)
        spread = squares.sqrt() / math.sqrt(1 - adam.beta2**count) + adam.corrected_epsilon(count)
        values.mul_(1 - rate * adam.decoupled_decay)
        values.addcdiv_(mean, spread, value=-rate / (1 - adam.beta1**count))


class MuonStepper(_Stepper):
    def __init__(
        self,
        parameters: Sequence[nn.Parameter],
        rate: float,
        momentum: float,
        decay: float,
        fused: bool,
    ) -> None:
        super().__init__(parameters, rate)
        self._momentum, self._decay, self._fused = momentum, decay, fused

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            alike: dict[object, list[Tensor]] = defaultdict(list)
            for weight in _with_gradients(group):
                stacks = self._fused and _suits_stack(weight)
                alike[weight.shape if stacks else id(weight)].append(weight)
            for weights in alike.values():
                self._update(weights, group["lr"])

    def _update(self, weights: Sequence[Tensor], rate: float) -> None:
        first, *others = matrices = [self._look_ahead(weight) for weight in weights]
        directions = _orthogonalized(torch.stack(matrices)) if others else [_orthogonalized(first)]
        # As large as a typical update of AdamW's, so that one rate suits both.
        size = 0.2 * math.sqrt(max(first.shape))
        for weight, direction in zip(weights, directions, strict=True):
            weight.mul_(1 - rate * self._decay)
            weight.add_(direction.reshape(weight.shape), alpha=-rate * size)

    def _look_ahead(self, weight: Tensor) -> Tensor:
        gradient, mean = _gradient(weight), self._average(weight, "momentum_buffer")
        mean.lerp_(gradient, 1 - self._momentum)
        return gradient.lerp(mean, self._momentum).flatten(1)


def suits_muon(weight: Tensor) -> bool:
    """A matrix, or filters, with more than one row and column."""
    is_plain = weight.is_floating_point() and weight.layout == torch.strided
    return is_plain and weight.dim() > 1 and 1 < len(weight) < weight.numel()


def _orthogonalized(matrix: Tensor) -> Tensor:
    """With its singular values brought near 1, by Newton-Schulz iterations. It may be a stack."""
    if matrix.shape[-2] > matrix.shape[-1]:
        return _orthogonalized(matrix.mT).mT
    linear, cubic, quintic = _QUINTIC
    # Most CPUs only emulate bfloat16, many times slower than they multiply float32.
    x: Tensor = matrix.float() if matrix.is_cpu else matrix.bfloat16()
    x = x / torch.linalg.vector_norm(x, dim=(-2, -1), keepdim=True).clamp(min=1e-7)
    add_product = torch.addmm if x.dim() == 2 else torch.baddbmm
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = add_product(x, add_product(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


def _with_gradients(group: dict[str, Any]) -> list[Tensor]:
    return [weight for weight in group["params"] if weight.grad is not None]


def _suits_kernel(weight: Tensor) -> bool:
    """The kernel walks through memory, and heeds no strides."""
    is_plain = weight.dtype == torch.float32 and weight.layout == torch.strided
    return is_plain and weight.is_contiguous()


def _suits_stack(weight: Tensor) -> bool:
    """A large matrix keeps the threads busy by itself, and a shard is no plain parameter."""
    is_plain = type(weight) is nn.Parameter and weight.dtype == torch.float32
    return is_plain and weight.numel() <= _MOST_STACKED_VALUES


def _values(weight: Tensor) -> Tensor:
    """What trains: of a sparse weight, the cells that it has."""
    if weight.layout == torch.strided:
        return weight
    return weight._values() if weight.is_sparse else weight.values()


def _gradient(weight: Tensor) -> Tensor:
    gradient = weight.grad
    assert gradient is not None
    if gradient.layout != torch.strided:
        gradient = gradient.to_dense()
    return gradient if weight.layout == torch.strided else _values(gradient.sparse_mask(weight))

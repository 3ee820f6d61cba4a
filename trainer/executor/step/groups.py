"""From gradients to new weights: clipping, penalties, the schedule and the optimizer."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from trainer.errors import ConfigError
from trainer.executor.network.modules import Layers
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.packing import can_pack
from trainer.graph.layers import Penalty
from trainer.realize import rewrites
from trainer.realize.blueprint import Blueprint

_CLIP_EPSILON = 1e-6


class Penalties:
    """Each trained weight's clipping limit and pull towards zero."""

    def __init__(self, blueprint: Blueprint, layers: Layers) -> None:
        weights = layers.weights()
        optimizer = blueprint.settings.optimizer
        self._layers_decay = not (optimizer and optimizer.decays_weights)
        self._limits: dict[Tensor, float] = {}
        self._penalties: dict[Tensor, Penalty] = {}
        for node in blueprint.graph.walk():
            for name in node.weight_shapes if node.trainable else ():
                weight = weights[f"{node.weight_key}.{name}"]
                if weight.requires_grad and (node.clip_norm or 0) > _CLIP_EPSILON:
                    self._limits[weight] = node.clip_norm or 0
                if weight.requires_grad and any(penalty := node.layer.penalty(name)):
                    self._penalties[weight] = penalty

    def loss(self) -> Tensor | float:
        return sum(
            p.l2 / 2 * w.detach().abs().square().sum() for w, p in self._penalties.items() if p.l2
        )

    def adjust_gradients(self) -> None:
        for weight in (*self._limits, *self._penalties):
            if weight.grad is not None and weight.grad.layout != weight.layout:
                weight.grad = weight.grad.to_dense()
        clipped = [(w.grad, limit) for w, limit in self._limits.items() if w.grad is not None]
        if clipped:
            norm = nn.utils.get_total_norm([g.to_dense() for g, _ in clipped]) + _CLIP_EPSILON
            for gradient, limit in clipped:
                gradient.mul_((limit / norm).clamp(max=1))
        for weight, penalty in self._penalties.items():
            if weight.grad is not None:
                pull = penalty.l2 + penalty.decay * self._layers_decay
                weight.grad.add_(weight.detach(), alpha=pull)


class Updater:
    def __init__(self, blueprint: Blueprint, layers: Layers) -> None:
        settings = blueprint.settings
        self._blueprint, self._scheduler = blueprint, settings.scheduler
        self.penalties = Penalties(blueprint, layers)
        self.parameters = {
            name: weight
            for name, weight in layers.weights().items()
            if isinstance(weight, nn.Parameter) and weight.requires_grad
        }
        self._clear_gradients()  # A loop of the user's own, or a failed step, may have left some.
        self._optimizer, self._stepper = settings.optimizer, None
        self.scaler = torch.amp.GradScaler(
            layers.device.type, enabled=settings.model.precision == "fp16"
        )
        if self.parameters:
            if self._optimizer is None:
                raise ConfigError("training needs an [optimizer] section, such as: type = adam")
            fused = rewrites.FUSED_OPTIMIZER not in blueprint.rewrites_off
            build = self._optimizer.build_named if fused else self._optimizer.build_unfused
            with self._blaming(self._optimizer, "optimizer"):
                self._stepper = build(
                    {n: p for p, n in {p: n for n, p in self.parameters.items()}.items()}
                )[0]
            self._shares = _shares_of_rate(self._groups, self._optimizer.learning_rate)

    def apply(self, step: int) -> None:
        stepper: Any = self._stepper
        if stepper is None:  # A model such as centroid_knn learns in its forward pass.
            return
        if self._scheduler:
            with self._blaming(self._scheduler, "scheduler"):
                rate = self._scheduler.rate(step)
            for group, share in zip(self._groups, self._shares, strict=False):
                group["lr"] = rate * share
        self.scaler.unscale_(stepper)
        self.penalties.adjust_gradients()
        with self._blaming(self._optimizer, "optimizer"):
            self.scaler.step(stepper)
        self.scaler.update()
        self._clear_gradients()

    def state(self) -> dict[str, dict[str, Any]]:
        """What the optimizer keeps, by the weight's name."""
        kept = self._stepper.state if self._stepper else {}
        return {name: dict(kept[p]) for name, p in self.parameters.items() if p in kept}

    def group_state(self) -> list[dict[str, Any]]:
        """What else the groups hold. A function or the like is made again by `build`."""
        return [
            {key: value for key, value in group.items() if key != "params" and can_pack(value)}
            for group in self._groups
        ]

    def restore(
        self, state: Mapping[str, Mapping[str, Any]], groups: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        for group, values in zip(self._groups, groups, strict=False):
            group.update(values)
        for name, parameter in self.parameters.items():
            if self._stepper and name in state:
                group = self._stepper.param_groups[0]
                self._stepper.state[parameter] = {
                    key: _like(parameter, value, group) for key, value in state[name].items()
                }

    @property
    def _groups(self) -> list[dict[str, Any]]:
        return self._stepper.param_groups if self._stepper else []

    def _clear_gradients(self) -> None:
        for parameter in self.parameters.values():
            parameter.grad = None

    def _blaming(self, component: Any, section: str) -> Any:
        origin = self._blueprint.config.section(section).origin
        return blaming(type(component), self._blueprint, origin)


def _shares_of_rate(groups: Sequence[Mapping[str, Any]], stated: float) -> list[float]:
    """A schedule sets the rate of the group that has the stated one, or else the highest."""
    rates = [float(group.get("lr") or 0) for group in groups]
    base = stated if stated in rates else max(rates, default=0)
    return [rate / base if base else 1 for rate in rates]


def _like(parameter: Tensor, value: Any, group: Mapping[str, Any]) -> Any:
    """Fused kernels need a moment on its weight's device, and in its memory layout."""
    if not isinstance(value, Tensor):
        return value
    if value.shape == parameter.shape and parameter.layout == torch.strided:
        return torch.empty_like(parameter, dtype=value.dtype).copy_(value)
    # `torch.optim` counts its steps on the CPU, unless the kernel itself reads the count.
    on_device = value.dim() or group.get("fused") or group.get("capturable")
    return value.to(parameter.device if on_device else "cpu", copy=True)

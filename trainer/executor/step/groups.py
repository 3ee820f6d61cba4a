"""The optimizer's steppers, with their groups of weights, their rates and their state."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn

from trainer.errors import ConfigError
from trainer.executor.network.modules import Layers
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.packing import can_pack
from trainer.executor.runtime.processes import is_shard, whole
from trainer.executor.step.penalties import Penalties
from trainer.plugin.training import Stepper
from trainer.realize import rewrites
from trainer.realize.blueprint import Blueprint


class Groups:
    def __init__(self, blueprint: Blueprint, layers: Layers) -> None:
        self._blueprint, self.optimizer = blueprint, blueprint.settings.optimizer
        self.penalties = Penalties(blueprint, layers)
        weights = layers.weights()
        names = {w: name for name, w in reversed(weights.items())}  # A tied one's first.
        self.parameters = {
            name: weight
            for name, weight in weights.items()
            if isinstance(weight, nn.Parameter) and weight.requires_grad and names[weight] == name
        }
        self.clear_gradients()  # A loop of the user's own, or a failed step, may have left some.
        is_fp16 = blueprint.settings.model.precision == "fp16"
        self.scaler = torch.amp.GradScaler(layers.device.type, enabled=is_fp16)
        #: Empty for a model such as centroid_knn, which learns in its forward pass.
        self.steppers = self._build() if self.parameters else []
        #: The rate of a group whose share is 1.
        self.rate = _base_rate(self._groups, self.optimizer.learning_rate if self.optimizer else 0)
        self._shares = {id(g): _rate(g) / self.rate if self.rate else 1 for g in self._groups}
        self._split_by_scale(weights)
        self._weights_of = {
            id(stepper): {w for group in stepper.param_groups for w in group.get("params", names)}
            for stepper in self.steppers
        }

    def set_rate(self, rate: float) -> None:
        self.rate = rate
        for group in self._groups:
            group["lr"] = rate * self._shares.get(id(group), 1)

    def apply(self, steppers: Sequence[Stepper]) -> None:
        stepping: Sequence[Any] = steppers
        for stepper in stepping:
            self.scaler.unscale_(stepper)
        weights = [self._weights_of[id(stepper)] for stepper in steppers]
        self.penalties.adjust_gradients(weights[0] if len(weights) == 1 else set().union(*weights))
        with self.blaming():
            for stepper in stepping:
                self.scaler.step(stepper)
        if steppers:
            self.scaler.update()

    def clear_gradients(self) -> None:
        for parameter in self.parameters.values():
            parameter.grad = None

    def blaming(self) -> AbstractContextManager[None]:
        assert self.optimizer
        origin = self._blueprint.config.section("optimizer").origin
        return blaming(type(self.optimizer), self._blueprint, origin)

    def state_dict(self) -> dict[str, Any]:
        """A function or the like in a group is left out: `build` makes it again."""
        states = [stepper.state for stepper in self.steppers]
        return {
            "weights": {
                n: dict(s[p]) for s in states for n, p in self.parameters.items() if p in s
            },
            "groups": [_storable(group, "params") for group in self._groups],
            "steppers": [_rest_of(stepper) for stepper in self.steppers],
            "scaler": self.scaler.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Any part may be missing, as in a weight file."""
        steppers: Sequence[Any] = self.steppers
        shares = [self._shares.get(id(group), 1) for group in self._groups]
        for stepper, rest in zip(steppers, state.get("steppers", ()), strict=False):
            if "own" in rest:
                stepper.load_state_dict(rest["own"])  # It may make new groups.
            stepper.state.update(rest["loose"])
        self._shares = dict(zip(map(id, self._groups), shares, strict=False))
        for group, values in zip(self._groups, state.get("groups", ()), strict=False):
            group.update(values)
        for stepper in steppers:
            for name, weight in self.parameters.items():
                if name in state["weights"] and weight in self._weights_of[id(stepper)]:
                    slots, group = state["weights"][name], stepper.param_groups[0]
                    stepper.state[weight] = {k: _like(weight, v, group) for k, v in slots.items()}
        if state.get("scaler"):
            self.scaler.load_state_dict(state["scaler"])

    @property
    def _groups(self) -> list[dict[str, Any]]:
        return [group for stepper in self.steppers for group in stepper.param_groups]

    def _build(self) -> list[Stepper]:
        if self.optimizer is None:
            raise ConfigError("training needs an [optimizer] section, such as: type = adam")
        fused = rewrites.FUSED_OPTIMIZER not in self._blueprint.rewrites_off
        build = self.optimizer.build_named if fused else self.optimizer.build_unfused
        with self.blaming():
            return list(build(dict(self.parameters)))

    def _split_by_scale(self, weights: Mapping[str, Tensor]) -> None:
        """Give the weights of each `rate_scale` a group of their own."""
        scales = {
            weights[f"{node.weight_key}.{name}"]: node.rate_scale
            for node in self._blueprint.graph.walk()
            for name in node.weight_shapes
            if node.rate_scale != 1
        }
        for stepper in self.steppers if scales else ():
            for group in list(stepper.param_groups):
                by_scale: dict[float, list[Tensor]] = {}
                for weight in group["params"]:
                    by_scale.setdefault(scales.get(weight, 1), []).append(weight)
                self._split(stepper, group, by_scale)

    def _split(self, stepper: Any, group: dict[str, Any], parts: dict[float, list[Tensor]]) -> None:
        if len(parts) > 1 and not hasattr(stepper, "add_param_group"):
            origin = self._blueprint.config.section("optimizer").origin
            raise ConfigError("this optimizer cannot give layers their own rates.", "type", origin)
        whole, share = dict(group), self._shares[id(group)]
        for index, (scale, weights) in enumerate(parts.items()):
            settings = whole | {"params": weights, "lr": _rate(whole) * scale}
            if index:
                stepper.add_param_group(settings)
            else:
                group.update(settings)
            self._shares[id(stepper.param_groups[-1] if index else group)] = share * scale


def _rate(group: Mapping[str, Any]) -> float:
    return float(group.get("lr") or 0)


def _base_rate(groups: Sequence[Mapping[str, Any]], stated: float) -> float:
    """A schedule sets the rate of the group that has the stated one, or else the highest."""
    rates = [_rate(group) for group in groups]
    return stated if stated in rates else max(rates, default=0)


def _storable(values: Mapping[Any, Any], left_out: str = "") -> dict[str, Any]:
    return {k: v for k, v in values.items() if isinstance(k, str) and k != left_out and can_pack(v)}


def _rest_of(stepper: Any) -> dict[str, Any]:
    """What a stepper keeps for no weight in particular."""
    rest = {"loose": _storable(stepper.state)}
    has_protocol = hasattr(stepper, "state_dict") and hasattr(stepper, "load_state_dict")
    own = stepper.state_dict() if has_protocol else {}
    # Torch's two keys are stored already, and loading them would part a wrapper from its groups.
    has_more = isinstance(own, Mapping) and own.keys() - {"state", "param_groups"}
    return rest | {"own": own} if has_more and can_pack(own) else rest


def _like(parameter: Tensor, value: Any, group: Mapping[str, Any]) -> Any:
    """Fused kernels need a moment on its weight's device, and in its memory layout."""
    if not isinstance(value, Tensor):
        return value
    value = value if is_shard(parameter) and value.shape == parameter.shape else whole(value)
    if value.shape == parameter.shape and parameter.layout == torch.strided:
        return torch.empty_like(parameter, dtype=value.dtype).copy_(value)
    # `torch.optim` counts its steps on the CPU, unless the kernel itself reads the count.
    on_device = value.dim() or group.get("fused") or group.get("capturable")
    return value.to(parameter.device if on_device else "cpu", copy=True)

"""Lets a module use weights that are computed from its own, which keep their names."""

from typing import Any

import torch
from torch import Tensor, nn

from trainer.graph.graph import Node


class Reparametrized:
    """A pair of hooks. While the module runs, a plain attribute hides each stored weight."""

    def __init__(self, node: Node, module: nn.Module) -> None:
        own = {name: s for name, s in node.weight_shapes.items() if name not in node.added_weights}
        self._rules = [
            (rule, path, list(suffixes))
            for rule in node.reparametrizations
            for path, shape in own.items()
            if (suffixes := rule.additions(path, shape)) is not None
        ]
        if any(rule.fixes_weights for rule in node.reparametrizations):
            module.requires_grad_(False)
        for path, tensor in self.first_values(module).items():
            owner, key = place_of(module, path)
            register = (
                owner.register_parameter
                if isinstance(tensor, nn.Parameter)
                else owner.register_buffer
            )
            register(key, tensor)  # type: ignore[arg-type]
        module.register_forward_pre_hook(self._hide)
        module.register_forward_hook(self._show, always_call=True)

    def first_values(self, module: nn.Module) -> dict[str, Tensor]:
        """Of the additions, for the weights as they are now."""
        values: dict[str, Tensor] = {}
        for rule, path, suffixes in self._rules:
            started = rule.start(getattr(*place_of(module, path)).detach().cpu())
            if list(started) != suffixes:
                raise TypeError(f"start gives {list(started)}, and additions has {suffixes}")
            values |= {f"{path}_{suffix}": tensor for suffix, tensor in started.items()}
        return values

    def weights(self, module: nn.Module, *, training: bool) -> dict[str, Tensor]:
        """Those that are computed."""
        weights: dict[str, Tensor] = {}
        for rule, path, suffixes in self._rules:
            owner, key = place_of(module, path)
            additions = {suffix: getattr(owner, f"{key}_{suffix}") for suffix in suffixes}
            weights[path] = rule.apply(weights.get(path, getattr(owner, key)), additions, training)
        return weights

    def _hide(self, module: nn.Module, inputs: Any) -> None:
        device = next(module.parameters(), inputs[0]).device
        with torch.autocast(device.type, enabled=False):  # Weights stay 32-bit.
            for path, weight in self.weights(module, training=module.training).items():
                owner, key = place_of(module, path)
                vars(owner)[key] = weight

    def _show(self, module: nn.Module, inputs: Any, outputs: Any) -> None:
        for _, path, _ in self._rules:
            owner, key = place_of(module, path)
            vars(owner).pop(key, None)


def place_of(module: nn.Module, path: str) -> tuple[nn.Module, str]:
    parent, _, key = path.rpartition(".")
    return module.get_submodule(parent), key

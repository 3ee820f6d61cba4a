"""A transformers model whose weights have the names and shapes of its files."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, Self

import torch
from torch import Tensor, nn

from trainer_realizers.pretrained.translation import Translation


class FileNamed(nn.Module):
    """Owns the weights, and lends them to the network for each call."""

    network: Any

    def __init__(self, network: nn.Module, to_files: Translation) -> None:
        super().__init__()
        vars(self)["network"] = network  # As a submodule it would show its own names too.
        self.to_files, self._to_network = to_files, to_files.reversed()
        stored = network.state_dict(keep_vars=True)
        unstored = {n: b for n, b in network.named_buffers() if n not in stored}
        self._names: list[str] = []
        with torch.enable_grad():  # What is made from parameters is then marked as such.
            weights = to_files(stored)
        for name, tensor in weights.items():
            self._adopt(name, tensor, persistent=True)
        for name, tensor in unstored.items():
            self._adopt(name, tensor, persistent=False)
        self._free_copies(stored)

    def forward(self, **inputs: Tensor) -> Any:
        self._pass_on_modes()
        return torch.func.functional_call(self.network, self._lent(), (), inputs, tie_weights=False)

    def train(self, mode: bool = True) -> Self:
        self.network.train(mode)
        return super().train(mode)

    def _pass_on_modes(self) -> None:
        """Statistics are frozen by the mode of the module that holds them, which is one of ours."""
        for name in self._names:
            if name.endswith(".running_mean"):
                inner = self._to_network.renames.get(name, name)
                holder = self.get_submodule(name.rpartition(".")[0])
                self.network.get_submodule(inner.rpartition(".")[0]).train(holder.training)

    def _adopt(self, name: str, tensor: Tensor, *, persistent: bool) -> None:
        *path, key = name.split(".")
        owner: nn.Module = self
        for step in path:
            if not hasattr(owner, step):
                owner.add_module(step, nn.Module())
            owner = owner.get_submodule(step)
        if isinstance(tensor, nn.Parameter):
            owner.register_parameter(key, tensor)
        elif tensor.requires_grad:
            owner.register_parameter(key, nn.Parameter(tensor.detach()))
        else:
            owner.register_buffer(key, tensor, persistent=persistent)
        self._names.append(name)

    def _free_copies(self, inner: Mapping[str, Tensor]) -> None:
        """The network's parts of a joined weight become views of it."""
        for name, tensor in self._lent().items():
            if name in inner and inner[name] is not tensor:
                inner[name].data = tensor.detach()

    def _lent(self) -> dict[str, Tensor]:
        return self._to_network({name: attrgetter(name)(self) for name in self._names})

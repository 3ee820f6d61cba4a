"""Between the weights inside a transformers model and those in its files.

The inner names and shapes change from one version to the next. Those of the files stay.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
import transformers
from torch import Tensor
from torch.overrides import TorchFunctionMode
from transformers.core_model_loading import revert_weight_conversion

from trainer.api import ConfigError, listing


class Seam(NamedTuple):
    """One tensor that is several others, laid end to end."""

    whole: str
    parts: tuple[str, ...]
    sizes: tuple[int, ...]
    axis: int


@dataclass(frozen=True)
class Translation:
    renames: Mapping[str, str]
    joins: Sequence[Seam]
    splits: Sequence[Seam]

    def __call__(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Gradients pass through. Tensors that it does not know keep their names."""
        result = {self.renames.get(name, name): tensor for name, tensor in tensors.items()}
        for whole, parts, _, axis in self.joins:
            if all(part in result for part in parts):
                result[whole] = torch.cat([result.pop(part) for part in parts], axis)
        for whole, parts, sizes, axis in self.splits:
            if whole in result and result[whole].shape[axis] == sum(sizes):
                result.update(zip(parts, result.pop(whole).split(list(sizes), axis), strict=True))
        return result

    @property
    def changes_anything(self) -> bool:
        return bool(self.renames or self.joins or self.splits)

    def reversed(self) -> Self:
        renames = {new: old for old, new in self.renames.items()}
        return type(self)(renames, joins=self.splits, splits=self.joins)


def translation_to_files(network: Any) -> Translation:
    """Found by watching what `save_pretrained` would do to the network's weights."""
    inner = {name: torch.empty(w.shape, device="meta") for name, w in network.state_dict().items()}
    with _SeamWatcher() as watcher:
        saved = revert_weight_conversion(network, dict(inner))
    inner_names = {tensor: name for name, tensor in inner.items()}
    saved_names = {tensor: name for name, tensor in saved.items()}
    renames = {
        name: saved_names[w] for name, w in inner.items() if saved_names.get(w, name) != name
    }
    joins, splits = watcher.seams(saved_names, inner_names), watcher.seams(inner_names, saved_names)
    explained = {name for name, tensor in inner.items() if tensor in saved_names}
    explained.update(*(seam.parts for seam in joins), (seam.whole for seam in splits))
    if unexplained := [name for name in inner if name not in explained]:
        raise ConfigError(
            f"transformers {transformers.__version__} rearranges {listing(unexplained)} in a way "
            "that trainer cannot store. Use another version of it.",
            "model",
        )
    return Translation(renames, joins, splits)


class _SeamWatcher(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._seen: list[tuple[Tensor, Sequence[Tensor]]] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if func is torch.cat:
            self._seen.append((result, args[0]))
        elif func in (torch.chunk, torch.split, Tensor.chunk, Tensor.split):
            self._seen.append((args[0], result))
        return result

    def seams(self, wholes: Mapping[Tensor, str], pieces: Mapping[Tensor, str]) -> list[Seam]:
        """Those between the tensors that have these names."""
        found = []
        for whole, parts in self._seen:
            if whole in wholes and all(part in pieces for part in parts):
                axes = range(whole.dim())
                axis = next((a for a in axes if whole.shape[a] != parts[0].shape[a]), 0)
                names = tuple(pieces[part] for part in parts)
                sizes = tuple(part.shape[axis] for part in parts)
                found.append(Seam(wholes[whole], names, sizes, axis))
        return found

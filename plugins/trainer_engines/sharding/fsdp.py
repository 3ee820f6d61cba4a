"""Hands each layer to FSDP2, which gathers its weights only while it runs."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard, share_comm_ctx
from torch.distributed.tensor import DTensor, Shard, distribute_tensor

from trainer.api import Blueprint, ConfigError, Loss, Node
from trainer_engines.sharding import files, gathering


class Fsdp:
    def __init__(self, blueprint: Blueprint) -> None:
        nodes = list(blueprint.graph.walk())
        uses = Counter(node.weight_key for node in nodes if node.weight_shapes)
        #: FSDP needs a weight to belong to one module, which every process calls equally often.
        self._whole = {
            node.weight_key
            for node in nodes
            if uses[node.weight_key] > 1
            or node.name not in blueprint.graph
            or isinstance(node.layer, Loss)
        }
        self._shapes: set[torch.Size] = set()
        self._averaged: set[Tensor] = set()
        self._device = "cpu"
        self._first: Any = None

    @cached_property
    def _mesh(self) -> DeviceMesh:
        gathering.use_plain_gather()
        # So that a whole tensor can be copied into a sharded one, or be added to it.
        DTensor._op_dispatcher._allow_implicit_replication = True
        warnings.filterwarnings("ignore", "Found a non-scalar tensor with numel=1")
        # No layer overwrites its input here, since FSDP's hooks switch the rewrites off.
        warnings.filterwarnings("ignore", "FSDP2-wrapped module .* returned a view")
        return init_device_mesh(self._device, (dist.get_world_size(),))

    def split(self, node: Node, module: nn.Module) -> None:
        weights = list(module.parameters())
        if any(isinstance(weight, DTensor) for weight in weights):
            message = "shard = true cannot train a layer that a realizer replaces for training."
            raise ConfigError(message, origin=node.origin)
        whole = {w for w in weights if node.weight_key in self._whole or not _can_be_cut(w)}
        for weight in (w for w in weights if w in whole and w not in self._averaged):
            self._average_gradients(weight)
        if len(whole) < len(weights):
            self._device = weights[0].device.type
            self._shapes.update(weight.shape for weight in weights if weight not in whole)
            for unit in (*_repeated_parts(module), module):
                self._shard(unit, whole)

    def write(self, path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> None:
        files.write(path, tensors, metadata)

    def read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
        return files.read(path, self._own_part)

    def _shard(self, module: nn.Module, whole: set[nn.Parameter]) -> None:
        unit: Any = module
        fully_shard(
            module,
            mesh=self._mesh,
            reshard_after_forward=True,
            shard_placement_fn=_cut_of,
            ignored_params=whole,
        )
        # With buffers of its own, each would keep its whole gradient until the pass has ended.
        self._first = unit if self._first is None else self._first
        share_comm_ctx([self._first, unit])
        unit.set_modules_to_backward_prefetch([unit])  # Not another, whose turn may never come.

    def _own_part(self, tensor: Tensor) -> Tensor:
        cut = _cut_of(tensor)
        if not (cut and tensor.shape in self._shapes and tensor.is_floating_point()):
            return tensor
        # Without the copy, the part would keep the whole alive.
        return distribute_tensor(tensor, self._mesh, [cut], src_data_rank=None).clone()

    def _average_gradients(self, weight: Tensor) -> None:
        if weight.requires_grad:
            self._averaged.add(weight)
            weight.register_hook(_mean_of_processes)


def _can_be_cut(weight: Tensor) -> bool:
    return bool(_cut_of(weight)) and weight.layout == torch.strided and weight.is_contiguous()


def _cut_of(weight: Tensor) -> Shard | None:
    """FSDP cuts only the first axis into unequal parts."""
    for axis, length in enumerate(weight.shape):
        if length > 1 and (axis == 0 or length % dist.get_world_size() == 0):
            return Shard(axis)
    return None


def _repeated_parts(module: nn.Module) -> Iterator[nn.Module]:
    """Such as the blocks of a pretrained transformer, which are then gathered one at a time."""
    for child in module.children():
        if isinstance(child, nn.ModuleList):
            yield from (part for part in child if type(part).forward is not nn.Module.forward)
        else:
            yield from _repeated_parts(child)


def _mean_of_processes(gradient: Tensor) -> Tensor:
    mean = gradient.to_dense().contiguous() / dist.get_world_size()
    dist.all_reduce(mean)
    return mean

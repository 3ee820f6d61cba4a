"""The torch module of each node, with shared weights tied."""

import traceback
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainer.errors import ConfigError, DataError, Problem, RunError
from trainer.executor.network import watching
from trainer.executor.network.lowering import lower
from trainer.executor.network.reparametrized import Reparametrized, place_of
from trainer.executor.runtime.faults import blaming, fault_of
from trainer.executor.runtime.process_state import seeded
from trainer.executor.runtime.processes import Processes, is_shard, whole
from trainer.graph.graph import Node
from trainer.graph.layers import Container, Loss
from trainer.graph.node import Ref
from trainer.plugin.engines import Shards
from trainer.realize.blueprint import Blueprint


class _Built(NamedTuple):
    node: Node
    module: nn.Module
    reparametrized: Reparametrized | None
    #: The hooks and the like that it came with.
    own_changes: int


class Layers:
    """Builds modules on demand. Every lowering of a model, or of a variant of it, shares them."""

    def __init__(self, blueprint: Blueprint, device: torch.device) -> None:
        self._blueprint = blueprint
        self.device = device
        #: By name, the model's own module and then those that stand in for it.
        self._built: dict[str, list[_Built]] = {}
        self._owners: dict[str, tuple[nn.Module, str]] = {}
        self._epoch: int | None = None
        self._held: list[nn.Parameter] = []
        self.shards: Shards | None = None

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

    def build_all(self) -> None:
        for node in self._blueprint.graph.walk():
            self.module_for(node)

    def split(self) -> None:
        """Among the processes, if an engine does that. Modules that are built later follow."""
        offers = (engine.shards(self._blueprint) for engine in self._blueprint.settings.engines)
        if self.shards is None and (shards := next(filter(None, offers), None)):
            Processes.join(self.device)
            self.shards = shards
            self.forget_variants()
            for built in self._all():
                shards.split(built.node, built.module)

    def join(self) -> None:
        """Whole modules take the place of sharded ones. All processes must ask together."""
        if self.shards and self._epoch is not None:
            raise ConfigError("under shard = true, no process has the whole model in training.")
        if self.shards:
            parts = self.weights()
            self.shards, self._built, self._owners = None, {}, {}
            self.build_all()
            for name, part in parts.items():
                self.assign({name: part})

    def module_for(self, node: Node) -> nn.Module:
        variants = self._built.get(node.name, [])
        for built in variants:
            if built.node is node or _same_module(built.node, node):
                return built.module
        with blaming(type(node.layer), self._blueprint, node.origin):
            module, reparametrized = self._build(node)
            self._tie(node, module.to(self.device).eval(), variants[0] if variants else None)
        built = _Built(node, module, reparametrized, watching.count_changes(module))
        self._built[node.name] = [*variants, built]
        if self.shards:
            self.shards.split(node, module)
        return module

    def weights(self) -> dict[str, Tensor]:
        """The live parameters and statistics, each once."""
        return {name: getattr(owner, key) for name, (owner, key) in self._owners.items()}

    def parameters(self) -> list[Tensor]:
        return [w for w in self.weights().values() if isinstance(w, nn.Parameter)]

    def buffers(self) -> list[Tensor]:
        return [w for w in self.weights().values() if not isinstance(w, nn.Parameter)]

    def unsaved_weights(self) -> list[str]:
        """Those that modules have gained since they were built."""
        own = (variants[0] for variants in self._built.values())
        names = (f"{b.node.weight_key}.{path}" for b in own for path in b.module.state_dict())
        return [name for name in names if name not in self._owners]

    @torch.no_grad()
    def merged_weights(self, node: Node) -> dict[str, Tensor]:
        """What a reparametrized node uses in inference, in place of what it stores."""
        _, module, reparametrized, _ = self._built[node.name][0]
        return reparametrized.weights(module, training=False) if reparametrized else {}

    def restart_additions(self, node: Node, names: Collection[str]) -> None:
        """After weights have been loaded from a model that lacks these of its additions."""
        if not (names := set(names).intersection(node.added_weights)):
            return
        _, module, reparametrized, _ = self._built[node.name][0]
        with self._seeded(node, " additions"):
            values = reparametrized.first_values(module) if reparametrized else {}
        self.assign({f"{node.weight_key}.{name}": values[name].detach() for name in names})

    def assign(self, values: Mapping[str, Tensor]) -> None:
        """Set weights in place. A buffer takes the shape of its value."""
        for name, value in values.items():
            owner, key = self._owners[name]
            weight = getattr(owner, key)
            value = value if is_shard(weight) else whole(value)
            if weight.shape != value.shape and not isinstance(weight, nn.Parameter):
                setattr(owner, key, value.to(weight.device, copy=True))
            elif weight.layout != torch.strided:
                with torch.no_grad():
                    weight.copy_(value.to(weight.device).to_dense().sparse_mask(weight))
            else:
                weight.detach().copy_(value)

    def hold_for(self, epoch: int | None) -> None:
        """Freeze the nodes that start to train after that epoch, and release all others."""
        for weight in self._held:
            weight.requires_grad_(True)
        self._epoch = epoch
        modules = [built.module for built in self._all() if self._is_held(built.node)]
        self._held = [w for module in modules for w in module.parameters() if w.requires_grad]
        for weight in self._held:
            weight.requires_grad_(False)

    def forget_variants(self) -> None:
        """They would miss what a user has done to the model's own modules since."""
        for variants in self._built.values():
            del variants[1:]

    def are_watched(self) -> bool:
        """Whether someone has put a hook or the like on a module or a weight."""
        own = (variants[0] for variants in self._built.values())
        changed = any(watching.count_changes(built.module) > built.own_changes for built in own)
        return changed or watching.has_global_hooks()

    def node_of(self, culprit: object) -> Node | None:
        nodes = (b.node for b in self._all() if culprit is b.module or culprit is b.node.layer)
        return next(nodes, None)

    @contextmanager
    def mode(self, *, training: bool) -> Iterator[None]:
        before = [(inner, inner.training) for b in self._all() for inner in b.module.modules()]
        for node, module, *_ in self._all():
            module.train(training and not node.frozen and not self._is_held(node))
            for norm in fixed_norms(node, module):
                norm.eval()
        try:
            yield
        finally:
            for module, was_training in before:
                module.training = was_training

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Around any amount of work. The traceback tells who failed, so a step pays nothing."""
        try:
            yield
        except (ConfigError, RunError):
            raise
        except Exception as error:
            frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
            for culprit in (frame.f_locals.get("self") for frame in reversed(frames)):
                node = self.node_of(culprit)
                if node and isinstance(error, DataError):
                    raise DataError(str(Problem(str(error), node.origin))) from error
                if node:
                    raise fault_of(error, type(node.layer), self._blueprint, node.origin) from error
            raise

    def _all(self) -> Iterator[_Built]:
        return (built for variants in self._built.values() for built in variants)

    def _is_held(self, node: Node) -> bool:
        return self._epoch is not None and node.first_epoch > self._epoch

    def _seeded(self, node: Node, purpose: str = "") -> AbstractContextManager[None]:
        """By name, so that adding a layer leaves the others' starting weights alone."""
        return seeded(f"{self._blueprint.settings.model.seed} {node.weight_key}{purpose}")

    def _build(self, node: Node) -> tuple[nn.Module, Reparametrized | None]:
        if isinstance(node.layer, Container) and node.body is not None:
            body = lower(node.body, self, list(map(Ref, node.body.inputs)), node.body.outputs)
            return node.layer.wrap(body, node.input_specs, node.output_specs), None
        with self._seeded(node):
            module = node.layer.build(node.input_specs)
        if not isinstance(module, nn.Module):
            raise TypeError(f"build must return an nn.Module, not {type(module).__name__}")
        if not (node.reparametrizations and node.weight_shapes):
            return module, None
        with self._seeded(node, " additions"):
            return module, Reparametrized(node, module)

    def _tie(self, node: Node, module: nn.Module, original: _Built | None) -> None:
        stands_in = original and original.node.weight_key == node.weight_key
        originals = original.module.state_dict(keep_vars=True) if original and stands_in else {}
        for path, tensor in module.state_dict(keep_vars=True).items():
            owner, key = place_of(module, path)
            name, trains = f"{node.weight_key}.{path}", tensor.requires_grad and node.trainable
            first_owner, first_key = self._owners.setdefault(name, (owner, key))
            shared = getattr(first_owner, first_key)
            if key in owner._buffers and _stores_same_buffers(owner, first_owner):
                owner._buffers = first_owner._buffers  # So that assigning one keeps the tie.
            elif path in originals and (trains or not originals[path].requires_grad):
                setattr(owner, key, originals[path])
            elif shared is tensor:
                tensor.requires_grad_(trains)
            elif shared.requires_grad == trains:
                setattr(owner, key, shared)
            else:
                # One member trains and one doesn't: the same memory, but only one gradient.
                setattr(owner, key, nn.Parameter(shared.detach(), requires_grad=trains))
                if trains:
                    self._owners[name] = (owner, key)


def fixed_norms(node: Node, module: nn.Module) -> list[nn.Module]:
    """The batch norms in it that run as in inference, though it trains."""
    parts = module.modules() if node.frozen_statistics else ()
    return [part for part in parts if "running_mean" in part._buffers]


def _same_module(first: Node, second: Node) -> bool:
    """What a node reads makes no difference to its module, as long as the shapes are the same."""
    rewired = first.replace(inputs=second.inputs, channels_last=second.channels_last)
    if first.first_epoch > 1:  # The epochs before that see it as frozen.
        rewired = rewired.replace(trainable=second.trainable, frozen=second.frozen)
    read = len(second.inputs) if isinstance(first.layer, Loss) else None  # Predicting needs fewer.
    return first.input_specs[:read] == second.input_specs and rewired == second


def _stores_same_buffers(module: nn.Module, other: nn.Module) -> bool:
    return module._buffers.keys() == other._buffers.keys() and not other._non_persistent_buffers_set

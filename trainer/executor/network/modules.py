"""The torch module of each node, with shared weights tied."""

import traceback
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from trainer.errors import ConfigError, DataError, Problem, RunError
from trainer.executor.network.lowering import lower
from trainer.executor.runtime.faults import blaming, fault_of
from trainer.graph.graph import Node
from trainer.graph.layers import Container
from trainer.graph.node import Ref
from trainer.realize.blueprint import Blueprint

_HOOK_KINDS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_WEIGHT_HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")


class Layers:
    """Builds modules on demand. Every lowering of a model, or of a variant of it, shares them."""

    def __init__(self, blueprint: Blueprint, device: torch.device) -> None:
        self._blueprint = blueprint
        self.device = device
        self._built: dict[str, list[tuple[Node, nn.Module]]] = {}
        self._owners: dict[str, tuple[nn.Module, str]] = {}
        self._own_hooks: dict[str, int] = {}

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

    def module_for(self, node: Node) -> nn.Module:
        variants = self._built.setdefault(node.name, [])
        for other, module in variants:
            if other is node or _same_module(other, node):
                return module
        with blaming(type(node.layer), self._blueprint, node.origin):
            module = self._build(node).to(self.device).eval()
            self._tie(node, module, variants)
        self._own_hooks.setdefault(node.name, _count_hooks(module))
        variants.append((node, module))
        return module

    def weights(self) -> dict[str, Tensor]:
        """The live parameters and statistics, each once."""
        return {name: getattr(owner, key) for name, (owner, key) in self._owners.items()}

    def assign(self, values: Mapping[str, Tensor]) -> None:
        """Set weights in place. A buffer takes the shape of its value."""
        for name, value in values.items():
            owner, key = self._owners[name]
            weight = getattr(owner, key)
            if weight.shape != value.shape and not isinstance(weight, nn.Parameter):
                setattr(owner, key, value.to(weight.device, copy=True))
            elif weight.layout != torch.strided:
                with torch.no_grad():
                    weight.copy_(value.to(weight.device).to_dense().sparse_mask(weight))
            else:
                weight.detach().copy_(value)

    def forget_variants(self) -> None:
        """They would miss what a user has done to the model's own modules since."""
        for variants in self._built.values():
            del variants[1:]

    def are_watched(self) -> bool:
        """Whether someone has put a hook on a module or a weight."""
        if any(getattr(nn.modules.module, f"_global{kind}") for kind in _HOOK_KINDS):
            return True
        return any(_count_hooks(v[0][1]) > self._own_hooks[n] for n, v in self._built.items() if v)

    def node_of(self, culprit: object) -> Node | None:
        return next(
            (n for n, module in self._all() if culprit is module or culprit is n.layer), None
        )

    @contextmanager
    def mode(self, *, training: bool) -> Iterator[None]:
        before = [(module, module.training) for _, module in self._all()]
        for node, module in self._all():
            module.train(training and not node.frozen)
        try:
            yield
        finally:
            for module, was_training in before:
                module.train(was_training)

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

    def _all(self) -> Iterator[tuple[Node, nn.Module]]:
        return (built for variants in self._built.values() for built in variants)

    def _build(self, node: Node) -> nn.Module:
        if isinstance(node.layer, Container) and node.body is not None:
            body = lower(node.body, self, list(map(Ref, node.body.inputs)), node.body.outputs)
            return node.layer.wrap(body, node.input_specs, node.output_specs)
        # Seeded by name, so that adding a layer leaves the others' starting weights alone.
        seed = zlib.crc32(f"{self._blueprint.settings.model.seed} {node.weight_key}".encode())
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            module = node.layer.build(node.input_specs)
        if not isinstance(module, nn.Module):
            raise TypeError(f"build must return an nn.Module, not {type(module).__name__}")
        return module

    def _tie(self, node: Node, module: nn.Module, variants: list[tuple[Node, nn.Module]]) -> None:
        stands_in = variants and _training(variants[0][0]) == _training(node)
        originals = variants[0][1].state_dict(keep_vars=True) if stands_in else {}
        for path, tensor in module.state_dict(keep_vars=True).items():
            parent, _, key = path.rpartition(".")
            owner, name = module.get_submodule(parent), f"{node.weight_key}.{path}"
            trains = tensor.requires_grad and node.trainable
            shared = getattr(*self._owners.setdefault(name, (owner, key)))
            if path in originals:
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


def _same_module(first: Node, second: Node) -> bool:
    """What a node reads makes no difference to its module, as long as the shapes are the same."""
    rewired = first.replace(inputs=second.inputs, channels_last=second.channels_last)
    return first.input_specs == second.input_specs and rewired == second


def _training(node: Node) -> tuple[str, bool]:
    return node.weight_key, node.trainable


def has_hooks(module: nn.Module) -> bool:
    return any(getattr(module, kind) for kind in _HOOK_KINDS)


def _count_hooks(module: nn.Module) -> int:
    """Torch has no public way to ask."""
    hooks = [getattr(inner, kind) for inner in module.modules() for kind in _HOOK_KINDS]
    hooks += [getattr(weight, kind) for weight in module.parameters() for kind in _WEIGHT_HOOKS]
    return sum(len(registered or ()) for registered in hooks)

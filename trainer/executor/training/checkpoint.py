"""Everything that resuming needs, in one file so that it changes all at once."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from trainer.config.component import Component
from trainer.errors import ConfigError, listing
from trainer.executor.data.feed import Array, Feed
from trainer.executor.network.upgrades import upgraded, upgrades_weights, weights_of
from trainer.executor.runtime.packing import pack, unpack
from trainer.executor.runtime.tensor_files import read_tensors, write_tensors
from trainer.plugin.training import Weights
from trainer.realize.blueprint import Blueprint
from trainer.runs.folder import reading_stored

_FREE_TO_CHANGE = {
    "epochs",
    "metrics",
    "device",
    "compile",
    "memory_budget",
    "checkpoint_seconds",
    "disable_rewrites",
}


@dataclass
class Progress:
    """Shuffling and dropout are seeded from these counters, so no generator needs storing."""

    #: Finished epochs and updates.
    epoch: int = 0
    step: int = 0
    #: Finished batches of the current epoch, and the sum of their samples' losses.
    batch: int = 0
    loss_sum: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    #: The epoch whose weights a callback chose as the result.
    kept_epoch: int | None = None
    kept_by: str = ""
    callback_state: dict[str, Any] = field(default_factory=dict)
    scaler_state: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    progress: Progress
    identity: Mapping[str, str]
    weights: Mapping[str, Tensor]
    kept_weights: Mapping[str, Tensor]
    optimizer_state: Mapping[str, Mapping[str, Any]]
    #: All that each of the optimizer's groups holds beside its weights.
    optimizer_groups: Sequence[Mapping[str, Any]] = ()

    def write(self, path: Path, history_lines: str) -> None:
        """The history comes as JSON lines, which a long run cannot afford to encode each time."""
        tensors = {f"weights:{name}": tensor for name, tensor in self.weights.items()}
        tensors |= {f"kept:{name}": tensor for name, tensor in self.kept_weights.items()}
        numbers: dict[str, dict[str, Any]] = {}
        for name, state in self.optimizer_state.items():
            for key, value in state.items():
                if isinstance(value, Tensor):
                    tensors[f"optimizer:{name}:{key}"] = value
                else:
                    numbers.setdefault(name, {})[key] = pack(value, tensors)
        progress = {key: value for key, value in vars(self.progress).items() if key != "history"}
        rest = {"progress": progress, "identity": self.identity, "optimizer": numbers}
        rest["groups"] = pack(list(self.optimizer_groups), tensors)
        tensors["history"] = torch.from_numpy(np.array(bytearray(history_lines, "ascii")))
        write_tensors(path, tensors, {"run": json.dumps(rest)})

    @classmethod
    def read(cls, path: Path) -> Self:
        tensors, metadata = read_tensors(path)
        with reading_stored(path):
            rest = json.loads(metadata["run"])
            history = list(map(json.loads, tensors.pop("history").numpy().tobytes().splitlines()))
            groups: dict[str, dict[str, Tensor]] = {"weights": {}, "kept": {}}
            state = {
                name: {key: unpack(value, tensors) for key, value in numbers.items()}
                for name, numbers in rest["optimizer"].items()
            }
            for stored_name, tensor in tensors.items():
                group, name, *key = stored_name.split(":", 2)
                if key:
                    state.setdefault(name, {})[key[0]] = tensor.clone()
                elif group != "state":
                    groups[group][name] = tensor.clone()
            progress = Progress(**rest["progress"], history=history)
            settings = unpack(rest.get("groups", []), tensors)
            return cls(
                progress, rest["identity"], groups["weights"], groups["kept"], state, settings
            )

    def upgraded(self, blueprint: Blueprint) -> Self:
        """With the names that the layers give their weights today."""
        last = upgraded(Weights(self.weights, self.optimizer_state), blueprint)
        kept = upgraded(Weights(self.kept_weights), blueprint).tensors
        identity = dict(self.identity)
        if last.tensors.keys() != self.weights.keys():
            then, now = (_identify_layers(blueprint, w) for w in (self.weights, last.tensors))
            identity |= {name: now[name] for name in now if identity.get(name) == then[name]}
        return replace(
            self,
            identity=identity,
            weights=last.tensors,
            kept_weights=kept,
            optimizer_state=last.optimizer_state,
        )

    def refuse_changes(self, identity: Mapping[str, str], folder: Path) -> None:
        names = dict.fromkeys([*identity, *self.identity])
        changed = [name for name in names if identity.get(name) != self.identity.get(name)]
        if changed:
            raise ConfigError(
                f"cannot resume {folder}: changed since it started: {listing(changed)}. To go on "
                f"with the config that it stored, run `trainer train {folder} --resume`. To go on "
                f"from its weights in a new run, use --weights {folder} and another --out."
            )


def identify(blueprint: Blueprint, feed: Feed) -> dict[str, str]:
    """A digest of each thing that decides the result. Keys at their defaults are left out."""
    settings = blueprint.settings
    model = settings.model.model_dump(exclude_defaults=True, exclude=_FREE_TO_CHANGE)
    train_set = settings.data_sets.get("train_set")
    facts: dict[str, Any] = {
        **{f"[model] {key}": value for key, value in model.items()},
        "[optimizer]": _values(settings.optimizer),
        "[scheduler]": _values(settings.scheduler),
        "[train_set]": train_set and (train_set.scale, train_set.standardize),
        "the training data": describe_data(feed),
    }
    return _digests(facts) | _identify_layers(blueprint)


def _identify_layers(
    blueprint: Blueprint, stored: Mapping[str, Tensor] | None = None
) -> dict[str, str]:
    """A digest of each section, as it is or as it was with the `stored` weights."""
    facts: dict[str, list[Any]] = {}
    for node in blueprint.graph.walk():
        shapes = dict(node.weight_shapes)
        if stored and upgrades_weights(node):
            shapes = {name: tuple(w.shape) for name, w in weights_of(node, stored).items()}
        training = node.weight_key, node.trainable, node.frozen, node.clip_norm
        facts.setdefault(f"[{node.origin.section}]", []).append(
            (_values(node.layer), list(map(str, node.inputs)), shapes, training)
        )
    return _digests(facts)


def _values(component: Component | None) -> Any:
    return component and (component.name, component.model_dump(exclude_defaults=True))


def _digests(facts: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: f"{zlib.crc32(json.dumps(fact, sort_keys=True, default=str).encode()):08x}"
        for name, fact in facts.items()
    }


def describe_data(feed: Feed) -> list[int]:
    """The rows, a spread of their values, and the sum of each row that is in memory."""
    parts = [feed.rows.numpy()]
    for source in feed.sources:
        # Format 1 held every input as floats.
        stored = _as_floats if source in feed.inputs else np.asarray
        if source.repeatable:
            parts.append(stored(source.take(feed.spread(64).rows, torch.device("cpu")).numpy()))
        if source.tensor is not None:
            # Far faster than a checksum of everything. As integers, it is the same on any CPU.
            values = stored(source.tensor.cpu().numpy())
            bits = values.reshape(len(values), -1).view(f"u{values.itemsize}")
            parts.append(bits.sum(1, dtype=bits.dtype))
    return [zlib.crc32(part.tobytes()) for part in parts]


def _as_floats(values: Array) -> Array:
    return values.astype(np.float32) if values.dtype == np.int64 else values

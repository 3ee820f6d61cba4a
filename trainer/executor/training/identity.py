"""Digests of all that decides a run's result, to refuse a resume after it has changed."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainer.config.component import Component
from trainer.executor.data.columns import Array
from trainer.executor.data.feed import Feed
from trainer.executor.network.upgrades import upgrades_weights, weights_of
from trainer.realize.blueprint import Blueprint

_FREE_TO_CHANGE = {
    *("epochs", "metrics", "checkpoint_seconds"),
    *("device", "compile", "memory_budget", "disable_rewrites"),
}


def identify(blueprint: Blueprint, feed: Feed) -> dict[str, str]:
    """Keys at their defaults are left out, so that a new key changes no stored digest."""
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
    if transforms := settings.all_transforms:
        facts["the transforms of a batch"] = list(map(_values, transforms))
    return _digests(facts) | identify_layers(blueprint)


def identify_layers(
    blueprint: Blueprint, stored: Mapping[str, Tensor] | None = None
) -> dict[str, str]:
    """A digest of each section, as it is or as it was with the `stored` weights."""
    facts: dict[str, list[Any]] = {}
    for node in blueprint.graph.walk():
        shapes = dict(node.weight_shapes)
        if stored and upgrades_weights(node):
            shapes = {name: tuple(w.shape) for name, w in weights_of(node, stored).items()}
        training = [node.weight_key, node.trainable, node.frozen, node.clip_norm]
        rules = list(map(_values, node.reparametrizations))
        later = node.rate_scale, node.first_epoch, node.frozen_statistics, node.loss_weight, rules
        if later != (1, 1, False, 1, []):
            training.append(later)
        facts.setdefault(f"[{node.origin.section}]", []).append(
            (_values(node.layer), list(map(str, node.inputs)), shapes, training)
        )
    return _digests(facts)


def describe_data(feed: Feed) -> list[int]:
    """The rows, a spread of their values, and the sum of each row that is in memory."""
    parts = [feed.rows.numpy()]
    for column in feed.columns:
        # Format 1 held every input as floats.
        stored = _as_floats if column in feed.inputs.values() else np.asarray
        if column.repeatable:
            parts.append(stored(column.take(feed.spread(64).rows, torch.device("cpu")).numpy()))
        if column.tensor is not None:
            # Far faster than a checksum of everything. As integers, it is the same on any CPU.
            values = stored(column.tensor.cpu().numpy())
            bits = values.reshape(len(values), -1).view(f"u{values.itemsize}")
            parts.append(bits.sum(1, dtype=bits.dtype))
    return [zlib.crc32(part.tobytes()) for part in parts]


def _as_floats(values: Array) -> Array:
    return values.astype(np.float32) if values.dtype == np.int64 else values


def _values(component: Component | None) -> Any:
    return component and (component.name, component.model_dump(exclude_defaults=True))


def _digests(facts: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: f"{zlib.crc32(json.dumps(fact, sort_keys=True, default=str).encode()):08x}"
        for name, fact in facts.items()
    }

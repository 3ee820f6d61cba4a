"""Finds what a model says and NNTrainer's dialect cannot, as all that is not known to be said."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from trainer.api import Blueprint, Component, Diagnostics, Node
from trainer_nntrainer.export.dialect import LAYER_KEYS
from trainer_nntrainer.extension import NNTrainer

#: The `[model]` keys that the file says, or that NNTrainer always follows.
_EXPRESSED_SETTINGS = ("epochs", "batch_size", "drop_last", "tensor_format")
#: The fields of a node that the file says, that the weights hold, or that only affect speed.
_EXPRESSED_FIELDS = (
    *("name", "type", "properties", "inputs", "body", "origin", "resolution", "shared_key"),
    *("trainable", "frozen", "clip_norm", "weight_source", "channels_last"),
)


def changed_keys(component: Component) -> dict[str, Any]:
    """The keys that are set to something other than their defaults."""
    return {
        key: getattr(component, key)
        for key, field in type(component).model_fields.items()
        if key in component.model_fields_set and getattr(component, key) != field.default
    }


def of_settings(blueprint: Blueprint) -> Iterator[str]:
    settings = blueprint.settings
    extensions = (e for e in settings.extensions if not isinstance(e, NNTrainer))
    for component in (settings.model, *extensions):
        for key, value in changed_keys(component).items():
            if key not in _EXPRESSED_SETTINGS and (key, value) != ("device", "cpu"):
                yield key
    yield from (f"[callbacks.{callback.name}]" for callback in settings.callbacks)
    yield from (f"[augment.{transform.name}]" for transform in settings.transforms)


def of_nodes(blueprint: Blueprint) -> Iterator[str]:
    """How nodes train. Their reparametrizations are in the weights, but do not go on."""
    # An export's graph has them merged already, so only the realizers' changes still tell.
    added = (node for change in blueprint.changes for node in change.added)
    nodes = [*blueprint.graph.walk(), *(node for node in added if node.reparametrizations)]
    plain = Node("", "")
    for name in (field.name for field in fields(Node) if field.name not in _EXPRESSED_FIELDS):
        changed = (node for node in nodes if getattr(node, name) != getattr(plain, name))
        if sections := dict.fromkeys(node.origin.section for node in changed):
            yield f"the {name} of [{'], ['.join(sections)}]"


def warn_of_foreign_layers(blueprint: Blueprint, diagnostics: Diagnostics) -> None:
    """For a weight file alone. A plugin's layer may well have its twin on the device."""
    for node in blueprint.graph.walk():
        if node.weight_shapes and blueprint.registry.is_ours(type(node.layer)):
            known = LAYER_KEYS.get(node.type)
            keys = [] if known is None else sorted(changed_keys(node.layer).keys() - known)
            if known is None or keys:
                what = f'the key "{keys[0]}" on {node.type}' if keys else f'the type "{node.type}"'
                diagnostics.warn(f"NNTrainer lacks {what}, so no model there fits.", node.origin)

"""Finds how a layer is written in a format: by its type, or else by what it declares itself."""

from collections.abc import Iterator
from typing import Any

from trainer.api import Affine, BatchNorm, ConfigError, Node, Recurrent, Registry, Translation


class OwnTranslation(Translation):
    """One of ours. No config names it, and a plugin's of the same name replaces it."""

    internal = True
    gives_way = True


def translate(node: Node, suffix: str, registry: Registry, target: object) -> list[Any] | None:
    """One result for each output of the node. With `None`, it is to be traced."""
    for name in (f"{suffix}.{kind}" for kind in _types_of(node)):
        translation = registry.owner(Translation.kind, name)
        if translation is None or not issubclass(translation, Translation):
            continue
        result = translation().translate(node, target)
        if result is None:
            return None
        results = list(result) if isinstance(result, list | tuple) else [result]
        if len(results) != len(node.output_specs):
            raise ConfigError(
                f'the translation "{name}" must give a result for each output of the layer, '
                f"which has {len(node.output_specs)}, and it gives {len(results)}.",
                origin=node.origin,
            )
        return results
    return None


def _types_of(node: Node) -> Iterator[str]:
    yield node.type
    if recurrent := node.trait(Recurrent):
        yield recurrent.cell
    if node.trait(BatchNorm):
        yield "batch_normalization"
    if (affine := node.trait(Affine)) and affine.padding:
        yield "conv2d"

"""Holds a realizer to the rules that let it be combined with any other."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from trainer.api import Context, Graph, GraphRealizer, Model, Node, Realizer, suggest
from trainer_testing.isolation import (
    PluginSource,
    blueprint_of,
    isolated_registry,
    refusals_fail,
    require,
)
from trainer_testing.layers.bench import agree, run


def check_realizer(
    realizer: type[Realizer] | type[GraphRealizer],
    config: str | os.PathLike[str],
    *,
    plugins: Iterable[PluginSource] = (),
) -> Graph:
    """Check a realizer on a config that uses it, and return the realized graph.

    It must consume its keys, leave what it is given untouched, and change nothing the second
    time. The result must be valid and run. In the train and export stages it must also predict
    what the model predicted before.

    Args:
        config: The path of a config, or the text of an INI file.
        plugins: What else the config needs, beside trainer's own plugins.
    """
    registry = isolated_registry(*plugins, realizer)
    known = [c.name for base in (Realizer, GraphRealizer) for c in registry.components(base)]
    for name in {*realizer.before, *realizer.after} - set(known):
        # A name that is like no other may belong to a plugin that is not installed.
        hint = suggest(name, known)
        require(not hint, f'before or after names the unknown realizer "{name}".{hint}')
    subject = f'with the realizer "{realizer.name}", the config is refused'
    with torch.random.fork_rng(devices=[]), refusals_fail(subject):
        with _watching(realizer) as calls:
            model = _with_random_weights(Model(blueprint_of(config, registry)))
            variant = _variant(model, realizer.stage)
        realized = variant.blueprint
        changed = any(change.realizer == realizer.name for change in realized.changes)
        require(changed, f'the realizer "{realizer.name}" changes nothing in this config.')
        if issubclass(realizer, GraphRealizer):
            component, context = calls[-1]
            once = realized.stages.get(realizer.stage, realized.graph)
            twice = component.realize(once, context)
            require(twice == once, "realizing twice differs from realizing once.")
        second = _with_random_weights(Model(blueprint_of(config, registry)))
        again = _variant(second, realizer.stage).blueprint
        require(again.graph == realized.graph, "the same config gives another graph the next time.")
        require(
            agree(_predictions(model), _predictions(variant)),
            f"the model predicts other values after the {realizer.stage} stage.",
        )
    return realized.graph


@contextmanager
def _watching(
    realizer: type[Realizer] | type[GraphRealizer],
) -> Iterator[list[tuple[Any, Context]]]:
    """Look at each call. The engine would turn a complaint into a message, so they are kept."""
    realize: Any = realizer.realize
    calls: list[tuple[Any, Context]] = []
    complaints: list[str] = []

    def watched(self: Realizer | GraphRealizer, given: Node | Graph, context: Context) -> Any:
        calls.append((self, context))
        before = _snapshot(given)
        result = realize(self, given, context)
        if _snapshot(given) != before:
            complaints.append("realize changes what it is given. Return new nodes instead.")
        if (
            isinstance(self, Realizer)
            and isinstance(given, Node)
            and _calls_again(self, given, result)
        ):
            complaints.append("realize returns the node with the key or type that it consumes.")
        return result

    try:
        with mock.patch.object(realizer, "realize", watched):
            yield calls
    finally:
        require(not complaints, complaints[0] if complaints else "")


def _calls_again(realizer: Realizer, node: Node, result: object) -> bool:
    nodes = result if isinstance(result, Iterable) else ()
    return any(
        new.type == realizer.macro
        if realizer.macro
        else any(map(realizer.declares, new.properties))
        for new in nodes
        if isinstance(new, Node) and new.name == node.name
    )


def _snapshot(value: object) -> object:
    """A deep copy that can be compared, of a graph or a node."""
    if isinstance(value, Graph | Node):
        return [_snapshot(getattr(value, field.name)) for field in fields(value) if field.compare]
    if isinstance(value, Mapping):
        return {key: _snapshot(item) for key, item in value.items()}
    return list(map(_snapshot, value)) if isinstance(value, list | tuple) else value


def _with_random_weights(model: Model) -> Model:
    """Starting weights are often 0 or 1, which would hide a mistake in transforming them."""
    torch.manual_seed(0)
    for weight in model.weights.values():
        if weight.is_floating_point():
            weight += 0.2 * torch.rand_like(weight)
    return model


def _variant(model: Model, stage: str) -> Model:
    if stage == "export":
        return model.for_export()
    if stage != "train":
        return model
    variant, weights = Model(model.blueprint.specialize("train")), model.weights
    variant.layers.assign({name: weights[name] for name in variant.weights})
    return variant


def _predictions(model: Model) -> list[Tensor]:
    """On zeros and ones, which are valid as numbers, as masks and as token ids."""
    torch.manual_seed(0)
    ports = model.blueprint.for_prediction.inputs
    batch = [torch.randint(2, (3, *port.shape)).to(getattr(torch, port.dtype)) for port in ports]
    with torch.no_grad():
        return list(run(model.module, batch))

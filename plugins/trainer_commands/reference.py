"""Puts components' declarations into words, for `describe`, `schema` and the reference pages."""

from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import ByteSize
from pydantic.fields import FieldInfo

from trainer.api import (
    Callback,
    ColumnType,
    Component,
    ConfigFormat,
    DataSet,
    ExportFormat,
    Extension,
    GraphRealizer,
    Key,
    Layer,
    Metric,
    ModelSettings,
    Optimizer,
    Realizer,
    Ref,
    Registry,
    Scheduler,
    Transform,
    Translation,
    WeightFormat,
    as_text,
)

_TYPE_NAMES = {
    bool: "true or false",
    int: "whole number",
    float: "number",
    str: "text",
    Path: "path",
    Ref: "layer",
    ByteSize: "size",
}
_COMPARISONS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_TOO_LARGE_TO_MATTER = 2**31


class KeyText(NamedTuple):
    name: str
    type: str
    default: str
    help: str


def public_components(registry: Registry) -> dict[str, list[type[Component]]]:
    """What a user can name, by kind."""
    kinds: dict[str, list[type[Component]]] = {}
    components: list[type[Component]] = [ModelSettings, *registry.components(Component)]
    for component in components:
        if not component.internal:
            kinds.setdefault(component.kind, []).append(component)
    return dict(sorted(kinds.items()))


def headline(component: type[Component]) -> str:
    """The first paragraph of the docstring, on one line."""
    return " ".join(component.summary().partition("\n\n")[0].split())


def usage(component: type[Component]) -> str:
    """Where a config names the component, and where its keys go."""
    name = component.name
    if issubclass(component, Layer):
        return f"`type = {name}` in a layer's section, with {_input_count(component)}."
    if issubclass(component, Realizer):
        where = f"`type = {component.macro}`" if component.macro else "Its keys stand"
        return f"{where} in a layer's section. {_order(component)}"
    if issubclass(component, GraphRealizer):
        where = "Its keys stand in `[model]`" if component.declared_keys() else "It always runs"
        return f"{where}. {_order(component)}"
    if issubclass(component, Translation):
        suffix, _, layer = name.partition(".")
        return f"An export to `.{suffix}` uses it for each layer of the type `{layer}`."
    if issubclass(component, ConfigFormat | ExportFormat | WeightFormat):
        return f"Files that end in `.{name}`."
    places: dict[type[Component], str] = {
        Optimizer: f"`type = {name}` in `[optimizer]`.",
        Scheduler: f"`type = {name}` in `[scheduler]` (in INI, `[LearningRateScheduler]`).",
        DataSet: f"`type = {name}` in `[train_set]`, `[valid_set]` or `[test_set]`.",
        Callback: f"The section `[callbacks.{name}]`.",
        Transform: f"The section `[augment.{name}]`.",
        ColumnType: f"The section `[columns.{name}]`, beside a layer of `type = columns`.",
        Metric: f"`metrics = {name}` in `[model]`.",
        Extension: "Its keys stand in `[model]`." if component.declared_keys() else "",
        ModelSettings: "The section `[model]`.",
    }
    return next((place for base, place in places.items() if issubclass(component, base)), "")


def common_keys(registry: Registry) -> str:
    """A sentence on the keys that belong to no one layer."""
    realizers = (r for r in registry.components(Realizer) if not (r.macro or r.internal))
    names = {name for realizer in realizers for name in realizer.declared_keys()}
    keys = ", ".join(f"`{name}`" for name in sorted(names))
    return f"Every layer's section also takes `input_layers`, and the realizers' keys: {keys}."


def _ordered_keys(component: type[Component]) -> list[Key]:
    """The required keys first, and those that are inherited from furthest last."""
    bases = [base for base in component.__mro__ if issubclass(base, Component)]
    return sorted(
        component.declared_keys().values(),
        key=lambda key: (not key.field.is_required(), sum(b.declares(key.name) for b in bases)),
    )


def describe_keys(component: type[Component]) -> list[KeyText]:
    return [
        KeyText(
            key.name + ".NAME" * (key.form == "mapping"),
            _type_text(key),
            "required" if key.field.is_required() else _text(default_of(key)),
            key.field.description or "",
        )
        for key in _ordered_keys(component)
    ]


def default_of(key: Key) -> Any:
    """`None` if there is none, or if it depends on other keys."""
    if key.field.is_required() or key.field.default_factory_takes_validated_data:
        return None
    default = key.field.get_default(call_default_factory=True)
    return default.value if isinstance(default, Enum) else default


def bounds_of(key: Key) -> dict[str, float]:
    """The limits of a number, by pydantic's names for them: `gt`, `ge`, `lt` and `le`."""
    return {
        name: bound
        for constraint in _constraints(key.field)
        for name in _COMPARISONS
        if isinstance(bound := getattr(constraint, name, None), int | float)
        and abs(bound) < _TOO_LARGE_TO_MATTER
    }


def _constraints(part: Any) -> Iterator[Any]:
    yield part
    inner = [part.annotation, *part.metadata] if isinstance(part, FieldInfo) else get_args(part)
    for item in inner:
        yield from _constraints(item)


def _type_text(key: Key) -> str:
    if key.choices:
        item = "one of " + ", ".join(map(as_text, key.choices))
    else:
        bounds = bounds_of(key)
        limits = " and ".join(f"{c} {bounds[n]:g}" for n, c in _COMPARISONS.items() if n in bounds)
        item = f"{_TYPE_NAMES.get(key.item, 'value')} {limits}".strip()
    return f"list, each {item}" if key.form == "list" else item


def _text(default: Any) -> str:
    return "" if default in (None, (), [], {}) else as_text(default)


def _input_count(layer: type[Layer]) -> str:
    fewest, most = layer.input_count
    if most is None:
        return f"{fewest} or more inputs"
    if fewest != most:
        return f"{fewest} to {most} inputs"
    return "1 input" if most == 1 else f"{most} inputs"


def _order(realizer: type[Realizer] | type[GraphRealizer]) -> str:
    constraints = [
        f", {word} {', '.join(f'`{name}`' for name in names)}"
        for word, names in (("after", realizer.after), ("before", realizer.before))
        if names
    ]
    return f"Stage: {realizer.stage}{''.join(constraints)}."

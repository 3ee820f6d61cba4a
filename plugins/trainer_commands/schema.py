"""`trainer schema`: a JSON Schema of TOML configs, for editors."""

import json
from argparse import Namespace
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from trainer.api import (
    Callback,
    ColumnType,
    Command,
    Component,
    DataSet,
    Extension,
    GraphRealizer,
    Key,
    Layer,
    Metric,
    ModelSettings,
    Optimizer,
    Realizer,
    Registry,
    Scheduler,
    Transform,
)
from trainer_commands import reference

Json = dict[str, Any]

_TYPED_SECTIONS: Mapping[str, type[Component]] = {
    "optimizer": Optimizer,
    "scheduler": Scheduler,
    **dict.fromkeys(("train_set", "valid_set", "test_set"), DataSet),
}
_NAMED_SECTIONS: Mapping[str, type[Component]] = {
    "callbacks": Callback,
    "augment": Transform,
    "columns": ColumnType,
}
_TYPES = {bool: "boolean", int: "integer", float: "number"}
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_PARAM = {"type": "string", "pattern": r"\$\{.+\}"}
_INPUT_LAYERS = {
    "description": "The layers that it reads. By default, the one before it.",
    "type": ["array", "string"],
}


class Schema(Command):
    """Print a JSON Schema, which gives TOML editors completion and help.

    Save it as trainer.schema.json, and start a config with the line
    #:schema trainer.schema.json
    """

    name = "schema"

    def run(self, args: Namespace, registry: Registry) -> None:
        print(json.dumps(config_schema(registry), indent=2))


def config_schema(registry: Registry) -> Json:
    def public(base: type[Component]) -> dict[str, type[Component]]:
        return {c.name: c for c in registry.components(base) if not c.internal}

    realizers = registry.components(Realizer)
    macros = {realizer.macro: realizer for realizer in realizers if realizer.macro}
    shared = {"input_layers": _INPUT_LAYERS} | _keys(r for r in realizers if not r.macro)
    references = {name: {"$ref": f"#/definitions/{name}"} for name in shared}
    layer = _typed(public(Layer) | macros, references)
    layer["allOf"].append({"if": {"not": {"required": ["type"]}}, "then": _table(references)})
    owners = [c for base in (GraphRealizer, Extension, Metric) for c in registry.components(base)]
    sections = {
        "params": {"type": "object", "description": "Defaults for the file's ${name} uses."},
        "search": {"type": "object", "description": "Ranges and choices for trainer tune."},
        "model": _table(_keys([ModelSettings, *owners])),
        **{name: _typed(public(base), {}) for name, base in _TYPED_SECTIONS.items()},
        **{
            group: _table({name: _section(c, {}) for name, c in public(base).items()})
            for group, base in _NAMED_SECTIONS.items()
        },
        "layers": {"type": "object", "additionalProperties": layer},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A trainer config",
        **_table(sections),
        "definitions": shared,
    }


def _typed(components: Mapping[str, type[Component]], shared: Json) -> Json:
    """A table whose `type` decides which keys it has."""
    names = [
        {"const": name, "description": reference.headline(c)} for name, c in components.items()
    ]
    return {
        "type": "object",
        "properties": {"type": {"anyOf": [*names, _PARAM]}},
        "allOf": [
            {
                "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
                "then": _section(component, {"type": True, **shared}),
            }
            for name, component in components.items()
        ]
        or [True],
    }


def _section(component: type[Component], shared: Json) -> Json:
    return {"description": reference.headline(component), **_table(shared | _keys([component]))}


def _table(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _keys(components: Iterable[type[Component]]) -> Json:
    return {name: _key(key) for c in components for name, key in c.declared_keys().items()}


def _key(key: Key) -> Json:
    item = _item(key)
    forms = {
        "single": [item, _PARAM],
        # A list may be one item, or text such as "1:8:8".
        "list": [{"type": "array", "items": {"anyOf": [item, _PARAM]}}, item, {"type": "string"}],
        "mapping": [{"type": "object"}],
    }
    notes = {
        "description": key.field.description,
        "default": reference.default_of(key),
        "examples": key.field.examples,
    }
    present = {name: note for name, note in notes.items() if note is not None}
    return {**to_jsonable_python(present, fallback=str), "anyOf": forms[key.form]}


def _item(key: Key) -> Json:
    if key.choices:
        return {"enum": to_jsonable_python(key.choices, fallback=str)}
    if key.item not in _TYPES:
        return {}
    bounds = {_BOUNDS[name]: bound for name, bound in reference.bounds_of(key).items()}
    return {"type": _TYPES[key.item], **bounds}

"""A plugin whose command lists all that a program, a config or a command line can name.

An entry's name is its owner's and one more word, as in `trainer Model fit resume`. What it has
`required` is what a caller must give, or a subclass must write.
"""

import argparse
import inspect
import json
from importlib import import_module
from typing import get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from trainer import api

MODULES = ("trainer", "trainer.api", "trainer.testing")
OPERATORS = {"__call__", "__contains__", "__getitem__", "__iter__", "__len__"}
PYDANTICS_OWN = {name for name in dir(BaseModel) if name.startswith("model_")}
#: Plugins implement these protocols, so a new member is a new demand.
IMPLEMENTED_BY_PLUGINS = (api.Column, api.Stepper)


class Surface(api.Command):
    """Print the public names, keys and flags as JSON."""

    name = "surface"

    def configure(self, parser, registry):
        self.add_model_arguments(parser)
        parser.set_defaults(parser=parser)

    def run(self, args, registry):
        model = self.load_model(args, registry, trained=False)
        entries = dict(
            [
                *modules(),
                *objects(model),
                *components(registry, type(model.blueprint.settings.model)),
                *arguments("command OF_A_PLUGIN", args.parser),
            ]
        )
        lines = [f"{json.dumps(name)}: {json.dumps(entries[name])}" for name in sorted(entries)]
        print("{", ",\n".join(lines), "}", sep="\n")


def modules():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            path, value = f"{module.__name__} {name}", getattr(module, name)
            if get_origin(value) or not _is_ours(value):
                words = [word for word in get_args(value) if isinstance(word, str)]
                yield path, _facts(choices=words)
            elif inspect.isclass(value):
                yield from _class(path, value)
            else:
                yield path, {"kind": "function"}
                yield from _parameters(path, inspect.signature(value).parameters.values())


def objects(model):
    """Attributes that only an instance has, and objects whose classes are not exported."""
    inlets, outlets = model.edges
    reachable = {
        "ConfigError()": api.ConfigError("a mistake"),
        "Diagnostics()": api.Diagnostics(),
        "model": model,
        "model.blueprint": model.blueprint,
        "model.blueprint.registry": model.blueprint.registry,
        "model.blueprint.settings": model.blueprint.settings,
        "model.data": model.data,
        "model.edges[0][0]": inlets[0],
        "model.edges[1][0]": outlets[0],
        "model.layers": model.layers,
        "model.starting_point": model.starting_point,
    }
    for path, value in reachable.items():
        for name in filter(_is_public, vars(value)):
            yield f"{path} {name}", {"kind": "attribute"}
        if type(value).__name__ not in api.__all__:
            yield from _members(path, type(value))


def components(registry, model_settings):
    for component in [model_settings, *registry.components(api.Component)]:
        plugin = registry.plugin_of(component)
        if component.internal or component is Surface:
            continue
        path = f"{component.kind} {component.name}"
        traits = {name: getattr(component, name, None) for name in ("macro", "stage")}
        yield path, _facts(**traits)
        yield from _keys(path, component)
        if plugin.components:
            yield f"plugin {plugin.name}", {}
        if issubclass(component, api.Command):
            parser = argparse.ArgumentParser(add_help=False)
            component().configure(parser, registry)
            yield from arguments(path, parser)


def arguments(path, parser):
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        facts = _facts(required=action.required, choices=list(action.choices or ()))
        if not action.required and action.default != argparse.SUPPRESS:
            facts["default"] = to_jsonable_python(action.default)
        for flag in action.option_strings:
            yield f"{path} {flag}", facts | {"takes a value": action.nargs != 0}
        if action in positionals:
            yield f"{path} {positionals.index(action) + 1}", facts


def _class(path, cls):
    bases = [base.__name__ for base in cls.__mro__[1:] if _can_be_named(base)]
    yield path, _facts(kind="class", bases=bases)
    yield from _members(path, cls)
    own = {name for base in filter(_is_ours, cls.__mro__) for name in vars(base)}
    if issubclass(cls, api.Component):
        yield from _keys(path, cls)
    elif own & {"__init__", "__new__"} and not getattr(cls, "_is_protocol", False):
        yield f"{path} ()", {}
        yield from _parameters(f"{path} ()", inspect.signature(cls).parameters.values())


def _members(path, cls):
    ours = list(filter(_is_ours, cls.__mro__))
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    for name in filter(_is_public, names - PYDANTICS_OWN):
        member = inspect.getattr_static(cls, name, ...)
        required = name in getattr(cls, "__abstractmethods__", ()) or cls in IMPLEMENTED_BY_PLUGINS
        if inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            kind = "method" if inspect.isfunction(member) else "class method"
            yield f"{path} {name}", _facts(kind=kind, required=required)
            parameters = inspect.signature(getattr(cls, name)).parameters.values()
            yield from _parameters(f"{path} {name}", [p for p in parameters if p.name != "self"])
        else:
            facts = _facts(kind="attribute", required=required)
            if isinstance(member, str | int | float | tuple | None):
                facts["default"] = to_jsonable_python(member, fallback=repr)
            yield f"{path} {name}", facts


def _parameters(path, parameters):
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{path} {'*' if parameter.kind is parameter.VAR_POSITIONAL else '**'}", {}
            continue
        facts = {} if parameter.kind is parameter.KEYWORD_ONLY else {"position": position}
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            facts["keyword"] = True
        if parameter.default is parameter.empty:
            facts["required"] = True
        else:
            facts["default"] = to_jsonable_python(parameter.default, fallback=repr)
        yield f"{path} {parameter.name}", facts


def _keys(path, component):
    for name, key in component.declared_keys().items():
        facts = _facts(required=key.field.is_required(), choices=list(key.choices))
        if not key.field.is_required():
            default = key.field.get_default(call_default_factory=True)
            facts["default"] = to_jsonable_python(default, fallback=str)
        yield f"{path} {name}", facts


def _facts(**facts):
    return {name: fact for name, fact in facts.items() if fact}


def _is_public(name):
    return not name.startswith("_") or name in OPERATORS


def _is_ours(value):
    return getattr(value, "__module__", "").partition(".")[0] == "trainer"


def _can_be_named(cls):
    return cls is not object and (cls.__module__ == "builtins" or cls.__name__ in api.__all__)


@api.hookimpl
def trainer_components():
    return [Surface]

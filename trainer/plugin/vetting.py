"""Catches the slips in a component's class that would otherwise show late, or never."""

import inspect
from typing import get_args

from trainer.config.component import Component
from trainer.errors import suggest
from trainer.graph.layers import Container, Layer, Loss
from trainer.plugin.batches import Transform
from trainer.plugin.realizers import Realizer, Rewrite, Stage
from trainer.plugin.training import Callback, Optimizer, Scheduler

#: A section's own keys, which never reach a component.
_RESERVED_KEYS = ("type", "input_layers")
#: Methods of which a component writes at least one.
_ALTERNATIVES = (
    (Loss, "loss", "losses"),
    (Optimizer, "build", "build_named"),
    (Scheduler, "rate", "rates_in"),
    (Transform, "transform", "prepare"),
)


def vet(component: object) -> None:
    """Raise `TypeError`, with advice for the plugin's author, unless it can be registered."""
    if not (isinstance(component, type) and issubclass(component, Component)):
        raise TypeError(f"{component!r} is not a component class, such as a subclass of Layer.")
    for find_fault in (_fault_in_keys, _fault_in_name, _fault_in_methods, _fault_in_realizer):
        if fault := find_fault(component):
            raise TypeError(f"{component.__name__} {fault}")


def _fault_in_keys(component: type[Component]) -> str | None:
    settings = {name for base in component.__mro__ for name in getattr(base, "__class_vars__", ())}
    for field in sorted(settings & component.model_fields.keys()):
        return (
            f'must set "{field}" without an annotation, which would make it a key. For a key of '
            f'that name, use another field with Field(alias="{field}").'
        )
    for key in component.declared_keys():
        if key != key.lower():
            return f'has the key "{key}". Keys are lower-case.'
        if key in _RESERVED_KEYS and issubclass(component, Layer | Realizer):
            return f'has the key "{key}", which belongs to every section.'
    return None


def _fault_in_name(component: type[Component]) -> str | None:
    name = getattr(component, "name", None)
    if not hasattr(component, "kind"):
        return "must derive from one kind of component, such as Layer."
    if not isinstance(name, str) or not name or name != name.lower():
        return 'needs a lower-case name: name = "..."'
    return None


def _fault_in_methods(component: type[Component]) -> str | None:
    if inspect.isabstract(component):
        return f"needs the method {', '.join(sorted(component.__abstractmethods__))}."
    for base, one, other in _ALTERNATIVES:
        if issubclass(component, base) and all(
            getattr(component, method) is getattr(base, method) for method in (one, other)
        ):
            return f"needs the method {one} or {other}."
    if issubclass(component, Layer) and not issubclass(component, Container):
        inherits = component.forward is Layer.forward and component.build is Layer.build
        return "needs the method forward or build." if inherits else None
    for method in vars(component) if issubclass(component, Callback) else ():
        if method.startswith("on_") and not hasattr(Callback, method):
            return f'has "{method}", which is never called.{suggest(method, vars(Callback))}'
    return None


def _fault_in_realizer(component: type[Component]) -> str | None:
    if not issubclass(component, Rewrite):
        return None
    stages = get_args(Stage)[: 2 if issubclass(component, Realizer) else None]
    if component.stage not in stages:
        return f'has the stage "{component.stage}". It must be one of {", ".join(stages)}.'
    if isinstance(component.before, str) or isinstance(component.after, str):
        return 'needs lists of names for before and after, such as ["flatten"].'
    if issubclass(component, Realizer) and not (component.macro or component.declared_keys()):
        return "needs a key or a macro, or no config could call it."
    return None

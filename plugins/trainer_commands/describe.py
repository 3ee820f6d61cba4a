"""`trainer describe`: how a config uses a component."""

import re
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from trainer.api import (
    Command,
    Component,
    ConfigError,
    Layer,
    Realizer,
    Registry,
    normal_name,
    suggest,
)
from trainer_commands import reference

_WIDTH = 100


class Describe(Command):
    """Show the keys, types, defaults and help of a layer or any other component."""

    name = "describe"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        parser.add_argument(
            "type",
            metavar="TYPE",
            nargs="?",
            help="a type such as conv2d, a key such as flatten, or model; without it, a list",
        )

    def run(self, args: Namespace, registry: Registry) -> None:
        kinds = reference.public_components(registry)
        if args.type is None:
            del kinds[Command.kind]
            print("\n\n".join(_overview(kind, members) for kind, members in kinds.items()))
            return
        word = re.sub(r"^(callbacks|augment|columns)\.", "", normal_name(args.type))
        components = [component for members in kinds.values() for component in members]
        found = (
            [c for c in components if word in _names(c)]
            or [c for c in components if word == normal_name(c.kind)]
            or [c for c in components if c.declares(word)]
        )
        if not found:
            known = {name for c in components for name in (*_names(c), *c.declared_keys())}
            hint = suggest(word, known) or " `trainer describe` lists them."
            raise ConfigError(f'unknown type "{args.type}".{hint}{registry.describe_absent()}')
        print("\n\n".join("\n".join(_component_lines(c, registry)) for c in found))
        if any(issubclass(component, Layer) for component in found):
            print("\n" + _wrapped(reference.common_keys(registry), 0))


def _names(component: type[Component]) -> list[str]:
    """Its name and, for a realizer, the words by which a config calls it up."""
    if not issubclass(component, Realizer):
        return [component.name]
    return [component.name, *([component.macro] if component.macro else component.declared_keys())]


def _overview(kind: str, members: list[type[Component]]) -> str:
    width = max(len(member.name) for member in members)
    rows = (f"  {member.name:{width}}  {reference.headline(member)}".rstrip() for member in members)
    return "\n".join([f"{kind}s", *rows])


def _component_lines(component: type[Component], registry: Registry) -> Iterator[str]:
    plugin = registry.plugin_of(component)
    source = f" of the plugin {plugin}" if plugin.components else ""
    yield f"{component.name}: {component.kind}{source}"
    for paragraph in filter(None, (component.summary(), reference.usage(component))):
        yield "\n" + textwrap.indent(paragraph, "  ")
    for index, key in enumerate(reference.describe_keys(component)):
        default = f"default {key.default}" if key.default not in ("", "required") else key.default
        heading = f"{key.name} ({'; '.join(filter(None, (key.type, default)))})"
        if index == 0:
            yield ""
        yield _wrapped(heading, 2, hanging=2)
        if key.help:
            yield _wrapped(key.help, 6)


def _wrapped(text: str, indent: int, hanging: int = 0) -> str:
    first, rest = " " * indent, " " * (indent + hanging)
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )

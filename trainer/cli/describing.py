"""`trainer plugins` and `trainer describe`: what is installed, and how a config uses it."""

import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from trainer.cli import reference
from trainer.cli.command import Command
from trainer.cli.output import table, wrapped
from trainer.config.component import Component
from trainer.config.sections import AUGMENT, CALLBACKS, normal_name
from trainer.errors import ConfigError, suggest
from trainer.graph.layers import Layer
from trainer.plugin.discovery import Plugin
from trainer.plugin.realizers import Realizer
from trainer.plugin.registry import Registry


class Plugins(Command):
    """List the plugins with their components, the realizers' order, and what failed to load."""

    name = "plugins"

    def run(self, args: Namespace, registry: Registry) -> None:
        for plugin in registry.plugins:
            print(*_plugin_lines(plugin), sep="\n", end="\n\n")
        for clash in registry.clashes():
            print(wrapped(f"clash: {clash}", 0), end="\n\n")
        for sentence in registry.overridden:
            print(wrapped(f"note: {sentence}", 0), end="\n\n")
        print("Realizers, in the order in which they run")
        for stage, names in reference.realizer_order(registry).items():
            print(wrapped(f"{stage}: {', '.join(names) or 'none'}", 2))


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
        word = normal_name(args.type).removeprefix(f"{CALLBACKS}.").removeprefix(f"{AUGMENT}.")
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
            print("\n" + wrapped(reference.common_keys(registry), 0, hanging=0))


def _names(component: type[Component]) -> list[str]:
    """Its name and, for a realizer, the words by which a config calls it up."""
    if not issubclass(component, Realizer):
        return [component.name]
    return [component.name, *([component.macro] if component.macro else component.declared_keys())]


def _plugin_lines(plugin: Plugin) -> Iterator[str]:
    source = f"{plugin.package} {plugin.version}".strip()
    yield f"{plugin.name} ({source})"
    if plugin.disabled:
        yield "  switched off"
    if plugin.failure:
        yield f"  failed to load: {type(plugin.failure).__name__}: {plugin.failure}"
    public = [component for component in plugin.components if not component.internal]
    for kind in sorted({component.kind for component in public}):
        names = sorted(component.name for component in public if component.kind == kind)
        yield wrapped(f"{kind}s: {', '.join(names)}", 2)


def _overview(kind: str, members: list[type[Component]]) -> str:
    rows = [(member.name, reference.headline(member)) for member in members]
    return f"{kind}s\n{table(rows, indent=2)}"


def _component_lines(component: type[Component], registry: Registry) -> Iterator[str]:
    plugin = registry.plugin_of(component)
    source = f" of the plugin {plugin}" if plugin.components else ""
    yield f"{component.name}: {component.kind}{source}"
    for paragraph in filter(None, (component.summary(), reference.usage(component))):
        yield "\n" + textwrap.indent(paragraph, "  ")
    for index, key in enumerate(reference.describe_keys(component)):
        default = f"default {key.default}" if key.default not in ("", "required") else key.default
        heading = f"{key.name} ({'; '.join(filter(None, (key.type, default)))})"
        yield "\n" * (index == 0) + wrapped(heading, 2)
        if key.help:
            yield wrapped(key.help, 6, hanging=0)

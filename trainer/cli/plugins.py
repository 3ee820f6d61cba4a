"""`trainer plugins`: what is installed. It is the core's, so that it works when no plugin does."""

from argparse import Namespace
from collections.abc import Iterator

from trainer.cli.command import Command
from trainer.cli.output import wrapped
from trainer.plugin.discovery import Plugin
from trainer.plugin.registry import Registry
from trainer.realize.passes.order import plan_passes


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
        for stage, names in realizer_order(registry).items():
            print(wrapped(f"{stage}: {', '.join(names) or 'none'}", 2))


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


def realizer_order(registry: Registry) -> dict[str, list[str]]:
    """The realizers' names by stage, in the order in which they run."""
    return {
        stage: [r.name for step in passes for r in (step if isinstance(step, tuple) else [step])]
        for stage, passes in plan_passes(registry).items()
    }

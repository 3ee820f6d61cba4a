"""The components of a set of plugins, by kind and name. There is no global one."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar, cast

from trainer.config.component import Component
from trainer.errors import ConfigError, listing, suggest
from trainer.graph.layers import Layer
from trainer.plugin.discovery import DISABLE_VARIABLE, DISTRIBUTION, Plugin
from trainer.plugin.formats import Extension, FileFormat
from trainer.plugin.realizers import GraphRealizer, Realizer
from trainer.plugin.training import Metric

C = TypeVar("C", bound=Component)
F = TypeVar("F", bound=FileFormat)

# Claims other than a component's own name.
SECTION_TYPE, PROPERTY, MODEL_KEY = "section type", "property", "[model] key"


class Registry:
    """Finds components by kind and name."""

    def __init__(self, plugins: Iterable[Plugin]) -> None:
        #: By name, with those that failed or are switched off.
        self.plugins = tuple(sorted(plugins, key=lambda plugin: plugin.name))
        self._plugin_of: dict[type[Component], Plugin] = {}
        self._claims: dict[str, dict[str, list[type[Component]]]] = {}
        for plugin in self.plugins:
            for component in plugin.components:
                if self._plugin_of.setdefault(component, plugin) is plugin:
                    for kind, name in _claims_of(component):
                        self._claims.setdefault(kind, {}).setdefault(name, []).append(component)
        #: In words, each name of ours that a user's plugin has taken.
        self.overridden: list[str] = []
        for kind, claims in self._claims.items():
            for name, owners in claims.items():
                self._give_way(kind, name, owners)

    def components(self, base: type[C]) -> list[type[C]]:
        """Every component that derives from `base`, by name."""
        found = [component for component in self._plugin_of if issubclass(component, base)]
        return sorted(found, key=lambda component: component.name)

    def plugin_of(self, component: type[Component]) -> Plugin:
        """The plugin that registered a component."""
        return self._plugin_of.get(component) or Plugin(component.__module__.partition(".")[0])

    def is_ours(self, component: type[Component]) -> bool:
        """Whether it comes with trainer."""
        return self.plugin_of(component).package == DISTRIBUTION

    def names(self, kind: str) -> list[str]:
        """The names of one kind that a user may write, sorted."""
        claims = self._claims.get(kind, {})
        return sorted(name for name, owners in claims.items() if not owners[0].internal)

    def owner(self, kind: str, name: str) -> type[Component] | None:
        """Who claims a name. A clash is an error only here, when a config uses the name."""
        owners = self._claims.get(kind, {}).get(name, [])
        if len(owners) > 1:
            raise ConfigError(self._describe_clash(kind, name), name)
        return owners[0] if owners else None

    def keeps_key(self, holder: type[Component] | None, key: str, kind: str) -> bool:
        """Whether a section's own component has the key, rather than a plugin that claims it."""
        if holder is None or not holder.declares(key):
            return False
        rivals = self._claims.get(kind, {}).get(key, ()) if _gives_way(holder, key) else ()
        return all(map(self.is_ours, rivals))

    def get(self, base: type[C], name: str) -> type[C]:
        """The component of that kind and name. Raises `ConfigError` if there is none."""
        component = self.owner(base.kind, name)
        if component is None:
            raise ConfigError(self.describe_unknown(base.kind, name), "type")
        return cast("type[C]", component)

    def for_file(self, base: type[F], path: Path) -> type[F]:
        """The format for a file's suffix. Raises `ConfigError` if there is none."""
        component = self.owner(base.kind, path.suffix.lower().removeprefix("."))
        if component is None:
            known = listing(f".{name}" for name in self.names(base.kind))
            raise ConfigError(f"{path}: not a supported {base.kind}. Those are: {known}.")
        return cast("type[F]", component)

    def clashes(self) -> list[str]:
        """In words, each name that several plugins claim."""
        return [
            self._describe_clash(kind, name)
            for kind, claims in self._claims.items()
            for name, owners in claims.items()
            if len(owners) > 1 and kind != Layer.kind
        ]

    def describe_unknown(self, kind: str, name: str) -> str:
        """The message for a name that nobody claims, with a hint."""
        known = self.names(kind)
        hint = suggest(name, known)
        if not hint and known:
            hint = f" Known: {listing(known)}." if len(known) < 12 else ""
        what = "type" if kind == SECTION_TYPE else kind
        return f'unknown {what} "{name}".{hint}{self.describe_absent()}'

    def describe_absent(self) -> str:
        """Sentences on the plugins that might have known an unknown word."""
        return "".join(
            f" The plugin {plugin} {'is switched off' if plugin.disabled else 'failed to load'}."
            for plugin in self.plugins
            if plugin.disabled or plugin.failure
        )

    def _give_way(self, kind: str, name: str, owners: list[type[Component]]) -> None:
        later = [owner for owner in owners if self.is_ours(owner) and _gives_way(owner, name)]
        if later and not all(map(self.is_ours, owners)):
            owners[:] = [owner for owner in owners if owner not in later]
            if kind != Layer.kind:  # It is a section type too.
                user = self._plugin_of[owners[0]]
                self.overridden.append(
                    f'the {kind} "{name}" is that of the plugin {user}, not ours.'
                )

    def _describe_clash(self, kind: str, name: str) -> str:
        plugins = " and ".join(str(self._plugin_of[owner]) for owner in self._claims[kind][name])
        return (
            f'the {kind} "{name}" is claimed by the plugins {plugins}. Switch one off with '
            f"--disable-plugin NAME, or list it in {DISABLE_VARIABLE}."
        )


def _gives_way(component: type[Component], name: str) -> bool:
    return component.gives_way is True or name in (component.gives_way or ())


def _claims_of(component: type[Component]) -> list[tuple[str, str]]:
    claims = [(component.kind, component.name)]
    if issubclass(component, Layer):
        claims.append((SECTION_TYPE, component.name))
    elif issubclass(component, Realizer) and component.macro:
        claims.append((SECTION_TYPE, component.macro))
    elif issubclass(component, Realizer):
        claims += [(PROPERTY, key) for key in component.declared_keys()]
    elif issubclass(component, GraphRealizer | Extension | Metric):
        claims += [(MODEL_KEY, key) for key in component.declared_keys()]
    return claims

"""`--set SECTION.KEY=VALUE`: changes to a config, as if its file said so."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trainer.config.sections import (
    NAMED_GROUPS,
    SETTINGS_SECTIONS,
    Config,
    Section,
    normal_name,
)
from trainer.diagnostics import Diagnostics
from trainer.errors import suggest
from trainer.origin import Location, Origin


def apply_overrides(
    config: Config, values: Mapping[str, Any], diagnostics: Diagnostics, folder: Path | None = None
) -> Config:
    for target, value in values.items():
        location = Location(f"--set {target}", folder=folder or Path.cwd())
        path = normal_name(target)
        sections = _addressable_sections(config, path, location)
        matches = [name for name in sections if path.startswith(f"{name}.") and path != f"{name}."]
        if not matches:
            name, dot, _ = path.rpartition(".")
            message = f'there is no section "{name}".{suggest(name, sections)}'
            diagnostics.error(message if dot else "expected SECTION.KEY.", Origin("", location))
            continue
        name = max(matches, key=len)
        section = sections[name]
        changed = section.with_value(path[len(name) + 1 :], value, location)
        is_layer = config.layers.get(section.name) is section
        config = config.with_layers(changed) if is_layer else config.with_settings(changed)
    return config


def _addressable_sections(config: Config, path: str, location: Location) -> dict[str, Section]:
    """Every section under each of its spellings, and the settings sections that may be added."""
    names = list(SETTINGS_SECTIONS)
    if path.startswith(tuple(f"{group}." for group in NAMED_GROUPS)):
        names.append(".".join(path.split(".")[:2]))
    absent = {name: Section(name, {}, Origin(name, location)) for name in names}
    settings = {**absent, **config.settings}
    return {
        **absent,
        "learningratescheduler": settings["scheduler"],
        **{f"layers.{name}": section for name, section in config.layers.items()},
        **config.layers,
        **config.settings,
    }

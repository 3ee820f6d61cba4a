"""Configs as INI files."""

from trainer.api import Component, Config, ConfigFormat, Diagnostics, Location, hookimpl
from trainer_ini.dialect import read_ini, write_ini


class Ini(ConfigFormat):
    """Sections of `key = value` lines."""

    name = "ini"
    native_types = False

    def read(self, text: str, file: Location, diagnostics: Diagnostics) -> Config:
        return read_ini(text, file, diagnostics)

    def write(self, config: Config) -> str:
        return write_ini(config)


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Ini]

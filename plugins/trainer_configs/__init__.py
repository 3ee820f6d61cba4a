"""The formats that configs are written in."""

from trainer.api import Component, Config, ConfigFormat, Diagnostics, Location, hookimpl
from trainer_configs.ini import read_ini, write_ini
from trainer_configs.toml import read_toml, write_toml


class Ini(ConfigFormat):
    """Sections of `key = value` lines."""

    name = "ini"
    native_types = False

    def read(self, text: str, file: Location, diagnostics: Diagnostics) -> Config:
        return read_ini(text, file, diagnostics)

    def write(self, config: Config) -> str:
        return write_ini(config)


class Toml(ConfigFormat):
    """The same sections as TOML tables, with layers under `[layers.NAME]`."""

    name = "toml"

    def read(self, text: str, file: Location, diagnostics: Diagnostics) -> Config:
        return read_toml(text, file, diagnostics)

    def write(self, config: Config) -> str:
        return write_toml(config)


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Ini, Toml]

"""The format of a run folder's config, registered like anyone's component."""

from trainer.config.component import Component
from trainer.config.sections import Config
from trainer.config.toml import read_toml, write_toml
from trainer.diagnostics import Diagnostics
from trainer.origin import Location
from trainer.plugin.formats import ConfigFormat
from trainer.plugin.hooks import hookimpl


class Toml(ConfigFormat):
    """Sections as TOML tables, with layers under `[layers.NAME]`."""

    name = "toml"

    def read(self, text: str, file: Location, diagnostics: Diagnostics) -> Config:
        return read_toml(text, file, diagnostics)

    def write(self, config: Config) -> str:
        return write_toml(config)


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Toml]

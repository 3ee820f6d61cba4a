"""The components that read and write configs, weights and whole models."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from trainer.config.component import Component
from trainer.config.sections import Config
from trainer.diagnostics import Diagnostics
from trainer.errors import ConfigError
from trainer.graph.graph import Node
from trainer.origin import Location
from trainer.plugin.batches import Transform
from trainer.plugin.training import Callback, Weights

# `trainer.api` has these classes. They are made of these components, so they come later.
Blueprint: TypeAlias = Any
Model: TypeAlias = Any
Registry: TypeAlias = Any


class FileFormat(Component):
    """Chosen by a file's suffix: its name is that suffix, without the dot."""


class ConfigFormat(FileFormat):
    """Reads and writes the sections of a config file."""

    kind = "config format"
    #: Whether `write` wants numbers, booleans and lists as such, rather than as text.
    native_types: ClassVar[bool] = True

    @abstractmethod
    def read(self, text: str, file: Location, diagnostics: Diagnostics) -> Config:
        """The sections of `text`. Report mistakes to `diagnostics`."""

    @abstractmethod
    def write(self, config: Config) -> str:
        """Text that `read` makes the same config of."""


class WeightFormat(FileFormat):
    """Reads the file of `--weights`."""

    kind = "weight format"
    #: False if the file means something only together with the config that it was saved from.
    has_names: ClassVar[bool] = True

    @abstractmethod
    def read(self, path: Path, blueprint: Blueprint) -> Weights:
        """The file's tensors, under the model's names. Raise `DataError` if it is wrong."""

    def layers(self, path: Path, registry: Registry) -> str:
        """For a file of a whole model, its config as TOML. It can then be a block's `source`."""
        raise ConfigError(f"{path} has weights, and no layers.")


class ExportFormat(FileFormat):
    """Writes the file of `trainer export`. Its keys are that command's options."""

    kind = "export format"

    @abstractmethod
    def write(self, model: Model, path: Path) -> None:
        """Write the file, with `atomic_path` so that a failure leaves none."""


class PredictionFormat(FileFormat):
    """Writes the file of `trainer predict`."""

    kind = "prediction format"

    @abstractmethod
    def write(self, model: Model, predicted: Any, keys: Mapping[str, Any], path: Path) -> None:
        """`predicted` is from `Model.predict`. `keys` are arrays that name the rows of a table."""


class Translation(Component):
    """How a layer is exported, named `FORMAT.TYPE`, or an operator imported: `from_FORMAT.TYPE`."""

    kind = "translation"

    @abstractmethod
    def translate(self, node: Node, target: Any) -> Any:
        """Each format documents its `target` and the result. `None` has the layer traced."""


class Extension(Component):
    """Owns keys in `[model]`, and takes part in reading every config."""

    kind = "extension"

    @classmethod
    def rewrite(cls, config: Config, diagnostics: Diagnostics) -> Config:
        """Change sections before they are validated. Twice must give the same as once."""
        return config

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        """Look at a model in which nothing else is wrong."""

    def callbacks(self) -> Sequence[Callback]:
        """Callbacks for every run, after those of the config."""
        return ()

    def batch_transforms(self) -> Sequence[Transform]:
        """Transforms for every run, after those of the config."""
        return ()

"""Train neural networks from an INI or TOML file. Plugins import from `trainer.api`."""

from typing import TYPE_CHECKING, Any

from trainer.errors import ConfigError, DataError, RunError, TrainerError, TrainerWarning
from trainer.executor.load import load
from trainer.lazy import lazy_module
from trainer.runs.history import History

if TYPE_CHECKING:
    from trainer.executor.model import Model

__all__ = [
    "ConfigError",
    "DataError",
    "History",
    "Model",
    "RunError",
    "TrainerError",
    "TrainerWarning",
    "load",
]


def __getattr__(name: str) -> Any:
    if name == "Model":  # It brings torch with it.
        return lazy_module("trainer.executor.model").Model
    raise AttributeError(f"module 'trainer' has no attribute {name!r}")

"""Checks for a plugin's tests. A broken rule raises `AssertionError`, which says what is wrong."""

from typing import TYPE_CHECKING, Any

from trainer.lazy import lazy_module

if TYPE_CHECKING:
    from trainer_testing import (
        check_data_set,
        check_layer,
        check_metric,
        check_optimizer,
        check_realizer,
        isolated_registry,
    )

__all__ = [
    "check_data_set",
    "check_layer",
    "check_metric",
    "check_optimizer",
    "check_realizer",
    "isolated_registry",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(lazy_module("trainer_testing"), name)
    raise AttributeError(f"module 'trainer.testing' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)

"""The one hook. It only registers: behaviour lives on the components."""

from collections.abc import Iterable

import pluggy

from trainer.config.component import Component

PROJECT = "trainer"
#: Marks a plugin's function `trainer_components`.
hookimpl = pluggy.HookimplMarker(PROJECT)


@pluggy.HookspecMarker(PROJECT)
def trainer_components() -> Iterable[type[Component]]:
    """The component classes that a plugin adds."""
    return ()

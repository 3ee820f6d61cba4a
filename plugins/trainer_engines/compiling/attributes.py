"""Notices changes to modules that a program has built in, such as a dropout's rate."""

from collections.abc import Callable
from itertools import chain
from operator import attrgetter, is_

from torch import nn


class Attributes:
    def __init__(self, modules: nn.Module) -> None:
        self._stores = [store for m in modules.modules() for store in (vars(m), m._buffers)]
        self._weights = list(modules.parameters())
        self._values: list[object] = []
        #: Each state that has been seen, with its number and the objects whose ids it has.
        self._states: dict[tuple[object, ...], tuple[int, list[object]]] = {}
        self._number = 0

    def key(self) -> int:
        """The same for the same attributes. It is asked in each step, so it must be quick."""
        trains = map(attrgetter("requires_grad"), self._weights)
        values = [*chain.from_iterable(map(dict.values, self._stores)), *trains]
        if len(values) != len(self._values) or not all(map(is_, values, self._values)):
            state = tuple(v if isinstance(v, int | float | str) else id(v) for v in values)
            self._number, _ = self._states.setdefault(state, (len(self._states), values))
            self._values = values
        return self._number

    def saved(self) -> Callable[[], None]:
        """A function that puts them back as they are now."""
        copies = [store.copy() for store in self._stores]

        def restore() -> None:
            for store, copy in zip(self._stores, copies, strict=True):
                store.update(copy)

        return restore

"""A column whose samples overlap, so that all of them would be many times the table's size."""

from collections.abc import Callable

from trainer_data.encoders.cells import Array


class OnDemand:
    def __init__(
        self, load: Callable[[Array], Array], places: Array, *, repeatable: bool = True
    ) -> None:
        """`load` is given some of `places`, which has one for each sample."""
        self._load, self._places, self.repeatable = load, places, repeatable
        self.shape = (len(places), *load(places[:1]).shape[1:])

    def __getitem__(self, samples: Array) -> Array:
        return self._load(self._places[samples])

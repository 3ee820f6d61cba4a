"""Names that must differ from each other."""

from collections import Counter
from collections.abc import Iterable


class Namespace:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._tries: Counter[str] = Counter()

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def claim(self, wanted: str) -> str:
        """That name, with a number after it if it is taken."""
        name = wanted
        while name in self._taken:
            self._tries[wanted] += 1
            name = f"{wanted}_{self._tries[wanted] + 1}"
        self._taken.add(name)
        return name

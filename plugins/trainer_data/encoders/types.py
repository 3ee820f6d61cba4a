"""Our column types: what each learns from the training rows, and the layers that it makes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from trainer.api import ColumnType, Count, Field, Node, lazy_module
from trainer_data.network.embeddings import BinNumbers, Calendar, EmbedBins, EmbedCategories

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from trainer_data.encoders import scales
else:
    scales = lazy_module("trainer_data.encoders.scales")

#: The ids before the first of a vocabulary: for a missing cell, and for an unknown one.
MISSING_ID, UNKNOWN_ID, FIRST_ID = range(3)


class _Binned(ColumnType):
    gives_way = True

    bins: int = Field(32, ge=1, le=1024, description="The most bins, each with as many rows.")
    width: Count = Field(4, description="The length of a number's vector.")

    def embed_numbers(self, node: Node, learnt: Sequence[Any]) -> list[Node]:
        bins = _computed_once(node.derive("bins", BinNumbers.name, [node], scales=learnt))
        keys = {"columns": len(learnt), "width": self.width}
        return [bins, node.derive("embedding", EmbedBins.name, [bins], **keys)]


class Number(_Binned):
    """An amount. Its place among the training rows' quantiles becomes a learnt vector.

    So do its value, scaled by the median and the quartiles, and whether it is missing.
    """

    name = "number"

    def fit(self, values: NDArray[Any]) -> Any:
        return scales.of_numbers(values, self.bins)

    def embed(self, node: Node, learnt: Sequence[Any]) -> Sequence[Node]:
        return self.embed_numbers(node, learnt)


class Date(_Binned):
    """A date or a time, as five numbers: trend, month, day of the month, weekday and hour."""

    name = "date"
    reads = "dates"

    def fit(self, values: NDArray[Any]) -> Any:
        return scales.of_dates(values, self.bins)

    def embed(self, node: Node, learnt: Sequence[Any]) -> Sequence[Node]:
        parts = node.derive("parts", Calendar.name, [node], origins=[d["origin"] for d in learnt])
        numbers = self.embed_numbers(parts, [part for date in learnt for part in date["parts"]])
        return [_computed_once(parts), *numbers]


class Category(ColumnType):
    """One of some values, each with a learnt vector. Rare and unseen values share one."""

    name = "category"
    reads = "text"
    gives_way = True

    min_count: Count = Field(2, description="A value in fewer training rows than this is rare.")
    width: Count = Field(8, description="The length of a value's vector.")

    def fit(self, values: NDArray[Any]) -> Any:
        counts = Counter(values.tolist())
        return sorted(word for word, count in counts.items() if word and count >= self.min_count)

    def vocabulary(self, learnt: Any) -> Sequence[str]:
        return list(learnt)

    def embed(self, node: Node, learnt: Sequence[Any]) -> Sequence[Node]:
        sizes = [FIRST_ID + len(words) for words in learnt]
        return [
            node.derive("embedding", EmbedCategories.name, [node], sizes=sizes, width=self.width)
        ]


def _computed_once(weightless: Node) -> Node:
    """Without its section's marks, so that the members of an ensemble share its output."""
    return weightless.replace(reparametrizations=())

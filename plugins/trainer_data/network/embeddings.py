"""The layers that our column types make. Each takes its columns along the last axis.

An embedding's weight has a first axis of length 1. It is then no matrix to `muon`, which leaves it
to AdamW, whichever types the table turns out to have.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from trainer.api import Count, Field, PureLayer, Specs, TensorSpec, WeightShapes, lazy_module

if TYPE_CHECKING:
    from torch import nn

    from trainer_data.network import embeddings_torch
else:
    embeddings_torch = lazy_module("trainer_data.network.embeddings_torch")

#: In the order in which `calendar` gives them.
DATE_PARTS = ("trend", "month", "day of the month", "day of the week", "hour")


class _ColumnLayer(PureLayer):
    gives_way = internal = True

    @property
    def takes_any_strides(self) -> bool:
        return True

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {}


class BinNumbers(_ColumnLayer):
    """For each number: how far it is through each bin, its scaled value, and if it is missing.

    All of these are 0 at the column's median.
    """

    name = "bin_numbers"

    scales: Any = Field(description="For each column: its bins' edges, its centre and its spread.")

    @property
    def bins(self) -> int:
        return max(1, *(len(scale["edges"]) - 1 for scale in self.scales))

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [inputs[0].with_axis(-1, len(self.scales) * (self.bins + 2))]

    def build(self, inputs: Specs) -> nn.Module:
        return embeddings_torch.BinNumbers(self.scales, self.bins)


class EmbedBins(_ColumnLayer):
    """A matrix of its own for each column of `bin_numbers`."""

    name = "embed_bins"

    columns: Count = Field(description="The number of columns.")
    width: Count = Field(description="The length of each column's vector.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [inputs[0].with_axis(-1, self.columns * self.width)]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {"weight": (1, self.columns, inputs[0].shape[-1] // self.columns, self.width)}

    def build(self, inputs: Specs) -> nn.Module:
        return embeddings_torch.EmbedBins(*self.weight_shapes(inputs)["weight"][1:])

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 2 * inputs[0].size * self.width


class EmbedCategories(_ColumnLayer):
    """A vector for each id of each column."""

    name = "embed_categories"

    sizes: tuple[Count, ...] = Field(description="The number of ids in each column.")
    width: Count = Field(description="The length of each vector.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [TensorSpec([*inputs[0].shape[:-1], len(self.sizes) * self.width])]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {"weight": (1, sum(self.sizes), self.width)}

    def build(self, inputs: Specs) -> nn.Module:
        return embeddings_torch.EmbedCategories(self.sizes, self.width)


class Calendar(_ColumnLayer):
    """From seconds since 1970 to the days since an origin, and the parts of the calendar."""

    name = "date_parts"

    origins: tuple[int, ...] = Field(description="Where each column's trend is 0, in seconds.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [TensorSpec([*inputs[0].shape[:-1], len(self.origins) * len(DATE_PARTS)])]

    def build(self, inputs: Specs) -> nn.Module:
        return embeddings_torch.Calendar(self.origins)


LAYERS = (BinNumbers, EmbedBins, EmbedCategories, Calendar)

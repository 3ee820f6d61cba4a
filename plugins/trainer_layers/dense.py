"""Layers that are one matrix."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    Affine,
    AlongAxes,
    ConfigError,
    Count,
    Field,
    Footprint,
    Mergeable,
    PureLayer,
    Specs,
    TensorSpec,
    WeightShapes,
    lazy_module,
)
from trainer_layers.bases import AnyStrides, MovesAxes, Weighted

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_layers import dense_torch
else:
    dense_torch = lazy_module("trainer_layers.dense_torch")

#: Past this, `float32` skips whole numbers.
_EXACT_IDS = 2**24


class FullyConnected(AnyStrides, Weighted, PureLayer):
    """A matrix and a bias along the width. Nothing is flattened."""

    name = "fully_connected"

    unit: Count = Field(description="The width of the output.")
    lora_rank: Count | None = Field(
        None, description="Fix the matrix and bias, and train an addition of this rank."
    )
    lora_alpha: Count | None = Field(None, description="Scales that addition by `alpha / rank`.")

    @property
    def lora_scale(self) -> float:
        return self.lora_alpha / self.lora_rank if self.lora_alpha and self.lora_rank else 1

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if self.lora_alpha and not self.lora_rank:
            raise ConfigError("lora_alpha needs a lora_rank.", "lora_alpha")
        return [inputs[0].with_axis(-1, self.unit)]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        width, rank = inputs[0].shape[-1], self.lora_rank
        lora = {"lora_a": (rank, width), "lora_b": (self.unit, rank)} if rank else {}
        return {**self.affine_shapes((self.unit, width)), **lora}

    def build(self, inputs: Specs) -> nn.Module:
        linear = dense_torch.linear(self, inputs[0].shape[-1], self.unit)
        if self.lora_rank:
            return dense_torch.LowRankLinear(linear, self.lora_rank, self.lora_scale)
        return linear

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        width = len(inputs[0].shape)
        if self.lora_rank:
            return [Mergeable(("lora_rank", "lora_alpha"), self._merged), AlongAxes((width,))]
        return [Affine(width, 0, "disable_bias"), AlongAxes((width,))]

    def _merged(self, weights: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        merged = dict(weights)
        product = merged.pop("lora_b") @ merged.pop("lora_a")
        return merged | {"weight": merged["weight"] + self.lora_scale * product}

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        low_rank = (self.lora_rank or 0) * (inputs[0].size + outputs[0].size)
        return 2 * (inputs[0].size * self.unit + low_rank)

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_outputs=False)


class Embedding(AnyStrides, Weighted, PureLayer):
    """Looks up a vector for each id: `1:1:T` gives `1:T:out_dim`. It has no bias."""

    name = "embedding"

    in_dim: Count = Field(description="The number of ids, which count from 0.")
    out_dim: Count = Field(description="The length of each vector.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        channels, height, steps = inputs[0].chw
        if (channels, height) != (1, 1):
            raise ConfigError(f"needs a row of ids, 1:1:T, not {inputs[0]}.")
        if self.in_dim > _EXACT_IDS and inputs[0].dtype == "float32":
            message = (
                f"ids past {_EXACT_IDS:,} are rounded as floats, and {{inputs}} gives floats. "
                "Read them from a section with type = input and dtype = int64."
            )
            raise ConfigError(message, "in_dim")
        return [TensorSpec([1, steps, self.out_dim])]

    def float_inputs(self, inputs: Specs) -> Iterable[int]:
        return []

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [MovesAxes({3: 2})]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {"weight": (self.in_dim, self.out_dim)}

    def build(self, inputs: Specs) -> nn.Module:
        return dense_torch.Embedding(self.in_dim, self.out_dim, self.weight_initializer)

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_outputs=False)


LAYERS = (FullyConnected, Embedding)

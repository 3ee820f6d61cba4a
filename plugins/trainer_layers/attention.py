"""Attention, and the positions that it cannot see by itself."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from trainer.api import (
    AlongAxes,
    ConfigError,
    Count,
    Field,
    Footprint,
    Penalty,
    PureLayer,
    Specs,
    TakesMask,
    TensorSpec,
    WeightShapes,
    lazy_module,
)
from trainer_layers.bases import (
    MASK_KEY,
    AnyStrides,
    Initializer,
    Maskable,
    NeedsFloats,
    Weighted,
    Weightless,
    expect_shape,
    sequence_shape,
)

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_layers import attention_torch, initializers_torch
else:
    initializers_torch = lazy_module("trainer_layers.initializers_torch")
    attention_torch = lazy_module("trainer_layers.attention_torch")


class PositionalEncoding(AnyStrides, NeedsFloats, Weightless, PureLayer):
    """Adds the sines and cosines of each step's position to `C:T:D`."""

    name = "positional_encoding"

    max_timestep: Count | None = Field(None, description="Refuse a sequence that is longer.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if self.max_timestep and inputs[0].chw[1] > self.max_timestep:
            raise ConfigError("{inputs} has more steps than max_timestep.", "max_timestep")
        return [TensorSpec(inputs[0].chw, memory_order=inputs[0].memory_order)]

    def build(self, inputs: Specs) -> nn.Module:
        return attention_torch.PositionalEncoding(*inputs[0].chw[1:])

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes((3,))]  # It mixes nothing, but is built for one width.

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False)


class Attention(AnyStrides, Maskable, NeedsFloats, PureLayer):
    """Dot-product attention without weights. It reads `query, value` and an optional `key`."""

    name = "attention"
    input_count = (2, 4)

    scaled_dot_product: bool = Field(False, description="Divide scores by the root of the width.")
    causal_mask: bool = Field(False, description="Hide the keys that come after the query.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        self.check_mask(inputs, of=1)
        inputs = self.without_mask(inputs)
        (queries, width), (keys, value_width) = map(sequence_shape, inputs[:2])
        expect_shape(inputs[-1], (1, keys, width), "a key" if len(inputs) == 3 else "a value")
        return [TensorSpec([1, queries, value_width])]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {}

    def build(self, inputs: Specs) -> nn.Module:
        if self.reads_mask:
            return attention_torch.MaskedAttention(self.scaled_dot_product, self.causal_mask)
        return super().build(inputs)

    def forward(self, query: Tensor, value: Tensor, key: Tensor | None = None) -> Tensor:
        key = value if key is None else key
        return attention_torch.attend(query, key, value, self.scaled_dot_product, self.causal_mask)

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [TakesMask(MASK_KEY, input=1)]

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 2 * inputs[1].shape[1] * (inputs[0].size + outputs[0].size)

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps=inputs[0].shape[1] * inputs[1].shape[1])


class MultiHeadAttention(AnyStrides, Maskable, Weighted):
    """It reads `query, key, value` and an optional additive mask of `heads:Tq:Tk`."""

    name = "multi_head_attention"
    input_count = (3, 5)
    pure_in_inference = True
    gives_way = ("causal", "rotary", MASK_KEY)

    num_heads: Count = Field(1, description="The number of heads.")
    projected_key_dim: Count | None = Field(
        None, description="Per head. By default, the query's width over the heads."
    )
    projected_value_dim: Count | None = Field(None, description="Per head. By default, the key's.")
    output_shape: Count | None = Field(None, description="A width. By default, the query's.")
    causal: bool = Field(False, description="Hide the keys that come after the query.")
    rotary: bool = Field(
        False,
        description="Rotary positions: turn each head's queries and keys by their step. "
        "Value `i` of a head pairs with `i + width / 2`, and the base is 10,000.",
    )
    dropout_rate: float = Field(0, ge=0, lt=1, description="For the attention weights.")
    return_attention_weight: Literal["none", "before", "after"] = Field(
        "none", description="Give the weights, before or after the dropout, as output 1."
    )
    average_attention_weight: bool = Field(True, description="Output 1 is the mean of the heads.")
    bias_initializer: Initializer = Field(
        "zeros", description="How biases start. Unless it is set, they start as the weights do."
    )

    @property
    def deterministic(self) -> bool:
        return self.dropout_rate == 0

    @property
    def per_sample(self) -> bool:
        return True

    def projections(self, inputs: Specs) -> dict[str, tuple[int, int]]:
        """The matrices, as `[out, in]`."""
        query, key, value = (sequence_shape(spec)[1] for spec in inputs[:3])
        if self.projected_key_dim is None and query % self.num_heads:
            message = f"the query's width of {query} does not divide by {self.num_heads} heads."
            raise ConfigError(message, "num_heads")
        keys = self.num_heads * self.projected_key_dim if self.projected_key_dim else query
        values = self.num_heads * self.projected_value_dim if self.projected_value_dim else keys
        if self.rotary and keys // self.num_heads % 2:
            message = f"rotary needs heads of an even width, not {keys // self.num_heads}."
            raise ConfigError(message, "rotary")
        return {
            "query": (keys, query),
            "key": (keys, key),
            "value": (values, value),
            "output": (self.output_shape or query, values),
        }

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        width = self.projections(inputs)["output"][0]
        queries, keys = inputs[0].shape[1], inputs[1].shape[1]
        expect_shape(inputs[2], (1, keys, inputs[2].shape[2]), "a value")
        self.check_mask(inputs, of=1)
        for mask in self.without_mask(inputs)[3:]:
            expect_shape(
                mask, (1 if mask.shape[0] == 1 else self.num_heads, queries, keys), "a mask"
            )
        output = TensorSpec([1, queries, width])
        weights = TensorSpec(
            [1 if self.average_attention_weight else self.num_heads, queries, keys]
        )
        return [output] if self.return_attention_weight == "none" else [output, weights]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {
            name: shape
            for role, matrix in self.projections(inputs).items()
            for name, shape in self.affine_shapes(matrix, f"{role}.").items()
        }

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [TakesMask(MASK_KEY, input=1)]

    def penalty(self, weight: str) -> Penalty:
        """NNTrainer treats these biases as weights."""
        return super().penalty(weight if "bias_decay" in self.model_fields_set else "weight")

    def build(self, inputs: Specs) -> nn.Module:
        module = attention_torch.MultiHeadAttention(self, inputs)
        is_set = "bias_initializer" in self.model_fields_set
        update = {} if is_set else {"bias_initializer": self.weight_initializer}
        return initializers_torch.initialize_matrices(module, self.model_copy(update=update))

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        queries, keys = inputs[0].shape[1], inputs[1].shape[1]
        query, key, value, output = self.projections(inputs).values()
        per_query = query[0] * query[1] + output[0] * output[1] + keys * (key[0] + value[0])
        return 2 * (queries * per_query + keys * (key[0] * key[1] + value[0] * value[1]))

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        queries, keys = inputs[0].shape[1], inputs[1].shape[1]
        _, key, value, _ = self.projections(inputs).values()
        projected = (queries + keys) * (key[0] + value[0])
        fused = (
            self.return_attention_weight == "none"
            and not self.dropout_rate
            and len(self.without_mask(inputs)) < 4
        )
        scores = 0 if fused else 3 * self.num_heads * queries * keys
        return Footprint(keeps_outputs=False, keeps=projected + scores, scratch=projected)


class MolAttention(Weighted, PureLayer):
    """Attention by a moving mixture of logistic distributions.

    It reads `query, value, state` and an optional length, and gives the context and a new state.
    """

    name = "mol_attention"
    input_count = (3, 4)

    unit: Count = Field(description="The width of the hidden layer.")
    mol_k: Count = Field(description="The number of distributions, and the width of the state.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        query, value, state, *length = inputs
        expect_shape(query, (1, 1, query.shape[-1]), "a query")
        expect_shape(state, (1, 1, self.mol_k), "a state")
        for spec in length:
            expect_shape(spec, (1, 1, 1), "a length")
        return [TensorSpec([1, 1, sequence_shape(value)[1]]), state]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        hidden = self.affine_shapes((self.unit, inputs[0].size), "hidden.")
        return {**hidden, "mixture.weight": (3 * self.mol_k, self.unit)}

    def build(self, inputs: Specs) -> nn.Module:
        module = attention_torch.MolAttention(inputs, self.unit, self.mol_k, not self.disable_bias)
        return initializers_torch.initialize_matrices(module, self)

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 2 * (self.unit * (inputs[0].size + 3 * self.mol_k) + inputs[1].size)

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps=self.unit + 6 * self.mol_k * inputs[1].shape[1])


LAYERS = (PositionalEncoding, Attention, MultiHeadAttention, MolAttention)

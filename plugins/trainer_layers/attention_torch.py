from typing import Literal, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.api import Specs
from trainer_layers.padding.masks_torch import first_steps

#: The score of a hidden key. Unlike minus infinity, it leaves no row of weights as NaN.
_HIDDEN = -1e30


class Heads(Protocol):
    num_heads: int
    disable_bias: bool
    reads_mask: bool
    causal: bool
    rotary: bool
    dropout_rate: float
    return_attention_weight: Literal["none", "before", "after"]
    average_attention_weight: bool

    def projections(self, inputs: Specs) -> dict[str, tuple[int, int]]: ...


class PositionalEncoding(nn.Module):
    codes: Tensor

    def __init__(self, steps: int, width: int) -> None:
        super().__init__()
        columns = torch.arange(width, dtype=torch.float64)
        angles = torch.arange(steps)[:, None] / 10000 ** ((columns - columns % 2) / width)
        codes = torch.where(columns % 2 == 0, angles.sin(), angles.cos())
        self.register_buffer("codes", codes.float(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x + first_steps(self.codes, -2, x.shape[-2])


class Rotation(nn.Module):
    cosines: Tensor
    sines: Tensor

    def __init__(self, steps: int, width: int) -> None:
        super().__init__()
        columns = torch.arange(0, width, 2, dtype=torch.float64)
        angles = torch.arange(steps)[:, None] / 10000 ** (columns / width)
        self.register_buffer("cosines", angles.cos().float(), persistent=False)
        self.register_buffer("sines", angles.sin().float(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        cos, sin = self.cosines[: x.shape[-2]], self.sines[: x.shape[-2]]
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def attend(query: Tensor, key: Tensor, value: Tensor, scaled: bool, causal: bool) -> Tensor:
    return functional.scaled_dot_product_attention(
        query, key, value, is_causal=causal, scale=None if scaled else 1.0
    )


def _hide_later(query: Tensor, key: Tensor) -> Tensor:
    """What to add to the scores, so that no query sees a key after it."""
    return query.new_full((query.shape[-2], key.shape[-2]), _HIDDEN, dtype=torch.float32).triu(1)


def _hide_padding(real: Tensor) -> Tensor:
    """An empty sample hides nothing: half precision would make NaN of a row without keys."""
    return (1 - real.transpose(-2, -1)) * _has_steps(real) * _HIDDEN


def _has_steps(real: Tensor) -> Tensor:
    """A query with no key to attend to gathers zeros."""
    return real[:, :, :1]


class MaskedAttention(nn.Module):
    def __init__(self, scaled: bool, causal: bool) -> None:
        super().__init__()
        self.scale, self.causal = None if scaled else 1.0, causal

    def forward(self, query: Tensor, value: Tensor, *others: Tensor) -> Tensor:
        key = first_steps(others[0], -2, value.shape[-2]) if len(others) > 1 else value
        real = others[-1]
        hidden = (
            _hide_padding(real) + _hide_later(query, key) if self.causal else _hide_padding(real)
        )
        y = functional.scaled_dot_product_attention(query, key, value, hidden, scale=self.scale)
        return y * _has_steps(real)


class MultiHeadAttention(nn.Module):
    # The defaults are for modules that were pickled without these.
    causal = rotary = reads_mask = False

    def __init__(self, layer: Heads, inputs: Specs) -> None:
        super().__init__()
        self.layer, self.causal, self.rotary = layer, layer.causal, layer.rotary
        self.reads_mask = layer.reads_mask
        projections = layer.projections(inputs)
        self.query, self.key, self.value, self.output = (
            nn.Linear(width, rows, bias=not layer.disable_bias)
            for rows, width in projections.values()
        )
        head_width = projections["key"][0] // layer.num_heads
        self.scale = head_width**-0.5
        if self.rotary:
            self.rotate = Rotation(max(spec.shape[1] for spec in inputs[:2]), head_width)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, *masks: Tensor
    ) -> Tensor | tuple[Tensor, Tensor]:
        layer = self.layer
        value = first_steps(value, -2, key.shape[-2])
        query, key, value = map(self._split, (self.query(query), self.key(key), self.value(value)))
        if self.rotary:
            query, key = self.rotate(query), self.rotate(key)
        mask = None
        if added := masks[:-1] if self.reads_mask else masks:
            mask = first_steps(first_steps(added[0], -2, query.shape[-2]), -1, key.shape[-2])
        if self.reads_mask:
            value, padding = value * _has_steps(masks[-1]), _hide_padding(masks[-1])
            mask = padding if mask is None else mask + padding
        is_fused = layer.return_attention_weight == "none"
        if self.causal and not (is_fused and mask is None):
            later = _hide_later(query, key)
            mask = later if mask is None else mask + later
        rate = layer.dropout_rate if self.training else 0.0
        if is_fused:
            is_causal = self.causal and mask is None
            return self._join(
                functional.scaled_dot_product_attention(query, key, value, mask, rate, is_causal)
            )
        scores = query @ key.transpose(-2, -1) * self.scale
        before = (scores if mask is None else scores + mask).softmax(-1)
        after = functional.dropout(before, rate) if rate else before
        weights = before if layer.return_attention_weight == "before" else after
        weights = weights.mean(1, keepdim=True) if layer.average_attention_weight else weights
        return self._join(after @ value), weights

    def _split(self, x: Tensor) -> Tensor:
        heads: Tensor = x.squeeze(1).unflatten(-1, (self.layer.num_heads, -1))
        return heads.transpose(1, 2)

    def _join(self, heads: Tensor) -> Tensor:
        output: Tensor = self.output(heads.transpose(1, 2).flatten(2).unsqueeze(1))
        return output


class MolAttention(nn.Module):
    positions: Tensor

    def __init__(self, inputs: Specs, unit: int, components: int, bias: bool) -> None:
        super().__init__()
        self.hidden = nn.Linear(inputs[0].size, unit, bias=bias)
        self.mixture = nn.Linear(unit, 3 * components, bias=False)
        positions = torch.arange(1.0, inputs[1].shape[1] + 1)[:, None]
        self.register_buffer("positions", positions, persistent=False)

    def forward(
        self, query: Tensor, value: Tensor, state: Tensor, length: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        advance, spread, shares = self.mixture(self.hidden(query).tanh()).chunk(3, -1)
        centres, spread = state + advance.exp(), spread.exp() + 1e-8
        offsets = self.positions - centres
        masses = ((offsets + 0.5) / spread).sigmoid() - ((offsets - 0.5) / spread).sigmoid()
        scores = (masses * shares.softmax(-1)).sum(-1, keepdim=True)
        if length is not None:
            scores = scores * (self.positions <= length)
        return scores.transpose(-2, -1) @ value, centres

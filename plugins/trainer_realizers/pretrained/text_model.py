"""The module that turns a text's tokens into features, or into scores for each next token."""

import json
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.api import ConfigError, DataError, TensorSpec
from trainer_realizers.pretrained import hub
from trainer_realizers.pretrained.families import NEXT_TOKEN, Features
from trainer_realizers.pretrained.hub_module import HubModule

#: Texts run together while the shortest has this share of the longest's tokens, less a few.
_ALIKE, _FEW_TOKENS = 0.7, 8


class TextModel(HubModule):
    def __init__(self, architecture: str, features: Features, unit_length: bool) -> None:
        super().__init__()
        settings = json.loads(architecture) | {"use_cache": False}
        self.features, self.unit_length = features, unit_length
        network = hub.untrained_network(settings, {}, predicts_tokens=features == NEXT_TOKEN)
        if network.main_input_name != "input_ids" or settings.get("is_encoder_decoder"):
            kind = settings["model_type"]
            raise ConfigError(f"a {kind} model is neither a text encoder nor a decoder.", "model")
        if features == "pooler" and getattr(network, "pooler", None) is None:
            raise ConfigError("it has no pooler. Set features = mean or first_token.", "features")
        if features == NEXT_TOKEN:
            _store_tied_weight_once(network)
        self.vocabulary_size = network.get_input_embeddings().num_embeddings
        self.most_tokens = min(_positions(network), default=None)
        self.adopt(network, pools=features == "pooler")

    @property
    def build_options(self) -> dict[str, Any]:
        return {"predicts_tokens": self.features == NEXT_TOKEN}

    def check_input(self, sample: TensorSpec) -> None:
        if self.most_tokens and sample.size > self.most_tokens:
            message = f"the model takes up to {self.most_tokens:,} tokens, not {sample.size:,}."
            raise ConfigError(f"{message} Lower the length of its input.")

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        """Both are `1:T:1`."""
        ids = tokens[:, 0, :, 0].long()
        real = torch.ones_like(ids) if mask is None else mask[:, 0, :, 0].long()
        has_values = not (torch.compiler.is_compiling() or ids.is_meta)
        if has_values and not 0 <= ids.min() <= ids.max() < self.vocabulary_size:
            raise DataError(
                f"the model knows {self.vocabulary_size:,} tokens, and is given ids from "
                f"{ids.min()} to {ids.max()}. Is the tokenizer its own?"
            )
        if self.features == NEXT_TOKEN:  # The padding comes last, so no real token sees it.
            logits: Tensor = self.model(input_ids=ids).logits
            return logits[:, None]
        real = torch.cat([torch.ones_like(real[:, :1]), real[:, 1:]], 1)  # Even of an empty text.
        vectors = self._by_length(ids, real) if has_values else self._pooled(ids, real)
        return (functional.normalize(vectors, dim=1) if self.unit_length else vectors)[
            :, None, None
        ]

    def _by_length(self, ids: Tensor, real: Tensor) -> Tensor:
        """One long text would otherwise make the whole batch as costly."""
        lengths, order = real.sum(1).sort(descending=True, stable=True)
        parts = [
            self._pooled(ids[order[group], :longest], real[order[group], :longest])
            for group, longest in _groups(lengths.tolist())
        ]
        return torch.cat(parts)[order.argsort()]

    def _pooled(self, ids: Tensor, real: Tensor) -> Tensor:
        output = self.model(input_ids=ids, attention_mask=real)
        states: Tensor = output["last_hidden_state"]
        if self.features == "mean":
            return (states * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        return output["pooler_output"] if self.features == "pooler" else states[:, 0]


class _TiedHead(nn.Module):
    """Scores tokens with their input vectors, as they are at the time, `lora` included."""

    embedding: nn.Embedding

    def __init__(self, embedding: nn.Embedding, head: nn.Linear) -> None:
        super().__init__()
        vars(self)["embedding"] = embedding  # As a submodule it would be stored twice.
        self.bias = head.bias

    @property
    def weight(self) -> Tensor:
        return self.embedding.weight

    def forward(self, states: Tensor) -> Tensor:
        return functional.linear(states, self.weight, self.bias)


def _store_tied_weight_once(network: Any) -> None:
    if getattr(network.config, "tie_word_embeddings", False):
        head = _TiedHead(network.get_input_embeddings(), network.get_output_embeddings())
        network.set_output_embeddings(head)


def _positions(network: nn.Module) -> Iterator[int]:
    """The tokens that each learnt table of positions has room for."""
    for name, table in network.named_modules():
        if isinstance(table, nn.Embedding) and name.endswith(("position_embeddings", "wpe")):
            yield table.num_embeddings - (0 if table.padding_idx is None else table.padding_idx + 1)


def _groups(lengths: list[int]) -> Iterator[tuple[slice, int]]:
    """Of falling lengths."""
    start = 0
    for place, length in enumerate(lengths):
        if length < _ALIKE * lengths[start] - _FEW_TOKENS:
            yield slice(start, place), lengths[start]
            start = place
    yield slice(start, None), lengths[start]

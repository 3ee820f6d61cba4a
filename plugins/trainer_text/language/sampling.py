"""Draws a language model's next tokens, one after another."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers.decoders import DecodeStream

from trainer.api import ConfigError, Model
from trainer_text import tokenizing
from trainer_text.language.ports import STORED, tokens_of

#: Of a prompt, no more characters than this can matter for each token that the model reads.
_LONGEST_TOKEN = 200


class Sampler:
    def __init__(self, model: Model, temperature: float, top_p: float) -> None:
        self._tokens, self._temperature, self._top_p = (
            tokens_of(model.blueprint),
            temperature,
            top_p,
        )
        fitted = model.data.preprocessing().fitted or {}
        if not (self._tokens.stored or fitted.get(STORED)):
            raise ConfigError("the model has no tokenizer yet. Train it on a corpus.")
        self._tokenizer = tokenizing.opened(self._tokens.tokenizer(fitted.get(STORED)))
        # Otherwise `lora` would be added to each matrix anew for each token.
        self._model = model.for_export() if model.layers.on_cpu else model
        added = self._tokenizer.get_added_tokens_decoder()
        marks = [number for number, token in added.items() if token.special]
        units = min(model.blueprint.outputs[0].spec.shape[-1], self._tokenizer.get_vocab_size())
        self._choices = np.setdiff1d(np.arange(units), marks)

    def continuing(self, prompt: str, count: int, seed: int | None) -> Iterator[str]:
        """The text of that many further tokens, as it comes."""
        end = prompt[-_LONGEST_TOKEN * self._tokens.length :].encode(errors="replace").decode()
        known = self._tokenizer.encode(end or "\n", add_special_tokens=False).ids
        ids = [number for number in known if number != self._tokens.pad_id] or [self._choices[0]]
        random, stream = np.random.default_rng(seed), DecodeStream(ids[-4:])
        for _ in range(count):
            ids.append(self._draw(_predict(self._model, ids)[-1][self._choices], random))
            yield stream.step(self._tokenizer, ids[-1]) or ""

    def _draw(self, probabilities: NDArray[Any], random: np.random.Generator) -> int:
        order = np.argsort(-probabilities, kind="stable")
        if not self._temperature:
            return int(self._choices[order[0]])
        ranked = probabilities[order].astype(float)
        shares = (ranked / ranked[0]) ** (1 / self._temperature)
        shares = shares[: np.searchsorted(shares.cumsum(), self._top_p * shares.sum()) + 1]
        return int(self._choices[order[random.choice(len(shares), p=shares / shares.sum())]])


def looks_ahead(model: Model) -> bool:
    """Whether a later token changes what is predicted for an earlier one."""
    pad_id = tokens_of(model.blueprint).pad_id
    first, second, third = [number for number in range(10, 14) if number != pad_id][:3]
    one, other = (_predict(model, [first, second, last])[:2] for last in (first, third))
    return not np.allclose(one, other, rtol=1e-5, atol=0)


def _predict(model: Model, ids: Sequence[int]) -> NDArray[Any]:
    """For each of the last ids that fit into the model, the probabilities of the next."""
    tokens = tokens_of(model.blueprint)
    ids = ids[-tokens.length :]
    row = np.full((1, tokens.length), tokens.pad_id)
    row[0, : len(ids)] = ids
    return np.asarray(model.predict(row)[0, : len(ids)])

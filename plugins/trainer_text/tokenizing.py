"""Trains tokenizers, and turns texts into rows of ids. A tokenizer is kept as its JSON."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from trainer.api import warn

#: The padding of the tokenizers that are trained here, whose id is 0, and of any that has none.
PAD = "<|pad|>"
_TEXTS_AT_A_TIME = 256


def train_on_words(texts: Iterable[str], size: int) -> str:
    """For a bag of words: letter case and spacing make no difference."""
    tokenizer = Tokenizer(models.BPE())
    # Marks stay: in most scripts that have them, they tell words apart.
    plain = normalizers.BertNormalizer(strip_accents=False)
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), plain])
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=True, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Whitespace(), as_bytes])
    return _trained(tokenizer, texts, size, least_count=1)


def train_on_bytes(texts: Iterable[str], size: int, *, lowercase: bool) -> str:
    """For a sequence: its ids give the text back."""
    tokenizer = Tokenizer(models.BPE())
    if lowercase:
        tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return _trained(tokenizer, texts, size, least_count=2)


def opened(stored: str) -> Any:
    """It neither cuts nor pads."""
    tokenizer = Tokenizer.from_str(stored)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def of_length(stored: str, length: int, pad_id: int) -> Any:
    """It gives just what a model takes."""
    tokenizer = opened(stored)
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(pad_id=pad_id, pad_token=tokenizer.id_to_token(pad_id), length=length)
    return tokenizer


def encodings(tokenizer: Any, texts: Sequence[str], *, framed: bool = True) -> Iterator[Any]:
    """`framed` by the tokenizer's own marks for the start and the end, if it has any."""
    for start in range(0, len(texts), _TEXTS_AT_A_TIME):
        some = list(texts[start : start + _TEXTS_AT_A_TIME])
        yield from tokenizer.encode_batch_fast(some, add_special_tokens=framed)


def as_rows(stored: str, texts: Sequence[str], length: int, pad_id: int) -> NDArray[Any]:
    rows, whole, cutting = np.full((len(texts), length), pad_id, np.int64), opened(stored), None
    too_long = []
    for row, text, encoding in zip(rows, texts, encodings(whole, texts), strict=True):
        if len(encoding) > length:  # The tokenizer knows which marks stay at the end.
            too_long.append(len(encoding))
            cutting = cutting or of_length(stored, length, pad_id)
            encoding = cutting.encode(text)
        row[: len(encoding)] = encoding.ids
    if too_long:
        warn(
            f"{len(too_long):,} of {len(texts):,} texts are cut to length = {length:,} tokens. "
            f"The longest has {max(too_long):,}."
        )
    return rows


def _trained(tokenizer: Any, texts: Iterable[str], size: int, least_count: int) -> str:
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=least_count,
        special_tokens=[PAD],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=32,  # Or a long run of letters would take time that grows as its square.
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return str(tokenizer.to_str())

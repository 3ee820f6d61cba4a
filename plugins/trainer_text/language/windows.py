"""Cuts a text into the samples of a language model."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.api import ConfigError, DataError, DataRequest, Samples, listing
from trainer_text import tokenizing
from trainer_text.language.ports import STORED, tokens_of

#: The text and its ids are held in memory, in about six times this.
MOST_BYTES = 500 * 10**6
_CHARACTERS_IN_A_PIECE = 10_000
#: A cut before a word's space changes no token.
_BETWEEN_WORDS = re.compile(r"(?<=\S)\s")


def read_text(path: Path, encoding: str, suffixes: Sequence[str]) -> str:
    files = [path]
    if path.is_dir():
        found = (file for file in path.rglob("*") if not _is_hidden(file.relative_to(path)))
        files = [file for file in found if file.suffix.lower() in suffixes and file.is_file()]
        files.sort(key=lambda file: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(file)))
    if not files:
        raise DataError(f"{path} holds no text files. Those are: {listing(suffixes)}.")
    if sum(file.stat().st_size for file in files) > MOST_BYTES:
        raise DataError(f"{path} is past the limit of {MOST_BYTES // 10**6} MB for a corpus.")
    return "\n".join(_read(file, encoding) for file in files)


def samples(text: str, validation_split: float, request: DataRequest) -> Samples:
    tokens, units = tokens_of(request.blueprint), request.outputs[0].spec.shape[-1]
    cut = _boundary(text, round(len(text) * (1 - validation_split)))
    parts = [list(_pieces(part)) for part in (text[:cut], text[cut:]) if part]
    if not parts:
        raise DataError("the corpus is empty.")
    fitted = request.fitted or {STORED: tokens.fit(np.array(parts[0], object))}
    tokenizer = tokenizing.opened(tokens.tokenizer(fitted[STORED]))
    ids = [_ids(tokenizer, pieces) for pieces in parts]
    if min(map(len, ids)) < 2 or (validation_split and len(ids) < 2):
        purpose = " to hold some back" if validation_split else ""
        raise DataError(f"the corpus has only {sum(map(len, ids)):,} tokens, too few{purpose}.")
    if (highest := max(part.max() for part in ids)) >= units:
        raise DataError(f"the tokenizer gives the id {highest}, and the output has {units} units.")
    inputs = [_windows(part[:-1], tokens.length, tokens.pad_id) for part in ids]
    labels = [_windows(part[1:], tokens.length, 0) for part in ids]
    train, valid = np.split(np.arange(sum(map(len, inputs))), [len(inputs[0])])
    split = (train, valid) if len(valid) else None
    return Samples(np.concatenate(inputs), np.concatenate(labels), fitted=fitted, split=split)


def _is_hidden(file: Path) -> bool:
    return any(part.startswith(".") for part in file.parts)


def _read(file: Path, encoding: str) -> str:
    try:
        return file.read_text(encoding).removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    except UnicodeError:
        raise DataError(f"{file} is not {encoding} text. The key encoding names another.") from None
    except LookupError:
        raise ConfigError(f"{encoding} is not a known text encoding.", "encoding") from None


def _boundary(text: str, near: int) -> int:
    """The end of the word there, unless that is far off."""
    found = _BETWEEN_WORDS.search(text, near, near + 1000)
    return found.start() if found else min(near, len(text))


def _pieces(text: str) -> Iterator[str]:
    """A tokenizer takes memory for each token of the text that it is given."""
    start = 0
    while start < len(text):
        end = _boundary(text, start + _CHARACTERS_IN_A_PIECE)
        yield text[start:end]
        start = end


def _ids(tokenizer: Any, pieces: Sequence[str]) -> NDArray[Any]:
    encodings = tokenizing.encodings(tokenizer, pieces, framed=False)
    return np.concatenate([np.array(encoding.ids, np.int32) for encoding in encodings])


def _windows(ids: NDArray[Any], length: int, padding: int) -> NDArray[Any]:
    return np.pad(ids, (0, -len(ids) % length), constant_values=padding).reshape(-1, length)

"""What a bag of words learns from its training texts: a tokenizer, and how rare each token is."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trainer_text import tokenizing

_LENGTHS = (32, 2048)
#: A token also counts as its longest pieces, so that `computer` tells of `computers`.
_PIECES, _SHORTEST_PIECE = 3, 4


def learn(texts: Sequence[str], vocabulary_size: int, length: int | None) -> dict[str, Any]:
    stored = tokenizing.train_on_words(texts, vocabulary_size)
    pieces = np.array(list(_pieces(json.loads(stored)["model"])))
    documents, longest = np.zeros(len(pieces)), 0
    for encoding in tokenizing.encodings(tokenizing.opened(stored), texts):
        ids = np.array(encoding.ids, np.int64)
        documents[np.append(ids, pieces[ids])] += 1  # An id that recurs is raised once.
        longest = max(longest, len(ids))
    rarity = np.log((1 + len(texts)) / (1 + documents)) + 1
    rarity[0] = 0  # The padding.
    return {
        "tokenizer": stored,
        "length": length or int(np.clip(2 * longest, *_LENGTHS)),
        "rarity": rarity.round(3).tolist(),
        "pieces": pieces.tolist(),
    }


def _pieces(model: Any) -> Iterator[list[int]]:
    """In the order of the ids: the tokens that each was merged from, and then zeros."""
    ids, halves = model["vocab"], {left + right: (left, right) for left, right in model["merges"]}

    def within(token: str) -> Iterator[str]:
        for half in halves.get(token, ()):
            if len(half) >= _SHORTEST_PIECE:
                yield half
                yield from within(half)

    for token in sorted(ids, key=ids.get):
        longest = sorted(within(token), key=len, reverse=True)[:_PIECES]
        yield [ids[piece] for piece in longest] + [0] * (_PIECES - len(longest))

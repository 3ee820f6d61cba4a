"""Logistic regression on TF-IDF, and on an encoder's vectors as transformers computes them."""

from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

_MOST_TOKENS, _BATCH_SIZE = 256, 16


def tf_idf(train: pd.DataFrame, test: pd.DataFrame) -> float:
    words = TfidfVectorizer(sublinear_tf=True).fit(train.text)
    return _accuracy(words.transform(train.text), train, words.transform(test.text), test)


def encoder_vectors(name: str, train: pd.DataFrame, test: pd.DataFrame) -> float:
    return _accuracy(mean_vectors(name, train.text), train, mean_vectors(name, test.text), test)


@torch.no_grad()
def mean_vectors(name: str, texts: pd.Series) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model, parts = transformers.AutoModel.from_pretrained(name), []
    order = np.argsort(texts.str.len().to_numpy())
    for rows in np.split(order, range(_BATCH_SIZE, len(order), _BATCH_SIZE)):
        some = texts.iloc[rows].tolist()
        batch = tokenizer(
            some, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
        )
        sums = (model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(1)
        parts.append(torch.nn.functional.normalize(sums))
    return torch.cat(parts).numpy()[order.argsort()]


def _accuracy(x: Any, train: pd.DataFrame, test_x: Any, test: pd.DataFrame) -> float:
    """The strength of the penalty is chosen by cross-validation."""
    search = GridSearchCV(LogisticRegression(max_iter=500), {"C": [1, 10, 100]}, cv=3)
    return float(search.fit(x, train.label).score(test_x, test.label))

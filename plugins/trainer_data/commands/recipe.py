"""The settings and the layers that `init` writes for a table, sized to it.

The figures were tuned on the tables of `benchmarks/tables`. Measure there after changing one.
"""

import math
from collections.abc import Iterator
from typing import Any

from trainer_data.commands.parts import Part, heads, loss_key
from trainer_data.commands.survey.results import Survey
from trainer_data.encoders.types import Category, Date
from trainer_data.network.embeddings import DATE_PARTS

_RATE = 0.007
#: By the number of rows that a table stays under.
_BATCH_SIZES = {8000: 128, 20_000: 256, 200_000: 512, math.inf: 1024}
#: The epochs and the weight decay suit a table of about so many updates an epoch, and follow that.
_USUAL_UPDATES = 32
_MOST_MEMBERS = 6
#: What the members may cost together, in vectors that a row is embedded to.
_MEMBERS_BUDGET = 800
#: The layers after the embeddings cost as much as so many vectors, and so many categories as one.
_COST_OF_LAYERS, _CATEGORIES_AS_A_VECTOR = 70, 250


def settings(survey: Survey) -> Iterator[Part]:
    """The table's own keys, and the user's, are added to `train_set`."""
    split = validation_split(survey.samples)
    batch_size = next(size for rows, size in _BATCH_SIZES.items() if survey.samples < rows)
    updates = math.ceil(survey.samples * (1 - split) / batch_size)
    epochs = round(min(max(40 * (_USUAL_UPDATES / updates) ** 0.5, 6), 200))
    yield Part("model", {"epochs": epochs, "batch_size": batch_size, **loss_key(survey.targets)})
    decay = _rounded((0.35 if _has_classes(survey) else 0.15) * min(_USUAL_UPDATES / updates, 1.5))
    yield Part("optimizer", {"type": "muon", "learning_rate": _RATE, "weight_decay": decay})
    has_amounts = not all(target.class_counts for target in survey.targets)
    scaling = {"standardize": True} if has_amounts else {}
    yield Part("train_set", {"validation_split": split, **scaling})
    average = {"decay": 0.98 if updates < 50 else 0.995}
    yield Part("callbacks.ema", average, "Validation and the result use averaged weights.")
    yield Part("callbacks.early_stopping", {"patience": max(epochs // 4, 3)})
    yield Part("callbacks.keep_best", {}, "The result is the epoch with the best validation loss.")


def layers(survey: Survey) -> Iterator[Part]:
    members = _members(survey)
    ensemble = {"ensemble": members} if members > 1 else {}
    keys: dict[str, Any] = {"unit": 128 if survey.samples < 50_000 else 256, "activation": "relu"}
    if _has_classes(survey):
        keys["dropout"] = 0.3 if survey.samples < 50_000 else 0.1
    comment = "Each column is embedded as its type says."
    comment += " The members of the ensemble are averaged." if ensemble else ""
    yield Part("features", {"type": "columns", **keys, **ensemble}, comment)
    yield Part("hidden", {"type": "fully_connected", **keys, **ensemble})
    for part in heads(survey.targets, "hidden"):
        yield part._replace(values={**part.values, **ensemble}) if "unit" in part.values else part


def validation_split(samples: int) -> float:
    """12%, but more towards 100 rows, and less beyond 50,000."""
    return _rounded(min(max(100 / samples, 0.12), 0.2, 50_000 / samples))


def _has_classes(survey: Survey) -> bool:
    return any(target.class_counts for target in survey.targets)


def _members(survey: Survey) -> int:
    """Fewer where each is slow, and where many rows leave them less to differ in."""
    vectors = sum(len(DATE_PARTS) if column.type == Date.name else 1 for column in survey.columns)
    categories = sum(column.distinct for column in survey.columns if column.type == Category.name)
    cost = _COST_OF_LAYERS + vectors + categories / _CATEGORIES_AS_A_VECTOR
    members = min(_MEMBERS_BUDGET / cost, _MOST_MEMBERS) * min(10_000 / survey.samples, 1) ** 0.5
    return max(round(members), 1)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")

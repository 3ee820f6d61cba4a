"""The settings and the layers that `init` writes for plain windows of a table's rows."""

import math
from collections.abc import Iterator

from trainer_data.commands.parts import Part, heads, loss_key
from trainer_data.commands.survey.results import COMMON_KEYS, Survey

#: About how many updates a small model needs.
_UPDATES = 3000


def settings(survey: Survey) -> Iterator[Part]:
    batch_size = 32 if survey.samples < 20_000 else 128
    epochs = min(max(math.ceil(_UPDATES * batch_size / survey.samples), 15), 100)
    yield Part("model", {"epochs": epochs, "batch_size": batch_size, **loss_key(survey.targets)})
    yield Part("optimizer", {"type": "adam", "learning_rate": 0.003})
    comment = "standardize gives each feature a mean of 0 and a deviation of 1."
    yield Part("train_set", COMMON_KEYS, comment)
    yield Part("callbacks.keep_best", {}, "The result is the epoch with the best validation loss.")


def layers(survey: Survey) -> Iterator[Part]:
    data = {"type": "input", "input_shape": survey.input_shape}
    yield Part("steps", data, "A window of rows. A column of categories takes one per value.")
    last = Part("memory", {"type": "lstm", "unit": 64})
    yield last
    if any(target.class_counts for target in survey.targets):
        last = Part("dropout", {"type": "dropout", "dropout_rate": 0.1})
        yield last
    yield from heads(survey.targets, last.name)

"""The settings and the layers that `init` writes for a table, sized to it."""

import math
from collections.abc import Iterator

from trainer_data.commands.parts import Part, heads, loss_key
from trainer_data.commands.survey.results import Survey

#: About how many updates a small model needs.
_UPDATES = 3000


def settings(survey: Survey) -> Iterator[Part]:
    """The table's own keys, and the user's, are added to `train_set`."""
    batch_size = 32 if survey.samples < 20_000 else 128
    epochs = min(max(math.ceil(_UPDATES * batch_size / survey.samples), 15), 100)
    yield Part("model", {"epochs": epochs, "batch_size": batch_size, **loss_key(survey.targets)})
    yield Part("optimizer", {"type": "adam", "learning_rate": 0.003})
    has_amounts = not all(target.class_counts for target in survey.targets)
    scaling = {"standardize": True} if has_amounts else {}
    yield Part("train_set", {"validation_split": 0.2, **scaling})
    yield Part("callbacks.keep_best", {}, "The result is the epoch with the best validation loss.")


def layers(survey: Survey) -> Iterator[Part]:
    columns = {"type": "columns", "unit": 128, "activation": "relu"}
    yield Part("features", columns, "Each column is embedded as its type says.")
    yield Part("hidden", {"type": "fully_connected", "unit": 128, "activation": "relu"})
    yield from heads(survey.targets, "hidden")

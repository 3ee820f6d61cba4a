"""What a search is: its config, its space, and how a trial is scored."""

import json
import zlib
from argparse import Namespace
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from trainer.api import Blueprint, ConfigError, as_text
from trainer_tuning.search import defaults, digests, metric
from trainer_tuning.search.space import Space, keys_set_by, own_value, parse, written
from trainer_tuning.training import Trainer

_USUAL_TRIALS, _USUAL_SPLIT = 30, 0.2
#: With another value of these, a loss is another thing.
_CHANGE_THE_LOSS = (
    *("loss", "loss_weight", "class_weight", "label_smoothing", "gamma", "delta", "temperature"),
    *("weight_regularizer", "weight_regularizer_constant", "standardize", "vocabulary_size"),
)


class Plan:
    def __init__(self, given: Blueprint, args: Namespace) -> None:
        if "train_set" not in given.settings.data_sets:
            raise ConfigError("the config has no [train_set].")
        self.args, self.figure = args, args.metric.lower().removeprefix("valid_")
        self.trials: int | None = args.trials or (None if args.timeout else _USUAL_TRIALS)
        # With a [valid_set], each fold reads two sets.
        self.trainer = Trainer(args.weights, args.partial, sets_kept=2 * (args.folds or 1))
        self.maximizes = metric.higher_is_better(self.figure, given.registry)
        self._adds_split = not (args.folds or _validates(given))
        fixed = {"train_set.validation_split": _USUAL_SPLIT} if self._adds_split else {}
        self.blueprint = given.with_overrides(fixed | metric.measuring(self.figure, given))
        stated = written(given).section("search").values
        self._is_stated = bool(stated)
        self.space: Space = {path: parse(path, value, given) for path, value in stated.items()}
        self.space = self.space or defaults.usual_space(self.blueprint)
        if not self.space:
            raise ConfigError("there is nothing to search. Give the config a [search] section.")
        for path in self.space:
            self._refuse_unlike_scores(path)

    def _refuse_unlike_scores(self, path: str) -> None:
        keys = keys_set_by(path, self.blueprint)
        changes_loss = any(key.rpartition(".")[2] in _CHANGE_THE_LOSS for key in keys)
        if changes_loss and self.figure.endswith("loss"):
            raise ConfigError(f"{path} changes what the loss measures. Choose another --metric.")
        is_split = self.args.folds or "valid_set" not in self.blueprint.settings.data_sets
        if is_split and "train_set.path" in keys:
            raise ConfigError(f"{path} changes the rows that score a trial. Use a [valid_set].")

    @property
    def own_values(self) -> dict[str, Any] | None:
        """The config's, if all of them are in the space. They are the first trial."""
        values = {p: each.member(own_value(p, self.blueprint)) for p, each in self.space.items()}
        return None if None in values.values() else values

    @cached_property
    def identity(self) -> dict[str, str]:
        """What all trials of a study have in common, on any machine."""
        config = written(self.blueprint)
        sections = [
            (
                name,
                {key: as_text(value) for key, value in section.values.items() if key != "device"},
            )
            for name, section in (*config.settings.items(), *config.layers.items())
        ]
        content = json.dumps([sections, list(self.blueprint.kept.values())], sort_keys=True)
        return {
            "the config": f"{zlib.crc32(content.encode()):08x}",
            "the data": digests.of_data(self.blueprint),
            "[search]": json.dumps({path: str(each) for path, each in self.space.items()}),
            "--metric": self.figure,
            "--folds": str(self.args.folds),
            "--weights": digests.of_weights(self.args.weights),
            "--partial": str(self.args.partial),
        }

    @property
    def goal(self) -> str:
        rows = f"mean over {self.args.folds} folds" if self.args.folds else "on the validation rows"
        return f"the {'highest' if self.maximizes else 'lowest'} {self.figure}, {rows}"

    def announcement(self) -> Iterator[str]:
        origin = "" if self._is_stated else " The config has no [search], so it takes:"
        yield f"Searching for {self.goal}.{origin}"
        yield from (f"  {path} = {each}" for path, each in self.space.items())
        if self._adds_split:
            yield f"The config validates on nothing, so it gets validation_split = {_USUAL_SPLIT}."


def _validates(blueprint: Blueprint) -> bool:
    data_sets = blueprint.settings.data_sets
    return "valid_set" in data_sets or bool(data_sets["train_set"].validation_split)

"""`trainer cross-validate`."""

import json
import math
import statistics
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trainer.api import Blueprint, ConfigError, Model, PredictionFormat, Registry
from trainer_tuning.printing import aligned, number, say
from trainer_tuning.training import Trainer, files_of

Figures = Mapping[str, float]


def cross_validate(given: Blueprint, args: Namespace) -> None:
    blueprint, trainer = given.with_overrides({}), Trainer(args.weights, args.partial, sets_kept=1)
    predictions = args.output and _Predictions(args.output, blueprint)
    trainer.try_out(blueprint, args.folds)
    folds = []
    for index in range(args.folds):
        model = trainer.trained(blueprint, fold=(index, args.folds))
        folds.append(held_out_figures(model))
        say(f"fold {index + 1}/{args.folds}  loss {number(folds[-1]['loss'])}")
        if predictions:
            predictions.add(model, index)
    names = [name for name in folds[0] if all(name in figures for figures in folds)]
    mean = {name: statistics.fmean(figures[name] for figures in folds) for name in names}
    std = {name: float(np.std([figures[name] for figures in folds], ddof=1)) for name in names}
    if args.json:
        result = {"folds": list(map(_finite, folds)), "mean": _finite(mean), "std": _finite(std)}
        print(json.dumps(result))
    else:
        print(aligned(_rows(folds, mean, std)))
    if predictions:
        predictions.write(model)
        say(f"Wrote the out-of-fold predictions to {args.output}.")


def held_out_figures(model: Model) -> Figures:
    assert model.data.held_out
    return model.evaluate(model.data.held_out[0])


class _Predictions:
    def __init__(self, path: Path, blueprint: Blueprint) -> None:
        registry: Registry = blueprint.registry
        self._path, self._format = path, registry.for_file(PredictionFormat, path)()
        for data_set in blueprint.settings.data_sets.values():
            if path.resolve() in files_of(data_set):
                raise ConfigError(f"{path} is the config's data. Choose another --output.")
        self._rows: list[Any] = []
        self._outputs: list[Mapping[str, Any]] = []
        self._keys: list[Mapping[str, Any]] = []

    def add(self, model: Model, index: int) -> None:
        assert model.data.held_out
        rows, keys = model.data.held_out
        predicted = model.predict(rows)
        self._rows.append(rows.rows.numpy())
        self._outputs.append(predicted if isinstance(predicted, Mapping) else {"": predicted})
        fold = np.full(len(next(iter(keys.values()))), index + 1)
        self._keys.append({**keys, "fold/number" if "fold" in keys else "fold": fold})

    def write(self, model: Model) -> None:
        """In the order of the data, unless the folds number its samples differently."""
        rows = np.concatenate(self._rows)
        outputs, keys = _joined(self._outputs), _joined(self._keys)
        if all(len(column) == len(rows) for column in keys.values()):
            order = rows.argsort(kind="stable")
            outputs, keys = ({n: x[order] for n, x in side.items()} for side in (outputs, keys))
        self._format.write(model, outputs.get("", outputs), keys, self._path)


def _joined(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _finite(figures: Figures) -> dict[str, float | None]:
    """JSON has no NaN."""
    return {name: value if math.isfinite(value) else None for name, value in figures.items()}


def _rows(folds: Sequence[Figures], mean: Figures, std: Figures) -> list[list[str]]:
    names = [name for name in mean if name != "samples" and not name.startswith("baseline_")]
    rows = [["fold", *names, "samples"]]
    for index, figures in enumerate(folds, start=1):
        rows.append([str(index), *(number(figures[n]) for n in names), f"{figures['samples']:,}"])
    for title, figures, prefix in (
        ("mean", mean, ""),
        ("std", std, ""),
        ("baseline", mean, "baseline_"),
    ):
        rows.append([title, *(number(figures.get(prefix + name)) for name in names), ""])
    return rows

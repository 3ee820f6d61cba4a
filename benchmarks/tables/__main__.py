"""Runs each contender on each table in turn, and prints the test errors as Markdown."""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.tables import contenders
from benchmarks.tables.catalog import HELD_OUT, RATINGS, TUNING, Split, Table, write_split


class Result(NamedTuple):
    error: float
    seconds: float
    cpu_seconds: float


def main() -> None:
    names = [table.name for table in (*TUNING, *HELD_OUT, RATINGS)]
    parser = argparse.ArgumentParser("make bench-tables", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--seed", type=int, default=0, help="chooses the rows and their split")
    args = parser.parse_args()
    for title, group in (("Held out", HELD_OUT), ("Used in tuning", TUNING)):
        if tables := [table for table in group if table.name in args.tables]:
            print(f"\n### {title}\n")
            _compare(tables, args.seed)
    if RATINGS.name in args.tables:
        print("\n### Ratings\n")
        _compare_recommenders(args.seed)


def _compare(tables: Sequence[Table], seed: int) -> None:
    print("| Table | Rows | Columns | Error | Of boosting | trainer | CatBoost | Seconds | CPU |")
    print("|---" * 9 + "|")
    entrants = {
        "boosting": contenders.hist_gradient_boosting,
        "trainer": contenders.trainer,
        "catboost": contenders.cat_boost,
    }
    our_ratios, catboost_ratios = [], []
    for table in tables:
        (rows, columns), results = _run(table, seed, entrants)
        boosting, ours, catboost = results.values()
        our_ratios.append(ours.error / boosting.error)
        catboost_ratios.append(catboost.error / boosting.error)
        print(
            f"| `{table.name}` | {rows:,} | {columns - 1} "
            f"| {'log loss' if table.has_classes else 'RMSE'} | {boosting.error:,.5g} "
            f"| {our_ratios[-1]:.3f} | {catboost_ratios[-1]:.3f} "
            f"| {ours.seconds:.0f} | {ours.cpu_seconds:.0f} |",
            flush=True,
        )
    for title, summary in (("Geometric mean", geometric_mean), ("Worst", max)):
        figures = f"**{summary(our_ratios):.3f}** | **{summary(catboost_ratios):.3f}**"
        print(f"| **{title}** | | | | | {figures} | | |")


def _compare_recommenders(seed: int) -> None:
    entrants = {"User and film means": contenders.user_and_film_means, "trainer": _recommender}
    print("| Model | RMSE | Seconds | CPU |")
    print("|---" * 4 + "|")
    for name, result in _run(RATINGS, seed, entrants)[1].items():
        print(f"| {name} | {result.error:.4f} | {result.seconds:.0f} | {result.cpu_seconds:.0f} |")


def _recommender(table: Table, split: Split) -> pd.DataFrame:
    config = shutil.copy(Path(__file__).with_name("movielens.ini"), split.train.parent)
    return contenders.trained(Path(config), table, split)


def _run(
    table: Table, seed: int, entrants: Mapping[str, contenders.Contender]
) -> tuple[tuple[int, int], dict[str, Result]]:
    """The shape of the training file, and each contender's result."""
    with tempfile.TemporaryDirectory() as folder:
        split = write_split(table, Path(folder), seed)
        results = {name: _measure(each, table, split) for name, each in entrants.items()}
        return pd.read_csv(split.train).shape, results


def _measure(contender: contenders.Contender, table: Table, split: Split) -> Result:
    start, cpu_start = time.perf_counter(), _cpu_seconds()
    predicted = contender(table, split)
    seconds, cpu_seconds = time.perf_counter() - start, _cpu_seconds() - cpu_start
    true = pd.read_csv(split.test)[table.label]
    if not table.has_classes:
        return Result(root_mean_squared_error(true, predicted), seconds, cpu_seconds)
    classes = sorted(predicted.columns)
    # Probabilities that were written to a file are rounded.
    shares = predicted[classes].div(predicted.sum(axis=1), axis=0)
    return Result(log_loss(true.astype(str), shares, labels=classes), seconds, cpu_seconds)


def _cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


if __name__ == "__main__":
    main()

"""Forecasts the last stretches of each source with each contender, and prints MASE as Markdown."""

import argparse
import io
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from statistics import geometric_mean, mean
from typing import NamedTuple

import numpy as np
import pandas as pd
from statsforecast.models import AutoETS

from benchmarks.series.catalog import HELD_OUT, TUNING, Source
from trainer.cli.main import main as run_command

_STRETCHES = 3


class Result(NamedTuple):
    seasonal_naive: float
    ets: float
    trainer: float
    #: The share of the values that lie within the 80% interval.
    coverage: float
    seconds: float


def main() -> None:
    names = [source.name for source in (*TUNING, *HELD_OUT)]
    parser = argparse.ArgumentParser("make bench-series", description=__doc__)
    parser.add_argument("--sources", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--set", action="append", default=[], help="as for trainer train")
    args = parser.parse_args()
    for title, group in (("Held out", HELD_OUT), ("Used in tuning", TUNING)):
        if sources := [source for source in group if source.name in args.sources]:
            print(f"\n### {title}\n")
            _compare(sources, [f"--set={setting}" for setting in args.set])


def _compare(sources: Sequence[Source], options: Sequence[str]) -> None:
    print(
        "| Data | Series | Rows | Steps | Seasonal naive | AutoETS | trainer | Inside | Seconds |"
    )
    print("|---" * 9 + "|")
    results = []
    for source in sources:
        table = source.read()
        with tempfile.TemporaryDirectory() as folder:
            results.append(result := _measure(source, table, Path(folder), options))
        print(
            f"| `{source.name}` | {table['series'].nunique()} | {len(table):,} | {source.steps} "
            f"| {result.seasonal_naive:.3f} | {result.ets:.3f} | {result.trainer:.3f} "
            f"| {result.coverage:.0%} | {result.seconds:.0f} |",
            flush=True,
        )
    *errors, coverage, _ = zip(*results, strict=True)
    means = " | ".join(f"**{geometric_mean(each):.3f}**" for each in errors)
    print(f"| **Mean** | | | | {means} | **{mean(coverage):.0%}** | |")
    ratio = geometric_mean(each.trainer / min(each.seasonal_naive, each.ets) for each in results)
    print(f"\nOver the better peer on each: {ratio:.3f}.")


def _measure(source: Source, table: pd.DataFrame, folder: Path, options: Sequence[str]) -> Result:
    """We train once, before the first stretch. AutoETS is fitted anew before each."""
    steps, season, from_end = source.steps, source.season, table.groupby("series").cumcount(False)
    data, config, run, output = (folder / n for n in ("data.csv", "model.ini", "run", "out.csv"))
    table[from_end >= _STRETCHES * steps].to_csv(data, index=False)
    start = time.perf_counter()
    _command("init", data, "--label", "value", "--forecast", steps, "--output", config)
    _command("train", config, "--out", run, *options)
    seconds, figures = time.perf_counter() - start, []
    for cut in range(_STRETCHES * steps, 0, -steps):
        table[from_end >= cut].to_csv(data, index=False)
        _command("predict", run, data, "--output", output)
        predictions = pd.read_csv(output)
        for name, rows in table.groupby("series"):
            past, true = np.split(rows["value"].to_numpy(float), [-cut])
            ours = (
                predictions[predictions["series"] == name]
                if "series" in predictions
                else predictions
            )
            true, scale = true[:steps], np.abs(past[season:] - past[:-season]).mean()
            ets = AutoETS(season).fit(past).predict(steps)["mean"]
            forecasts = np.resize(past[-season:], steps), ets, ours["prediction"]
            is_inside = (ours["quantile_0.1"] <= true) & (true <= ours["quantile_0.9"])
            figures.append(
                [*(np.abs(f - true).mean() / scale for f in forecasts), is_inside.mean()]
            )
    return Result._make([*np.mean(figures, 0), seconds])


def _command(*arguments: object) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        status = run_command(list(map(str, arguments)))
    if status:
        raise SystemExit(f"trainer {arguments[0]} failed:\n{errors.getvalue()}")


if __name__ == "__main__":
    main()

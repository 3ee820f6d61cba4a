"""Measures what `trainer tune` gains on test rows, and what a trial costs, and prints Markdown."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.command import run_trainer
from benchmarks.tables.catalog import HELD_OUT, Split, Table, write_split

_TABLES = {table.name: table for table in HELD_OUT}


def _starter(table: Table, folder: Path) -> tuple[Path, Split]:
    config, split = folder / "model.ini", write_split(table, folder, 0)
    run_trainer("init", split.train, "--label", table.label, "--output", config)
    return config, split


def _gain(table: Table, folder: Path) -> str:
    (config, split), figure = _starter(table, folder), "loss" if table.has_classes else "rmse"
    run_trainer("train", config, "--out", folder / "plain")
    start = time.perf_counter()
    run_trainer("tune", config, "--out", folder, "--trials", "30")
    seconds, cells = time.perf_counter() - start, []
    for rows in ([], [split.test]):
        for run in ("plain", "best"):
            figures = json.loads(run_trainer("eval", folder / run, *rows, "--json"))
            cells.append(f"{figures[figure]:,.4g}")
    baseline = figures[f"baseline_{figure}"]
    return f"| `{table.name}` | {figure} | {' | '.join(cells)} | {baseline:,.4g} | {seconds:.0f} |"


def _cost(table: Table, folder: Path) -> str:
    config, log = _starter(table, folder)[0], folder / "meter.txt"
    with config.open("a", encoding="utf-8") as file:
        file.write(f"[callbacks.meter]\nlog = {log}\n")
    flags = "--plugin", Path(__file__).with_name("meter.py"), "--set", "model.epochs=1"
    run_trainer("tune", config, "--out", folder, "--trials", "200", *flags)
    ends, training, memory = np.loadtxt(log)[:200].T
    others = np.diff(ends) - training[1:]
    return (
        f"Beyond its epochs a trial takes {others.mean():.3f} s, and {others[-20:].mean():.3f} s "
        f"among the last 20. The peak is {memory[19]:.0f} MB after 20 trials, "
        f"{memory[99]:.0f} MB after 100 and {memory[-1]:.0f} MB after 200."
    )


def main() -> None:
    parser = argparse.ArgumentParser("make bench-tuning", description=__doc__)
    parser.add_argument("--tables", nargs="*", choices=_TABLES, default=["BEPS", "car_prices"])
    names = parser.parse_args().tables
    with tempfile.TemporaryDirectory() as folder:
        print(_cost(_TABLES["BEPS"], Path(folder)), end="\n\n", flush=True)
    print(
        "| Table | Error | Validation: `init` | Tuned | Test: `init` | Tuned | Baseline | Seconds |"
    )
    print("|---" * 8 + "|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            print(_gain(_TABLES[name], Path(folder)), flush=True)


if __name__ == "__main__":
    main()

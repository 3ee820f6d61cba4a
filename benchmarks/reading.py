"""What it costs to get from a CSV file to a model's arrays, beside `pyarrow.csv.read_csv`.

Usage: python -m benchmarks.reading [--rows N] [--repeats N]

Each measurement has a process of its own, which has imported what it needs beforehand. The time
is the CPU time of all threads, and the memory is how far the resident peak rises.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

COLUMNS = 30
CONFIG = """
[model]
batch_size = 256
[table]
type = columns
unit = 8
[value]
type = fully_connected
unit = 1
[loss]
type = mse
[train_set]
type = csv
path = table.csv
label = c0
"""


def write_table(folder: Path, kind: str, rows: int) -> None:
    """Numbers have six decimals. Of the mix, a third of the amounts lack a tenth of their cells."""
    random = np.random.default_rng(0)
    columns = []
    if kind == "mixed":
        for count in (3, 5, 12, 50, 200, 1000, 20_000):
            names = pa.array([f"kind{number}" for number in range(count)])
            columns.append(names.take(random.integers(count, size=rows)))
        columns.append(pa.array(random.integers(18_000, 20_000, rows).astype("M8[D]")))
        columns.append(pa.array(random.integers(16 * 10**8, 17 * 10**8, rows).astype("M8[s]")))
        columns += [pa.array(random.integers(most, size=rows)) for most in (10, 1000, 10**6)]
        for _ in range(6):
            gaps = random.random(rows) < 0.1
            columns.append(pa.array(random.normal(size=rows).round(6), mask=gaps))
    amounts = [pa.array(random.normal(size=rows).round(6)) for _ in range(COLUMNS - len(columns))]
    table = pa.table([*amounts, *columns], [f"c{number}" for number in range(COLUMNS)])
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(table, folder / "table.csv", options)
    (folder / "model.ini").write_text(CONFIG, encoding="utf-8")


def with_pyarrow(folder: Path) -> Callable[[], object]:
    return lambda: pyarrow.csv.read_csv(folder / "table.csv")


def with_trainer(folder: Path) -> Callable[[], object]:
    import trainer
    import trainer_data.sets.tables.samples  # noqa: F401

    model = trainer.load(folder / "model.ini")
    return lambda: model.data.read_file(folder / "table.csv", labelled=True, training=True)


def measure(reader: Callable[[Path], Callable[[], object]], folder: Path) -> tuple[float, float]:
    """In seconds and megabytes."""
    read = reader(folder)
    pa.array([0])  # Arrow imports pandas here, if that is installed.
    resident, start = psutil.Process().memory_info().rss, time.process_time()
    read()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return time.process_time() - start, (peak - resident) / 1e6


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print("| Table | File | pyarrow | trainer | Time | Memory |\n|---|---|---|---|---|---|")
    for kind in ("numbers", "mixed"):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            in_new_process(write_table, folder, kind, args.rows)
            runs = [
                [in_new_process(measure, reader, folder) for reader in (with_pyarrow, with_trainer)]
                for _ in range(args.repeats)
            ]
            theirs, ours = np.median(runs, axis=0)
            cells = [kind, f"{(folder / 'table.csv').stat().st_size / 1e6:,.0f} MB"]
            cells += [f"{seconds:.1f} s, {size:,.0f} MB" for seconds, size in (theirs, ours)]
            cells += [f"{ratio:.2f}" for ratio in ours / theirs]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

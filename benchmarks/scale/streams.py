"""Trains on Parquet parts as a stream, and on some of them in memory, and prints Markdown."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

_COLUMNS, _ROWS_IN_A_PART, _PARTS_IN_MEMORY = 100, 250_000, 4
_CONFIG = """
[model]
loss = cross
batch_size = 1024
[optimizer]
type = adam
[train_set]
type = csv
path = parts/*.parquet
label = label
validation_split = 0.002
[features]
type = {first}
unit = 256
activation = relu
[hidden]
type = fully_connected
unit = 256
activation = relu
[classes]
type = fully_connected
unit = 4
activation = softmax
"""


def _write_parts(folder: Path, count: int) -> None:
    """Random numbers, and a class that follows from them."""
    random = np.random.default_rng(0)
    rule = random.standard_normal((4, _COLUMNS), np.float32)
    for name in ("parts", "few"):
        (folder / name).mkdir()
    for number in range(count):
        values = random.standard_normal((_COLUMNS, _ROWS_IN_A_PART), np.float32)
        columns = {f"x{index}": column for index, column in enumerate(values)}
        part = folder / "parts" / f"{number}.parquet"
        table = pa.table(columns | {"label": (rule @ values).argmax(0)})
        pyarrow.parquet.write_table(table, part, use_dictionary=False)
        if number < _PARTS_IN_MEMORY:
            (folder / "few" / part.name).hardlink_to(part)


def _train(folder: Path, name: str, pattern: str) -> str:
    parts, run = list((folder / name).iterdir()), folder / f"run-{name}"
    command = [sys.executable, "-m", "benchmarks.scale.measure", "train", f"{folder}/model.ini"]
    command += ["--out", str(run), f"--set=train_set.path={folder / name / pattern}"]
    start = time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, epoch = time.perf_counter() - start, json.loads((run / "metrics.jsonl").read_text())
    rows, size = len(parts) * _ROWS_IN_A_PART, sum(part.stat().st_size for part in parts) / 10**9
    costs = (
        f"{output.split()[-2]} | {rows / epoch['seconds']:,.0f} | {seconds - epoch['seconds']:.0f}"
    )
    return f"{size:.1f} | {rows:,} | {costs} | {epoch['valid_accuracy']:.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser("make bench-streams", description=__doc__)
    parser.add_argument("--parts", type=int, default=40, help="of 100 MB each")
    parser.add_argument("--plain", action="store_true", help="a dense layer in place of columns")
    args = parser.parse_args()
    first = f"fully_connected\ninput_shape = {_COLUMNS}" if args.plain else "columns"
    with tempfile.TemporaryDirectory() as name:
        _write_parts(folder := Path(name), args.parts)
        (folder / "model.ini").write_text(_CONFIG.format(first=first), encoding="utf-8")
        print("| Data | GB | Rows | Peak MB | Rows a second | Other seconds | Accuracy |")
        print("|---" * 7 + "|")
        print("| In memory |", _train(folder, "few", ""), flush=True)
        print("| Streamed |", _train(folder, "parts", "*.parquet"))


if __name__ == "__main__":
    main()

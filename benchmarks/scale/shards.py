"""Measures each process's peak memory for 100 million weights, and prints Markdown."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

_CONFIG = """
[model]
loss = mse
batch_size = 32
[optimizer]
type = adam
learning_rate = 1e-5
[train_set]
type = npz
path = rows.npz
[x]
type = input
input_shape = 2048
[dense]
type = fully_connected
unit = 2048
activation = tanh
repeat = 24
"""


def _train(folder: Path, processes: int, shard: bool, *more: str) -> str:
    run = folder / f"run-{processes}-{shard}"
    torchrun = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", "--nproc-per-node"]
    command = [sys.executable, *torchrun, processes, "-m", "benchmarks.scale.measure", "train"]
    command += [folder / "model.ini", "--out", run, f"--set=model.shard={shard}", *more]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    peaks = ", ".join(f"{int(peak):,}" for peak in re.findall(r"peak (\d+) MB", result.stdout))
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    return f"{peaks} | {last['train_loss']:.6f}"


def main() -> None:
    argparse.ArgumentParser("make bench-shards", description=__doc__).parse_args()
    print("| Processes | `shard` | Peak MB of each | Loss | Resumed for an epoch | Loss |")
    print("|---" * 6 + "|")
    for processes, shard in ((1, False), (2, False), (2, True), (4, True)):
        with tempfile.TemporaryDirectory() as name:
            folder, rows = Path(name), np.random.default_rng(0).normal(size=(96, 2048))
            np.savez(folder / "rows.npz", x=rows, y=np.tanh(rows))
            (folder / "model.ini").write_text(_CONFIG, encoding="utf-8")
            first = _train(folder, processes, shard)
            resumed = _train(folder, processes, shard, "--resume", "--set=model.epochs=2")
        print(f"| {processes} | {str(shard).lower()} | {first} | {resumed} |", flush=True)


if __name__ == "__main__":
    main()

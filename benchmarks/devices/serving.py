"""Sends rows of the digits table to `trainer serve` from many clients, and checks each answer."""

import argparse
import csv
import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.command import run_trainer

_DIGITS = Path(__file__).parents[2] / "configs" / "data" / "digits.csv"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

Row = dict[str, str]


def _rows(file: Path) -> list[Row]:
    return list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))


def _ask(url: str, row: Row, expected: Row) -> tuple[bool, float]:
    """Whether the answer is that of `trainer predict`, and its seconds."""
    body = json.dumps({name: float(cell) for name, cell in row.items()}).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    start = time.perf_counter()
    try:
        with _DIRECT.open(request, timeout=60) as response:
            (found,) = json.load(response)["predictions"]
    except OSError:
        return False, time.perf_counter() - start
    errors = (abs(float(found[name]) - float(expected[name])) for name in found)
    return max(errors) < 1e-4, time.perf_counter() - start


def _measure(url: str, clients: int, rows: list[Row], expected: list[Row]) -> str:
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        right, seconds = zip(*pool.map(partial(_ask, url), rows, expected), strict=True)
    rate, (median, slow) = (
        len(rows) / (time.perf_counter() - start),
        np.quantile(seconds, [0.5, 0.99]),
    )
    cells = f"{right.count(False)} | {rate:.0f} | {1000 * median:.0f} | {1000 * slow:.0f}"
    return f"| {clients} | {len(rows):,} | {cells} |"


def main() -> None:
    parser = argparse.ArgumentParser("make bench-serving", description=__doc__)
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 50])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run, predictions = Path(folder, "run"), Path(folder, "predictions.csv")
        run_trainer("train", _DIGITS.parents[1] / "digits.ini", "--out", run)
        run_trainer("predict", run, _DIGITS, "--output", predictions)
        command = [sys.executable, "-m", "trainer", "serve", str(run), "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr
                url = re.findall(r"http://\S+/predict", server.stderr.readline())[0]
                print("| Clients | Requests | Failed or wrong | A second | Median ms | 99% ms |")
                print("|---" * 6 + "|")
                for clients in args.clients:
                    print(_measure(url, clients, _rows(_DIGITS), _rows(predictions)), flush=True)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()

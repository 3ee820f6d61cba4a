"""Runs each contender in turn, in fresh processes, and prints the medians."""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.contenders import load_trainer
from benchmarks.workloads import FASHION_MNIST, WORKLOADS, write_data
from trainer.plan.memory import plan_step

_NEEDS = {
    "baseline": [],
    "trainer": [],
    "compiled": [],
    "tuned": [],
    "lightning": ["lightning"],
    "keras": ["keras", "jax"],
}
_IN_MEAN = ("mlp", "lenet", "lstm", "resnet")
#: Only the contenders that need no other library have these.
_OURS_ALONE = ("table", "transformer")


def main() -> None:
    installed = [
        name for name, needs in _NEEDS.items() if all(map(importlib.util.find_spec, needs))
    ]
    parser = argparse.ArgumentParser("make bench", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contenders", nargs="+", choices=installed, default=installed)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--data", type=Path, default=FASHION_MNIST, help="Fashion-MNIST's folder")
    args = parser.parse_args()
    contenders = list(dict.fromkeys(["baseline", *args.contenders]))

    print("| Workload | Contender | Speed | Range | Seconds | First step (s) | MB | Estimate |")
    print("|---" * 8 + "|")
    speeds = {}
    with tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder), args.data)
        for workload in args.workloads:
            taking_part = [c for c in contenders if not (_NEEDS[c] and workload in _OURS_ALONE)]
            if "compiled" in contenders:
                cold = _run("compiled", workload, folder)
                costs = f"{cold['seconds']:.2f} | {cold['first_step']:.1f}"
                print(f"| {workload} | compiled, with no cache | | | {costs} | | |", flush=True)
            rounds = [
                {c: _run(c, workload, folder) for c in taking_part} for _ in range(args.rounds)
            ]
            for name in taking_part:
                ratios = [r["baseline"]["seconds"] / r[name]["seconds"] for r in rounds]
                speeds[name, workload] = median(ratios)
                seconds, first, memory = (
                    median(r[name][k] for r in rounds) for k in rounds[0][name]
                )
                speed = f"{median(ratios):.2f} | {min(ratios):.2f}-{max(ratios):.2f}"
                costs = f"{seconds:.2f} | {first:.1f} | {memory:.0f}"
                estimate = _estimate(workload, folder) if name == "trainer" else ""
                print(f"| {workload} | {name} | {speed} | {costs} | {estimate} |", flush=True)
    for name in contenders[1:] if set(_IN_MEAN) <= set(args.workloads) else ():
        mean = geometric_mean(speeds[name, workload] for workload in _IN_MEAN)
        print(f"\nGeometric mean of {', '.join(_IN_MEAN)} for {name}: {mean:.2f}", end="")
    print()


def _estimate(name: str, folder: str) -> int:
    """The megabytes that `trainer graph` predicts."""
    workload = WORKLOADS[name]
    blueprint = load_trainer(workload, Path(folder)).blueprint.specialize("train")
    return round(plan_step(blueprint, workload.batch_size).memory / 10**6)


def _run(contender: str, workload: str, folder: str) -> dict[str, float]:
    arguments = [contender, workload, folder, str(time.time())]
    command = [sys.executable, "-m", "benchmarks.measure", *arguments]
    cache = str(Path(folder, "cache", workload))
    caches = dict.fromkeys(("XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR"), cache)
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | caches)
    if result.returncode or "compile = true" in result.stderr:
        sys.exit(f"{contender} failed on {workload}:\n{result.stderr}")
    return dict(json.loads(result.stdout.splitlines()[-1]))


if __name__ == "__main__":
    main()

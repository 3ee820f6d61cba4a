"""One measurement, in a process of its own: `measure.py CONTENDER WORKLOAD FOLDER STARTED`."""

import json
import re
import sys
import time
from pathlib import Path

from benchmarks import contenders
from benchmarks.workloads import WORKLOADS


def measure(contender: str, name: str, folder: Path, started: float) -> dict[str, float]:
    workload = WORKLOADS[name]
    train = getattr(contenders, contender)(workload, folder)
    steps: list[float] = []
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    idle, begin = _resident("VmRSS"), time.time()
    train(lambda: None if steps else steps.append(time.time()))
    seconds = time.time() - begin
    # The others have read their data by now, and `fit` has yet to.
    data = workload.data_file(folder).stat().st_size if contender in ("trainer", "compiled") else 0
    memory = _resident("VmHWM") - idle - data
    return {"seconds": seconds, "first_step": steps[0] - started, "megabytes": memory / 10**6}


def _resident(figure: str) -> int:
    return 1024 * int(re.findall(rf"{figure}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], sys.argv[2], Path(sys.argv[3]), float(sys.argv[4]))))

import os
import subprocess
import sys
from pathlib import Path

import pytest

NETS = 120


@pytest.mark.parametrize(
    ("first", "threads", "instructions"),
    [(0, "1", "ALL"), (NETS, "2", "ALL"), (2 * NETS, "1", "AVX2"), (3 * NETS, "2", "AVX2")],
)
def test_random_nets_take_the_step_that_float64_takes(first, threads, instructions):
    settings = {
        "OMP_NUM_THREADS": threads,
        "OMP_WAIT_POLICY": "PASSIVE",
        "ONEDNN_MAX_CPU_ISA": instructions,
    }
    command = [sys.executable, Path(__file__).with_name("random_nets.py"), str(first), str(NETS)]
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=600
    )

    assert done.returncode == 0, f"seed {done.stdout.split()[-1:]}: {done.stderr}"
    assert done.stdout.split() == [str(seed) for seed in range(first, first + NETS)], done.stdout

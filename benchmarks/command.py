"""Runs the command line in a process of its own, as a user does."""

import subprocess
import sys
from pathlib import Path


def run_trainer(*arguments: str | Path) -> str:
    """What it prints. If it fails, so does the benchmark."""
    command = [sys.executable, "-m", "trainer", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout

"""Runs `trainer` with the given arguments, and prints this process's peak memory. For Linux."""

import re
import sys
from pathlib import Path

from trainer.cli.main import main

if __name__ == "__main__":
    status = main(sys.argv[1:])
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(f"peak {1024 * int(kilobytes) / 10**6:.0f} MB", flush=True)
    sys.exit(status)

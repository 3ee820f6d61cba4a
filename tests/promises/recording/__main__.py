"""Records what a release does, for later ones to be held to. The README has the command."""

import argparse
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import torch

import curves
import pickled_module
import plugins
import runs
import trainer

PROMISES = Path(__file__).resolve().parents[1]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("source", type=Path, help="the release's source tree, first on PYTHONPATH")
parser.add_argument("scratch", type=Path, help="a new folder, whose path the runs will hold")
args = parser.parse_args()
if Path(trainer.__file__).resolve().parents[1] != args.source.resolve():
    parser.error(f"trainer is imported from {trainer.__file__}, and not from {args.source}.")

target = PROMISES / "releases" / version("graph-trainer")
if target.exists():
    parser.error(f"{target} exists, and a release is recorded only once.")
torch.set_num_threads(1)
project = shutil.copytree(PROMISES / "project", args.scratch.resolve())
try:
    target.mkdir(parents=True)
    for part in (runs, curves, pickled_module):
        part.record(project, target)
    plugins.record(args.source, project / "plugins", target)
    listing = ["surface", "module.toml", "--plugin", PROMISES / "recording" / "surface.py"]
    surface = subprocess.check_output([sys.executable, "-m", "trainer", *listing], cwd=project)
    (target / "surface.json").write_bytes(surface)
finally:
    shutil.rmtree(project)

"""Each `samples.py` beside a plugin's tests lists uses of its components, for `trainer.testing`.

`LAYERS` holds what `sample` gives. `REALIZERS` holds pairs of a realizer's name and a config, which
may name `part.ini` and `plain.ini`.
"""

from importlib import import_module
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
ROW, SEQUENCE, IMAGE = "1:1:4", "1:3:4", "4:3:5"
POSITIVE = torch.linspace(0.2, 1.2, 32).reshape(8, 1, 1, 4)
IDS = torch.arange(32).reshape(8, 1, 1, 4) % 3


def sample(name, *inputs, gradients=True, dtypes=(), labels=None, **keys):
    """A layer's type, with the inputs and keys for `check_layer`."""
    options = {"keys": keys, "gradients": gradients, "dtypes": dtypes, "labels": labels}
    return pytest.param(name, inputs, options, id=name)


def collected(list_name):
    files = sorted((ROOT / "tests").glob("trainer_*/**/samples.py"))
    modules = [import_module(".".join(f.relative_to(ROOT).with_suffix("").parts)) for f in files]
    return [entry for module in modules for entry in getattr(module, list_name, ())]

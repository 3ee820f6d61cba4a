"""Stores the plugins that a release shows to authors, and the losses of models that use them."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import chdir

import trainer

PAGES = ("plugins.md", "realizers.md", "components.md")
TITLED_FENCE = re.compile(r"^```\w+ title=(\S+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
#: A config, its plugins and its overrides. The first two are found among the stored files.
MODELS = {
    "snake_1": ("docs/snake.ini", ["docs/earlier/trainer_snake_1.py"], {}),
    "snake_2": ("docs/snake.ini", ["docs/earlier/trainer_snake_2.py"], {"wave.frequency": 2}),
    "snake": ("docs/snake.ini", ["docs/trainer_snake.py"], {"hidden.snake": True}),
    "dropout_everywhere": (
        "docs/snake.ini",
        ["docs/trainer_snake.py", "docs/dropout_everywhere.py"],
        {"model.dropout": 0.2},
    ),
    "extras": ("docs/extras.toml", ["docs/extras.py"], {}),
    "spirals": (
        "examples/spirals.ini",
        ["examples/spirals.py", "examples/residual.py", "examples/good_enough.py"],
        {},
    ),
    "custom_pow": (
        "docs/snake.ini",
        ["examples/custom_pow.py"],
        {"wave.type": "custom_pow", "wave.exponent": 2},
    ),
    "squeeze_excite": (
        "docs/snake.ini",
        ["examples/squeeze_excite.py"],
        {"pixels.input_shape": "4:4:4", "wave.type": "squeeze_excite", "wave.flatten": True},
    ),
}


def record(source, scratch, target):
    ignored = shutil.ignore_patterns("README.md", "__pycache__")
    shutil.copytree(source / "examples", scratch / "examples", ignore=ignored)
    _extract(source / "docs", scratch / "docs")
    command = [sys.executable, "-m", "trainer", "new-plugin", "template"]
    subprocess.run(command, cwd=scratch, check=True, capture_output=True)
    shutil.copytree(scratch, target / "plugins")

    shutil.copytree(source / "configs" / "data", scratch / "docs" / "configs" / "data")
    with chdir(scratch):
        lines = [f"{json.dumps(name)}: {json.dumps(_train(*MODELS[name]))}" for name in MODELS]
    (target / "plugins.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def _extract(docs, folder):
    """Where a page rewrites a file, its earlier versions are kept under numbered names."""
    (folder / "earlier").mkdir(parents=True)
    versions = Counter()
    for page in PAGES:
        for title, text in TITLED_FENCE.findall((docs / page).read_text("utf-8")):
            path = folder / title
            if path.exists():
                path.rename(folder / "earlier" / f"{path.stem}_{versions[title]}{path.suffix}")
            path.write_text(text, "utf-8")
            versions[title] += 1


def _train(config, plugins, overrides):
    overrides = overrides | {"model.epochs": 2, "model.device": "cpu"}
    last = trainer.load(config, plugins=plugins, overrides=overrides).fit(quiet=True).epochs[-1]
    figures = {name: value for name, value in last.items() if name != "seconds"}
    return {"config": config, "plugins": plugins, "overrides": overrides, "figures": figures}

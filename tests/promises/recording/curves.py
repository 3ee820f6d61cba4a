"""Stores each epoch's losses of the models in `project/curves/`."""

import json

import trainer


def record(project, target):
    curves = {}
    for config in sorted(project.glob("curves/*.toml")):
        history = trainer.load(config).fit(quiet=True)
        curves[config.stem] = {name: history[name] for name in ("train_loss", "valid_loss")}
    (target / "curves.json").write_text(json.dumps(curves, indent=1) + "\n", "utf-8")

"""Stores each run unfinished, with what it predicts and what the release made of it on resuming."""

import itertools
import json
import shutil
import signal
import tomllib
from contextlib import suppress
from pathlib import Path

import trainer

#: Each config, and the pass through its layer `out` in which it is stopped. Validation counts too.
#: With `None`, the run has finished one epoch, and is resumed with more.
STOPS = {
    "best.toml": 14,
    "blocks.ini": 7,
    "frozen.toml": 12,
    "images.toml": 4,
    "many_rows.toml": 7,
    "plugin.toml": 7,
    "series.toml": None,
    "table.ini": 8,
    "tokens_int64.toml": 7,
    "tokens_uint8.toml": None,
}


def record(project, target):
    for name, stop in STOPS.items():
        config = project / "runs" / name
        _record_run(project, config, stop, target / "runs" / config.stem)


def _record_run(project, config, stop, target):
    run = project / "out" / config.stem
    plugins = list(config.parent.glob(f"{config.stem}.py"))
    model = trainer.load(config, plugins=plugins)
    epochs = model.blueprint.settings.model.epochs
    if stop:
        _fit_until(stop, model, run)
    else:
        trainer.load(config, plugins=plugins, overrides={"model.epochs": 1}).fit(
            out=run, quiet=True
        )
    # The report is large, and is never read.
    shutil.copytree(run, target / "run", ignore=shutil.ignore_patterns("report.html", ".lock"))

    stored = trainer.load(run, plugins=plugins)
    data = _data_paths(run)
    recorded = {
        "config": config.relative_to(project).as_posix(),
        "plugins": [plugin.relative_to(project).as_posix() for plugin in plugins],
        "data": {key: path.relative_to(project).as_posix() for key, path in data.items()},
        "epochs": epochs,
        "classes": list(stored.classes),
        "figures": stored.evaluate(),
        "predictions": _flat(stored.predict(data["train_set.path"])),
    }

    trainer.load(config, plugins=plugins).fit(out=run, resume=True, quiet=True)
    resumed = trainer.load(run, plugins=plugins)
    recorded["resumed_history"] = [
        {name: value for name, value in epoch.items() if name != "seconds"}
        for epoch in map(json.loads, (run / "metrics.jsonl").read_bytes().splitlines())
    ]
    recorded["resumed_weights"] = {name: _flat(w.numpy()) for name, w in resumed.weights.items()}
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in recorded.items()]
    (target / "recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def _fit_until(stop, model, run):
    """A hook sends the signal, so that the run needs no plugin for it."""
    passes = itertools.count(1)

    def count(module, inputs, output):
        if next(passes) == stop:
            signal.raise_signal(signal.SIGTERM)

    model.module.out.register_forward_hook(count)
    with suppress(SystemExit):
        model.fit(out=run, quiet=True)
        raise RuntimeError(f"{run.name} ended before pass {stop}.")


def _data_paths(run):
    config = tomllib.loads((run / "config.toml").read_text("utf-8"))
    sections = [name for name in ("train_set", "valid_set", "test_set") if name in config]
    return {f"{name}.path": Path(config[name]["path"]).resolve() for name in sections}


def _flat(array):
    return {"shape": array.shape, "values": [float(f"{value:.8g}") for value in array.flat]}

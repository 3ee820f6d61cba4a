"""`trainer compare`."""

import json
import math
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from trainer.api import (
    Component,
    ConfigError,
    DataError,
    Listing,
    PageFormat,
    Plot,
    Registry,
    as_text,
    open_blueprint,
    warn,
    write_atomically,
)
from trainer_tuning.printing import aligned, number, say
from trainer_tuning.search.metric import higher_is_better
from trainer_tuning.training import files_of

_UNSET = "-"


class _Run:
    def __init__(self, folder: Path, registry: Registry) -> None:
        if not folder.is_dir():
            raise ConfigError(f"{folder} is not a run folder.")
        self.blueprint = blueprint = open_blueprint(folder, registry)
        try:
            # A kill may have cut the last line short.
            *lines, _ = (folder / "metrics.jsonl").read_bytes().split(b"\n")
            self.history: list[Mapping[str, float]] = list(map(json.loads, lines))
            rows = json.loads((folder / "preprocessing.json").read_bytes())["validation_rows"]
        except (OSError, ValueError, KeyError) as error:
            raise DataError(f"{folder} is damaged: {error}") from None
        data_sets = blueprint.settings.data_sets
        self.held_back = rows, files_of(data_sets.get("valid_set") or data_sets.get("train_set"))
        config = blueprint.config
        self.sections = {**config.layers, **config.settings}
        self.keys = {
            f"{name}.{key}": as_text(value)
            for name, section in self.sections.items()
            for key, value in section.values.items()
        }
        self.keys |= {f"[{name}]": "yes" for name in config.settings if "." in name}
        self.keys |= {
            Path(name).name: f"{zlib.crc32(text.encode()):08x}"
            for name, text in blueprint.kept.items()
        }

    def value(self, path: str) -> str:
        """As it is set, or else the default that the run had."""
        name, _, key = path.rpartition(".")
        if path in self.keys or not (component := self._component(name)):
            return self.keys.get(path, _UNSET)
        value = getattr(component, key) if component.declares(key) else None
        return _UNSET if value in (None, ()) else as_text(value)

    @property
    def result(self) -> Mapping[str, float]:
        """The figures of the last epoch or, with `keep_best`, of the best."""
        keeping = self.blueprint.config.settings.get("callbacks.keep_best")
        if not (keeping and self.history):
            return self.history[-1] if self.history else {}
        usual = "valid_loss" if "valid_loss" in self.history[-1] else "train_loss"
        figure = str(keeping.values.get("monitor", usual)).lower()
        sign = 1 if higher_is_better(figure, self.blueprint.registry) else -1
        measured = [epoch for epoch in self.history if math.isfinite(epoch.get(figure, math.nan))]
        return max(measured, key=lambda epoch: sign * epoch[figure], default=self.history[-1])

    def _component(self, section: str) -> Component | None:
        settings, graph = self.blueprint.settings, self.blueprint.graph
        groups = ("callbacks", settings.callbacks), ("augment", settings.transforms)
        found: dict[str, Component | None] = {
            **({section: graph[section].layer} if section in graph else {}),
            "model": settings.model,
            "optimizer": settings.optimizer,
            "scheduler": settings.scheduler,
            **settings.data_sets,
            **{f"{group}.{each.name}": each for group, members in groups for each in members},
        }
        return found.get(section)


def compare(folders: Sequence[Path], output: Path, registry: Registry) -> None:
    page = registry.for_file(PageFormat, output)()
    runs = {name: _Run(folder, registry) for name, folder in _named(folders).items()}
    if len({str(run.held_back) for run in runs.values()}) > 1:
        warn("the runs validated on different rows, so their figures differ by chance as well.")
    header, in_order = ["", *runs], list(runs.values())
    keys, figures = list(_differing_keys(in_order)), list(_figures(in_order))
    print(aligned([header, *keys, [""] * len(header), *figures] if keys else [header, *figures]))
    summary = f"{len(runs)} runs. " + (
        "Only keys that differ are listed." if keys else "No key differs."
    )
    parts: list[Plot | Listing] = [
        Listing("Keys and figures", [header, *keys, *figures]),
        *_curves(runs),
    ]
    write_atomically(output, page.render("Comparison", summary, parts).encode(errors="replace"))
    say(f"Wrote {output}.")


def _named(folders: Sequence[Path]) -> dict[str, Path]:
    """Without the folders that all of them are in."""
    paths = list(dict.fromkeys(Path(os.path.abspath(folder)) for folder in folders))  # noqa: PTH100
    shared = os.path.commonpath([path.parent for path in paths])
    return {path.relative_to(shared).as_posix(): path for path in paths}


def _differing_keys(runs: Sequence[_Run]) -> Iterator[list[str]]:
    for path in dict.fromkeys(path for run in runs for path in run.keys):
        values = [run.value(path) for run in runs]
        if len(set(map(_meaning, values))) > 1:
            yield [path, *values]


def _meaning(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def _figures(runs: Sequence[_Run]) -> Iterator[list[str]]:
    results = [run.result for run in runs]
    for name in dict.fromkeys(name for result in results for name in result):
        if name not in ("epoch", "seconds"):
            yield [name, *(number(result.get(name)) for result in results)]
    yield ["epoch", *(f"{run.result.get('epoch', 0)} of {len(run.history)}" for run in runs)]
    yield ["seconds", *(f"{sum(epoch['seconds'] for epoch in run.history):.1f}" for run in runs)]
    yield ["weights", *(f"{run.blueprint.weight_count:,}" for run in runs)]


def _curves(runs: Mapping[str, _Run]) -> Iterator[Plot]:
    epochs = (epoch for run in runs.values() for epoch in run.history)
    for figure in dict.fromkeys(name for epoch in epochs for name in epoch):
        lines = {
            name: [
                (e["epoch"], e[figure])
                for e in run.history
                if math.isfinite(e.get(figure, math.nan))
            ]
            for name, run in runs.items()
        }
        if figure not in ("epoch", "seconds") and any(lines.values()):
            yield Plot(figure, "epoch", lines)

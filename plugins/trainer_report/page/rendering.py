"""A run's report: one HTML file that needs no script and no network."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from trainer.api import Chart, Run
from trainer_report import templating
from trainer_report.page import charts, headlines
from trainer_report.page.collecting import Collector
from trainer_report.page.figures import Figure, figures_of
from trainer_report.page.headlines import Headline
from trainer_report.page.importance import Importance, TooCostly, permutation_importance
from trainer_report.page.mistakes import Gallery, worst_mistakes
from trainer_report.page.outcomes import Outcomes, Plot, Table, count_table, scatter_plots
from trainer_report.page.probabilities import Curves, probability_curves
from trainer_report.picture.drawing import draw_graph

#: A larger graph would be no use on a page, and would slow every run down.
MOST_DRAWN_NODES = 1000
MOST_OUTPUTS = 8
MOST_BARS = 25


class _Chart(NamedTuple):
    title: str
    #: By line, its value in the result, unless that stands at the top of the page.
    legend: Mapping[str, str]
    svg: str


class _Output(NamedTuple):
    #: What its titles start with.
    prefix: str
    rows: str
    table: Table | None
    plots: Mapping[str, Plot]
    curves: Sequence[Curves]
    #: A note and a picture, where there are any.
    importance: tuple[str, str]
    gallery: Gallery | None


def render_report(run: Run, folder: Path, *, finished: bool) -> str:
    graph = run.model.blueprint.graph
    epochs_done = int(run.history[-1]["epoch"]) if run.history else 0
    figures = figures_of(run.history, run.figure_names, run.kept_epoch or epochs_done)
    collector = Collector()
    result = run.evaluate(collector) if finished else {}
    return templating.fill(
        "report.html",
        title=folder.absolute().name,
        summary=_summary(run, epochs_done, finished=finished),
        headlines=headlines.by_output(_headlines(run, figures, result)),
        number=_format,
        curves=[_chart(figure, run.kept_epoch) for figure in figures if figure.lines],
        data_charts=[(c, charts.over_places(c)) for c in _data_charts(run)] if finished else [],
        outputs=list(_outputs(run, collector, int(result["samples"]))) if result else [],
        graph=draw_graph(graph) if len(list(graph.walk())) <= MOST_DRAWN_NODES else None,
        config=(folder / "config.toml").read_text(encoding="utf-8"),
    )


def _summary(run: Run, done: int, *, finished: bool) -> str:
    blueprint = run.model.blueprint
    planned = blueprint.settings.model.epochs
    epochs = f"{done:,} of {planned:,}" if done < planned else f"{done:,}"
    time = _duration(sum(epoch["seconds"] for epoch in run.history))
    parts = [
        "" if finished else "unfinished",
        f"{epochs} {'epochs' if max(done, planned) > 1 else 'epoch'} in {time}",
        f"{blueprint.weight_count:,} weights",
        f"the result is that of epoch {run.kept_epoch:,}" if run.kept_epoch else "",
    ]
    return " · ".join(filter(None, parts))


def _headlines(run: Run, figures: Sequence[Figure], result: Mapping[str, float]) -> list[Headline]:
    recorded = list(headlines.of_history(figures))
    if not (result and _validates(run)):
        return recorded
    training = [headline for headline in recorded if headline.name == "training loss"]
    return [*training, *headlines.of_validation(result, run.model.blueprint.settings.metrics)]


def _data_charts(run: Run) -> list[Chart]:
    if run.model.data.charts is None:
        return []
    with run.trying_result(1):
        return list(run.model.data.charts(run.model.predict))


def _outputs(run: Run, collector: Collector, samples: int) -> Iterator[_Output]:
    blueprint, learnt = run.model.blueprint, run.model.data.preprocessing()
    importances, remark = {}, ""
    try:
        importances = permutation_importance(run)
    except TooCostly:
        remark = "The columns' importance is left out: trying each would take too long."
    galleries = worst_mistakes(run)
    specs = {term.name: term.spec for term in blueprint.terms}
    for name, pairs in islice(collector.pairs().items(), MOST_OUTPUTS):
        rows = f"{samples:,} {'validation' if _validates(run) else 'training'} samples"
        if collector.shares[name] < 1:
            rows = f"a random {100 * collector.shares[name]:.2g}% of the predictions for {rows}"
        classes = run.model.data.classes_of(name)
        task, units = learnt.tasks[name], pairs.shape[-1]
        is_mask = task == "flags" and 1 < units < specs[name].size
        predicted, true, columns = (
            pairs[:, 0].numpy(),
            pairs[:, 1].numpy(),
            _label_columns(run, units),
        )
        outcomes = Outcomes(predicted, true, task, classes, rows, is_mask, columns)
        table = count_table(outcomes)
        yield _Output(
            f"{name}: " if len(blueprint.outputs) > 1 else "",
            rows,
            table,
            {} if table else scatter_plots(outcomes),
            list(probability_curves(outcomes)),
            _importance_chart(importances[name]) if name in importances else (remark, ""),
            galleries.get(name),
        )


def _label_columns(run: Run, units: int) -> Sequence[str]:
    """Those of a table, where the only output has a unit for each of several."""
    columns = (run.model.data.preprocessing().fitted or {}).get("labels", ())
    return columns if len(run.model.blueprint.labels) == 1 and len(columns) == units > 1 else ()


def _importance_chart(importance: Importance) -> tuple[str, str]:
    unit, rows, shuffles, effects = importance
    times = "once" if shuffles == 1 else f"{shuffles} times"
    note = (
        f"Each column was shuffled {times} among {rows:,} validation samples. The lines are two "
        "standard errors each way, so a pale bar may be chance."
    )
    if len(effects) > MOST_BARS:
        note += f" These are the {MOST_BARS} most important of {len(effects):,} columns."
    bars = [(effect.column, effect.rise, 2 * effect.error) for effect in effects[:MOST_BARS]]
    return (note, charts.bars("Importance", bars, f"{unit} when shuffled")) if bars else ("", "")


def _validates(run: Run) -> bool:
    return "valid_loss" in run.figure_names


def _chart(figure: Figure, kept_epoch: int | None) -> _Chart:
    shown = {} if figure.is_headline else figure.results
    legend = {line: _format(shown[line]) if line in shown else "" for line in figure.lines}
    svg = charts.curves(f"{figure.name} by epoch", figure.lines, kept_epoch)
    return _Chart(figure.name, legend, svg)


def _format(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.4g}"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"

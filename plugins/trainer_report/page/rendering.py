"""A run's report: one HTML file that needs no script and no network."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jinja2

from trainer.api import Run
from trainer_report.page import charts
from trainer_report.page.figures import Figure, figures_of
from trainer_report.page.outcomes import Outcomes, count_table, scatter_plots
from trainer_report.picture.drawing import draw_graph

#: A larger graph would be no use on a page, and would slow every run down.
MOST_DRAWN_NODES = 1000


class _Chart(NamedTuple):
    title: str
    #: By line, its value in the result, unless that stands at the top of the page.
    legend: Mapping[str, str]
    svg: str


def render_report(run: Run, folder: Path, *, finished: bool) -> str:
    graph = run.model.blueprint.graph
    epochs_done = int(run.history[-1]["epoch"]) if run.history else 0
    figures = figures_of(run.history, run.figure_names, run.kept_epoch or epochs_done)
    outcomes = _outcomes(run) if finished else None
    table = count_table(outcomes) if outcomes else None
    return _template().render(
        title=folder.absolute().name,
        summary=_summary(run, epochs_done, finished=finished),
        headlines={
            f"{line} {figure.name}": _format(value)
            for figure in figures
            for line, value in figure.results.items()
            if figure.is_headline
        },
        curves=[_chart(figure, run.kept_epoch) for figure in figures if figure.lines],
        rows=outcomes.rows if outcomes else "",
        table=table,
        plots=scatter_plots(outcomes) if outcomes and not table else {},
        graph=draw_graph(graph) if len(list(graph.walk())) <= MOST_DRAWN_NODES else None,
        config=(folder / "config.toml").read_text(encoding="utf-8"),
    )


@cache
def _template() -> jinja2.Template:
    text = Path(__file__).with_name("template.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, optimized=False, undefined=jinja2.StrictUndefined
    )
    return environment.from_string(text)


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


def _outcomes(run: Run) -> Outcomes | None:
    """`None` without a label that predictions can be set against."""
    found = run.outcomes()
    if found is None:
        return None
    predicted, true, samples = found
    blueprint, learnt = run.model.blueprint, run.model.data.preprocessing()
    output = next(term.name for term in blueprint.terms if term.predicts_label)
    split = "validation" if "valid_loss" in run.figure_names else "training"
    rows = f"{samples:,} {split} samples"
    if len(blueprint.outputs) > 1:
        rows += f", for the output {output}"
    classes = learnt.classes if output == blueprint.labels[0].name else ()
    return Outcomes(predicted.numpy(), true.numpy(), learnt.tasks[output], classes, rows)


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

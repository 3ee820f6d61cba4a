"""Shows models and runs to people: the `graph` command, and each run's `report.html`."""

from trainer.api import Component, hookimpl
from trainer_report.extension import Report
from trainer_report.graph.command import ShowGraph
from trainer_report.html import Html


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Report, ShowGraph, Html]

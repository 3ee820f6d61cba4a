"""Has every run write its report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trainer.api import Callback, Extension, Run, lazy_module, write_atomically

if TYPE_CHECKING:
    from trainer_report.page import rendering
else:
    rendering = lazy_module("trainer_report.page.rendering")


class Report(Extension):
    """Writes `report.html` into the folder of every run, also of one that fails."""

    name = "report"
    gives_way = True

    def callbacks(self) -> Sequence[Callback]:
        return [WriteReport()]


class WriteReport(Callback):
    name = "report"

    def on_end(self, run: Run) -> None:
        _write(run, finished=True)

    def on_failure(self, run: Run, error: BaseException) -> None:
        _write(run, finished=False)


def _write(run: Run, *, finished: bool) -> None:
    if run.folder:
        page = rendering.render_report(run, run.folder, finished=finished)
        # A name that comes from a folder need not be valid Unicode.
        write_atomically(run.folder / "report.html", page.encode(errors="replace"))

"""The page format for other commands' plots and tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trainer.api import Listing, PageFormat, Plot, lazy_module

if TYPE_CHECKING:
    from trainer_report import templating
    from trainer_report.page import charts
else:
    charts = lazy_module("trainer_report.page.charts")
    templating = lazy_module("trainer_report.templating")


class Html(PageFormat):
    """One file that needs no script and no network."""

    name = "html"

    def render(self, title: str, summary: str, parts: Sequence[Plot | Listing]) -> str:
        drawn = [(part, charts.of_plot(part) if isinstance(part, Plot) else "") for part in parts]
        values = {"title": title, "summary": summary, "parts": drawn, "colours": charts.COLOURS}
        return templating.fill("parts.html", **values)

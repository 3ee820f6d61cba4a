"""The figures at the top of the page, each beside its baseline."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from trainer.api import Metric
from trainer_report.page.figures import Figure, is_second_name


class Headline(NamedTuple):
    name: str
    value: float
    baseline: float | None = None
    falls_short: bool = False
    #: By name, the data's own baselines, of which `baseline` is the best.
    others: Mapping[str, float] | None = None


def by_output(headlines: Iterable[Headline]) -> dict[str, list[Headline]]:
    """`validation price/mae` is `validation mae` under `price`. The whole model's are under ""."""
    groups: dict[str, list[Headline]] = {}
    for headline in headlines:
        line, _, figure = headline.name.partition(" ")
        output, _, metric = figure.rpartition("/")
        groups.setdefault(output, []).append(headline._replace(name=f"{line} {metric}"))
    return groups


def of_history(figures: Sequence[Figure]) -> Iterator[Headline]:
    for figure in (figure for figure in figures if figure.is_headline):
        for line, value in figure.results.items():
            yield Headline(f"{line} {figure.name}", value)


def of_validation(result: Mapping[str, float], metrics: Sequence[Metric]) -> Iterator[Headline]:
    """`result` is what `Run.evaluate` gives."""
    rising = {metric.name: metric.higher_is_better for metric in metrics}

    def others(figure: str) -> dict[str, float]:
        names = (n for n in result if n.endswith(f"_{figure}") and n not in rising)
        found = {name.removesuffix(f"_{figure}").replace("_", " "): result[name] for name in names}
        return {name: value for name, value in found.items() if name != "baseline"}

    for name, value in result.items():
        metric = name.rpartition("/")[2]
        is_metric = metric in rising and not name.startswith("baseline_")
        if name == "loss" or (is_metric and not is_second_name(name, result)):
            baseline = result.get(f"baseline_{name}")
            sign = 1 if rising.get(metric) else -1
            falls_short = baseline is not None and not sign * value > sign * baseline
            yield Headline(f"validation {name}", value, baseline, falls_short, others(name))

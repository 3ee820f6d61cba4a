"""Line charts, scatter plots and bars as SVG. The report's style sheet colours them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self
from xml.etree.ElementTree import Element

from trainer.api import Chart, Plot
from trainer_report import svg
from trainer_report.svg import Point

#: The classes `line0` and so on that the style sheet has.
COLOURS = 10

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 480, 62, 20, 18, 42
_BAR, _MOST_NAME_WIDTH = 18, 180
_MOST_DOTS_ON_A_LINE = 30
#: A curve whose values differ by more than this factor gets a logarithmic axis.
_WIDE_RANGE = 200


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    ticks: Mapping[float, str]
    logarithmic: bool = False

    @classmethod
    def around(cls, values: Sequence[float]) -> Self:
        low, high = min(values), max(values)
        if high - low <= 1e-6 * abs(high):
            margin = abs(high) / 10 or 1
            low, high = low - margin, high + margin
        step = _round_step((high - low) / 6)
        first, last = math.floor(low / step), math.ceil(high / step)
        ticks = [index * step for index in range(first, last + 1)]
        return cls(ticks[0], ticks[-1], {tick: _label(tick, step) for tick in ticks})

    @classmethod
    def powers_of_ten(cls, values: Sequence[float]) -> Self:
        first, last = math.floor(math.log10(min(values))), math.ceil(math.log10(max(values)))
        powers = range(first, last + 1, math.ceil((last - first) / 6))
        return cls(first, last, {10.0**power: f"{10.0**power:g}" for power in powers}, True)

    @classmethod
    def of_epochs(cls, first: int, last: int) -> Self:
        step = int(_round_step(max(1, (last - first) / 8)))
        ticks = range(-(-first // step) * step, last + 1, step)
        margin = (last - first) / 50 or 1
        return cls(first - margin, last + margin, {tick: f"{tick:,}" for tick in ticks})

    @classmethod
    def of_places(cls, names: Sequence[str]) -> Self:
        """With as many names as fit side by side, and none cut off at an edge."""
        last = max(len(names) - 1, 1)
        room = max(svg.text_width(name, 11) + 14 for name in names) / (_WIDTH - _LEFT - _RIGHT)
        step = math.ceil(room * last)
        ticks = range(step // 2, len(names) - step // 3, step)
        return cls(0, last, {tick: names[tick] for tick in ticks})

    @classmethod
    def of_choices(cls, names: Sequence[str]) -> Self:
        room = (_WIDTH - _LEFT - _RIGHT) / len(names)
        return cls(
            -0.5, len(names) - 0.5, dict(enumerate(svg.fitted_apart(names, max(room, 40), 11)))
        )

    @classmethod
    def of_values(cls, values: Sequence[float]) -> Self:
        """Logarithmic, if they differ widely."""
        is_wide = min(values) > 0 and max(values) > _WIDE_RANGE * min(values)
        return cls.powers_of_ten(values) if is_wide else cls.around(values)

    @classmethod
    def logarithmic_over(cls, values: Sequence[float]) -> Self:
        """Close around them, with ticks at 1, 2 and 5 where there is room."""
        low, high = math.log10(min(values)), math.log10(max(values))
        low, high = low - (high - low) / 20 - 0.02, high + (high - low) / 20 + 0.02
        factors = (1,) if high - low > 2.5 else (1, 2, 5) if high - low > 0.7 else range(1, 10)
        powers = range(math.floor(low), math.ceil(high) + 1, math.ceil((high - low) / 8))
        ticks = (factor * 10.0**power for power in powers for factor in factors)
        return cls(low, high, {t: f"{t:g}" for t in ticks if low <= math.log10(t) <= high}, True)

    def share(self, value: float) -> float:
        value = math.log10(value) if self.logarithmic else value
        return (value - self.low) / (self.high - self.low)


class _Plot:
    def __init__(self, label: str, height: int, x: _Axis, y: _Axis, x_title: str) -> None:
        self.root = svg.document(_WIDTH, height, "chart", label)
        self._x, self._y, self.floor = x, y, height - _BOTTOM
        for tick, text in y.ticks.items():
            level = self.y(tick)
            self.line("grid", (_LEFT, level), (_WIDTH - _RIGHT, level))
            svg.add(self.root, "text", "y", text, x=_LEFT - 8, y=level + 4)
        for tick, text in x.ticks.items():
            self.line("grid", (self.x(tick), self.floor), (self.x(tick), self.floor + 5))
            svg.add(self.root, "text", "x", text, x=self.x(tick), y=self.floor + 19)
        svg.add(self.root, "text", "x", x_title, x=(_LEFT + _WIDTH - _RIGHT) / 2, y=height - 5)

    def x(self, value: float) -> float:
        return _LEFT + self._x.share(value) * (_WIDTH - _LEFT - _RIGHT)

    def y(self, value: float) -> float:
        return self.floor - self._y.share(value) * (self.floor - _TOP)

    def line(self, css_class: str, *pixels: Point) -> None:
        svg.add(self.root, "polyline", css_class, points=svg.points(*pixels))

    def title_y(self, title: str) -> None:
        turned = f"translate(10 {(_TOP + self.floor) // 2}) rotate(-90)"
        svg.add(self.root, "text", "x", title, transform=turned)

    def dot(self, css_class: str, point: Point) -> Element:
        return svg.add(
            self.root, "circle", css_class, cx=self.x(point[0]), cy=self.y(point[1]), r=3
        )


def curves(label: str, series: Mapping[str, Sequence[Point]], kept_epoch: int | None) -> str:
    """`series` has pairs of an epoch and a finite value, under the name of a CSS class."""
    epochs, values = zip(*(point for line in series.values() for point in line), strict=True)
    # With no curve to fill the picture, zero gives it a scale.
    if len(set(epochs)) == 1 or len(set(values)) == 1:
        values = (*values, 0 if any(values) else 1)
    x = _Axis.of_epochs(int(min(epochs)), int(max(epochs)))
    plot = _Plot(label, 250, x, _Axis.of_values(values), "epoch")
    if kept_epoch and min(epochs) <= kept_epoch <= max(epochs):
        plot.line("guide", (plot.x(kept_epoch), _TOP - 3), (plot.x(kept_epoch), plot.floor))
        svg.add(plot.root, "text", "x", "kept", x=plot.x(kept_epoch), y=_TOP - 7)
    for name, line in series.items():
        plot.line(name, *((plot.x(epoch), plot.y(value)) for epoch, value in line))
        for point in line if len(line) <= _MOST_DOTS_ON_A_LINE else ():
            svg.add(plot.dot(name, point), "title", text=f"epoch {point[0]}: {point[1]:.4g}")
    return svg.to_text(plot.root)


def of_plot(given: Plot) -> str:
    """Its dots and then its lines have the CSS classes from `line0`."""
    groups = [*given.dots.values(), *given.lines.values()]
    xs, ys = zip(*(point for group in groups for point in group), strict=True)
    if given.places or given.logarithmic:
        x = _Axis.of_choices(given.places) if given.places else _Axis.logarithmic_over(xs)
    else:
        are_whole = all(value % 1 == 0 for value in xs)
        x = _Axis.of_epochs(int(min(xs)), int(max(xs))) if are_whole else _Axis.around(xs)
    plot = _Plot(given.title, 250, x, _Axis.of_values(ys), given.x_title)
    for index, points in reversed(list(enumerate(groups))):
        colour, is_line = f"line{index % COLOURS}", index >= len(given.dots)
        if is_line and points:
            plot.line(colour, *((plot.x(x), plot.y(y)) for x, y in [*points, points[-1]]))
        for point in () if is_line else points:
            svg.add(plot.dot(colour, point), "title", text=f"{point[1]:.4g}")
    return svg.to_text(plot.root)


def over_places(chart: Chart) -> str:
    """The CSS classes of its lines count from `line0`."""
    edges = [edge for band in chart.bands.values() for edge in band]
    values = [x for line in (*chart.lines.values(), *edges) for x in line if math.isfinite(x)]
    plot = _Plot(chart.title, 280, _Axis.of_places(chart.places), _Axis.around(values or [0]), "")

    def stretches(line: Sequence[float]) -> list[list[Point]]:
        groups = groupby(enumerate(line), lambda point: math.isfinite(point[1]))
        return [
            [(plot.x(x), plot.y(y)) for x, y in group] for is_there, group in groups if is_there
        ]

    for lower, upper in chart.bands.values():
        for bottom, top in zip(stretches(lower), stretches(upper), strict=False):
            svg.add(plot.root, "polygon", "band", points=svg.points(*bottom, *reversed(top)))
    for index, line in reversed(list(enumerate(chart.lines.values()))):
        for points in stretches(line):
            plot.line(f"line{index}", *points, points[-1])  # So that a lone point is a dot.
    return svg.to_text(plot.root)


def scatter(label: str, pairs: Sequence[Point]) -> str:
    """Pairs of a true and a predicted value, with the diagonal on which they agree."""
    axis = _Axis.around([value for pair in pairs for value in pair])
    plot = _Plot(label, 400, axis, axis, "true")
    plot.title_y("predicted")
    plot.line("guide", *((plot.x(end), plot.y(end)) for end in (axis.low, axis.high)))
    for pair in pairs:
        plot.dot("sample", pair)
    return svg.to_text(plot.root)


def shares(
    label: str, lines: Sequence[Sequence[Point]], x_title: str, y_title: str, *, dots: bool = False
) -> str:
    """Lines of pairs from 0 to 1, with the diagonal. Their CSS classes count from `line0`."""
    axis = _Axis.around([0, *(value for line in lines for point in line for value in point)])
    plot = _Plot(label, 400, axis, axis, x_title)
    plot.title_y(y_title)
    plot.line("guide", *((plot.x(end), plot.y(end)) for end in (axis.low, axis.high)))
    for index, line in enumerate(lines):
        plot.line(f"line{index}", *((plot.x(x), plot.y(y)) for x, y in line))
        for point in line if dots else ():
            svg.add(plot.dot(f"line{index}", point), "title", text="{:.3g}: {:.3g}".format(*point))
    return svg.to_text(plot.root)


def bars(label: str, rows: Sequence[tuple[str, float, float]], x_title: str) -> str:
    """Rows of a name, a value and its margin of error. One within that of 0 is pale."""
    ends = [value + side * margin for _, value, margin in rows for side in (-1, 1)]
    axis, floor = _Axis.around([0, *ends]), _TOP + _BAR * len(rows)
    root = svg.document(_WIDTH, floor + _BOTTOM, "chart", label)
    names = svg.fitted_apart([name for name, _, _ in rows], _MOST_NAME_WIDTH, 11)
    left = max(_LEFT / 2, *(svg.text_width(name, 11) + 12 for name in names))

    def x(value: float) -> float:
        return left + axis.share(value) * (_WIDTH - left - _RIGHT)

    for tick, text in axis.ticks.items():
        svg.add(root, "polyline", "grid", points=svg.points((x(tick), _TOP), (x(tick), floor + 5)))
        svg.add(root, "text", "x", text, x=x(tick), y=floor + 19)
    svg.add(root, "text", "x", x_title, x=(left + _WIDTH - _RIGHT) / 2, y=floor + _BOTTOM - 5)
    for index, (name, value, margin) in enumerate(rows):
        row, y = svg.add(root, "g"), _TOP + _BAR * (index + 0.5)
        svg.add(row, "title", text=f"{name}: {value:.3g} ± {margin:.2g}")
        svg.add(row, "text", "y", names[index], x=left - 8, y=y + 4)
        start, end = sorted([x(0), x(value)])
        style = "bar" if abs(value) > margin else "bar pale"
        svg.add(row, "rect", style, x=start, y=y - 6, width=end - start, height=12)
        whisker = svg.points((x(value - margin), y), (x(value + margin), y))
        svg.add(row, "polyline", "whisker", points=whisker)
    return svg.to_text(root)


def _round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least * 0.999)


def _label(tick: float, step: float) -> str:
    if not 1e-5 <= step < 1e9:
        return f"{tick:.9g}".replace("e+", "e").replace("e-0", "e-")
    unit, suffix = (1e6, "M") if step >= 1e6 else (1e3, "k") if step >= 1e4 else (1, "")
    decimals = max(0, -math.floor(math.log10(step / unit)))
    return f"{tick / unit:,.{decimals}f}{suffix if tick else ''}"

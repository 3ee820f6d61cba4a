"""A forecaster's sections: `history` and `calendar` are inputs, and `forecast` is its end."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from pydantic import field_validator

from trainer.api import (
    Blueprint,
    ConfigError,
    Context,
    Count,
    Field,
    Graph,
    GraphRealizer,
    Name,
    Node,
    Realizer,
    Ref,
    TensorSpec,
)
from trainer_data.network.embeddings import EmbedCategories
from trainer_data.network.series import layers
from trainer_data.network.series.keys import SEASONS, Rows, forecast_keys, is_forecast
from trainer_data.network.series.layers import CALENDAR_PARTS, CalendarPart, SeriesInput

_CALENDAR_WIDTH = 4


class History(Realizer):
    """An input of a forecaster: the label's window, brought to a common scale, as `1:window:1`."""

    name = macro = "history"
    gives_way = True

    scaling: Literal["window", "series"] = Field(
        "window",
        description="A window loses its mean, and is divided by its own spread, or by the usual "
        "change of its whole series.",
    )
    power: float | None = Field(
        None,
        ge=0,
        le=1,
        description="A window of positive values is first raised to this power, where 0 is the "
        "logarithm. By default it is learnt.",
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        offsets = forecast_keys(context).offsets("window")
        refuse_inputs(node)
        inputs = [node.derive("values", SeriesInput.name, [], gives="history", offsets=offsets)]
        if self.scaling == "series":
            inputs.append(_usual_change(node))
        scaled = node.derive("scaled", layers.ScaleWindow.name, inputs, power=self.power)
        return [*inputs, scaled, node.replace(type="identity", inputs=[scaled])]


class Calendar(Realizer):
    """An input of a forecaster: where each step lies in the calendar, as `1:STEPS:unit`."""

    name = macro = "calendar"
    gives_way = True

    unit: Count = Field(description="The width of the output.")
    parts: tuple[CalendarPart, ...] = Field(
        min_length=1, description="Each value of each has a learnt vector.", examples=["month"]
    )
    rows: Rows = Field("ahead", description="The steps that it gives, as for `columns`.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        keys = forecast_keys(context)
        refuse_inputs(node)
        if not keys.time:
            raise ConfigError("a calendar needs the key time in [train_set].", "type")
        given = {"gives": "calendar", "offsets": keys.offsets(self.rows), "parts": self.parts}
        source = node.derive("parts", SeriesInput.name, [], **given)
        sizes = {"sizes": [CALENDAR_PARTS[part] for part in self.parts], "width": _CALENDAR_WIDTH}
        embedding = node.derive("embedding", EmbedCategories.name, [source], **sizes)
        dense = node.replace(type="fully_connected", inputs=[embedding])
        return [source, embedding, dense.with_properties(unit=self.unit)]


class _OnHistory(Realizer):
    gives_way = True

    history: Name | None = Field(
        None, description="The section of `type = history`, if there are several."
    )

    def scaling_outputs(self, context: Context) -> tuple[Ref, Ref, Ref]:
        """The scaled values, where they are present, and what undoes the scaling."""
        forecast_keys(context)
        section = context.find(self.history or "")
        if section is None or section.type != History.macro:
            raise ConfigError("needs one section of type = history, or its name.", "history")
        values, present, scaling = (Ref(f"{self.history}/scaled", output) for output in range(3))
        return values, present, scaling


class Smoothing(_OnHistory):
    """Forecasts the level, trend and seasons of a `history` by exponential smoothing.

    Further inputs of `1:window+forecast:1` are effects, such as those of prices: they are taken
    out of the window, and added to the forecast. The output is `1:forecast:1`.
    """

    name = macro = "smoothing"

    def realize(self, node: Node, context: Context) -> list[Node]:
        inputs = [*node.inputs[:1], self.scaling_outputs(context)[1], *node.inputs[1:]]
        keys = {
            "steps": forecast_keys(context).forecast,
            "seasons": sorted(_seasons(context))[::-1],
        }
        return [node.replace(type=layers.Smooth.name, inputs=inputs).with_properties(**keys)]


class Forecast(_OnHistory):
    """Ends a forecaster: adds its inputs up, undoes the scaling of `history`, and is the loss.

    Each input has a value for each step: `1:forecast:1` or `1:1:forecast`.
    """

    name = macro = "forecast"

    quantiles: tuple[float, ...] = Field(
        (), description="Predicted too, for intervals.", examples=["0.1, 0.9"]
    )
    at_least: float | None = Field(
        None,
        description="The lowest forecast, such as 0 for sales, unless the window is lower.",
    )

    @field_validator("quantiles")
    @classmethod
    def _rise(cls, quantiles: tuple[float, ...]) -> tuple[float, ...]:
        if any(later <= earlier for earlier, later in pairwise([0, *quantiles, 1])):
            raise ValueError("expected rising numbers between 0 and 1")
        return quantiles

    def realize(self, node: Node, context: Context) -> list[Node]:
        values, present, scaling = self.scaling_outputs(context)
        nodes = list(_sum(node, context))
        total, floor = nodes[-1], {"at_least": self.at_least}
        point = node.derive("point", layers.Unscale.name, [total, scaling], **floor)
        reads = [node.derive("row", "flatten", [point]), _usual_change(node)]
        nodes += [point, *reads]
        ends = []
        if self.quantiles:
            keys = {"quantiles": self.quantiles, "season": next(iter(_seasons(context)), 1)}
            spread = node.derive("spread", layers.Quantiles.name, [total, values, present], **keys)
            reads.append(node.derive("edges", layers.Unscale.name, [spread, scaling], **floor))
            nodes += [spread, reads[-1]]
            ends = [node.derive("quantiles", "identity", reads[-1:])]
        loss = node.replace(type=layers.ForecastLoss.name, inputs=reads)
        return [*nodes, loss.with_properties(quantiles=self.quantiles), *ends]


class FindHistory(GraphRealizer):
    """Gives `smoothing` and `forecast` the name of the only `history`."""

    name = "find_history"
    stage = "assemble"
    gives_way = internal = True

    def realize(self, graph: Graph, context: Context) -> Graph:
        names = [node.name for node in graph if node.type == History.macro]
        if len(names) != 1 or not is_forecast(context):  # They may be a plugin's own types.
            return graph

        def lacks_name(node: Node) -> bool:
            is_ours = node.type in (Smoothing.macro, Forecast.macro)
            return is_ours and "history" not in node.properties

        return graph.with_nodes(
            node.with_properties(history=names[0]) if lacks_name(node) else node for node in graph
        )


def takes_history(blueprint: Blueprint) -> bool:
    return any(isinstance(blueprint.graph[p.ref.node].layer, SeriesInput) for p in blueprint.inputs)


def quantiles_of(blueprint: Blueprint) -> dict[str, Sequence[float]]:
    """By the name of the output that has them, if there is one."""
    names = {port.ref.node: port.name for port in blueprint.outputs}
    return {
        names[f"{node.origin.section}/quantiles"]: node.layer.quantiles
        for node in blueprint.graph
        if isinstance(node.layer, layers.Quantiles)
    }


def refuse_inputs(node: Node) -> None:
    if node.inputs:
        key = "input_layers" if "input_layers" in node.origin.keys else "input_shape"
        raise ConfigError(f"its values come from the table, so it takes no {key}.", key)


def _sum(node: Node, context: Context) -> Iterator[Node]:
    """Of its inputs, with a row for each step."""
    by_step, terms = TensorSpec([1, forecast_keys(context).forecast or 1, 1]), list(node.inputs)
    for index, spec in enumerate(context.input_specs):
        if spec.size != by_step.size:
            raise ConfigError(
                f'needs a value for each of {by_step.size} steps, and "{terms[index]}" has {spec}. '
                f"End it in a dense layer with unit = {by_step.size}, after flatten.",
                "input_layers",
            )
        if spec != by_step:
            rows = node.derive(
                f"rows{index}", "reshape", [terms[index]], target_shape=by_step.shape
            )
            terms[index] = rows.ref
            yield rows
    yield node.derive("sum", "addition" if terms[1:] else "identity", terms)


def _usual_change(node: Node) -> Node:
    return node.derive("usual_change", SeriesInput.name, [], gives="usual_change")


def _seasons(context: Context) -> list[int]:
    """Of the calendar's own, those that the window holds twice."""
    keys = forecast_keys(context)
    usual = (n for n in (context.fitted or {}).get(SEASONS, ()) if 2 * n <= (keys.window or 0))
    return [length for length in keys.season or usual if length > 1]


SECTIONS = (History, Calendar, Smoothing, Forecast, FindHistory)

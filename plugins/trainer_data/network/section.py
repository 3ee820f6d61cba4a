"""`type = columns`: an input and an embedding for each column type, and one dense layer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    Blueprint,
    ConfigError,
    Context,
    Count,
    Field,
    Graph,
    GraphRealizer,
    InputLayer,
    Node,
    PureLayer,
    Realizer,
    Specs,
    TensorSpec,
    listing,
    suggest,
)
from trainer_data.network.series.keys import Rows, forecast_keys, is_forecast
from trainer_data.network.series.sections import Calendar, History, refuse_inputs
from trainer_data.network.stored import TypedColumn, stored_columns
from trainer_data.readers.names import column_key

if TYPE_CHECKING:
    from torch import Tensor


class Columns(Realizer):
    """An input of the model: a table's columns, each embedded as its type says, as `1:1:unit`.

    The training set decides the weights' shapes, so a config shows it with a stand-in.
    """

    name = macro = "columns"
    gives_way = True

    unit: Count = Field(description="The width of the output.")
    features: tuple[str, ...] = Field(
        (), description="The columns that it takes. By default, all the features of the table."
    )
    rows: Rows | None = Field(
        None,
        description="In a forecaster, the steps that it gives a row for: the `window`, which is "
        "the default, its `last` step, those `ahead`, or `both`. These two take `known` columns.",
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        refuse_inputs(node)
        features, steps = self._features(context), self._steps(context)
        if columns := stored_columns(context.fitted):
            branches = list(_branches(node, _chosen(features, columns), columns, steps, context))
        else:
            branches = [[node.derive("table", TableInput.name, [], features=features, **steps)]]
        nodes, ends = [each for branch in branches for each in branch], [b[-1] for b in branches]
        if len(ends) > 1:
            nodes.append(node.derive("concat", "concat", ends, axis=3))
        keys = {**node.properties, "unit": self.unit}
        return [*nodes, node.replace(type="fully_connected", inputs=nodes[-1:], properties=keys)]

    def _steps(self, context: Context) -> dict[str, tuple[int, int]]:
        if self.rows or is_forecast(context):
            return {"offsets": forecast_keys(context).offsets(self.rows or "window")}
        return {}

    def _features(self, context: Context) -> Sequence[str]:
        if self.rows not in ("ahead", "both"):
            return self.features
        known = forecast_keys(context).known
        if not known:
            raise ConfigError(f"rows = {self.rows} needs the key known in [train_set].", "rows")
        for name in self.features:
            if column_key(name) not in map(column_key, known):
                message = f'"{name}" is not known ahead: known in [train_set] has {listing(known)}.'
                raise ConfigError(message, "features")
        return self.features or known


def _branches(
    node: Node,
    chosen: Sequence[int],
    columns: Sequence[TypedColumn],
    steps: Mapping[str, tuple[int, int]],
    context: Context,
) -> Iterator[list[Node]]:
    by_type: dict[str, list[int]] = {}
    for place in chosen:
        by_type.setdefault(columns[place].type, []).append(place)
    for name, places in by_type.items():
        own = [columns[place] for place in places]
        keys = {"columns": places, "width": sum(c.width for c in own), "dtype": own[0].dtype}
        source = node.derive(name, TableInput.name, [], **keys, **steps)
        yield [source, *context.column_type(name).embed(source, [c.learnt for c in own])]


def _chosen(features: Sequence[str], columns: Sequence[TypedColumn]) -> list[int]:
    names = [column.name for column in columns]
    places = {column_key(name): place for place, name in enumerate(names)}
    exact = {name: place for place, name in enumerate(names)}
    whole = ",".join(features)  # A list splits a name such as `Weight, kg` in two.
    wanted = [whole] if whole and column_key(whole) in places else features or names
    for name in wanted:
        if column_key(name) not in places:
            hint = suggest(name, names) or f" It has: {listing(names)}."
            raise ConfigError(f'the model has not learnt a column "{name}".{hint}', "features")
    return sorted({exact.get(name, places[column_key(name)]) for name in wanted})


class UnwireColumns(GraphRealizer):
    """A section of `type = columns`, `history` or `calendar` does not read the one above it."""

    name = "unwire_columns"
    stage = "assemble"
    gives_way = internal = True
    after = ("previous_input",)

    def realize(self, graph: Graph, context: Context) -> Graph:
        of_series = [History.macro, Calendar.macro] if is_forecast(context) else []

        def is_wired_by_default(node: Node) -> bool:
            is_input = node.type in (Columns.macro, *of_series)
            is_ours = is_input and context.layer_class(node.type) is None
            return is_ours and "input_layers" not in node.origin.keys

        return graph.with_nodes(
            n.replace(inputs=()) if is_wired_by_default(n) else n for n in graph
        )


class TableInput(PureLayer, InputLayer):
    """The columns of one type, side by side."""

    name = "table_input"
    gives_way = internal = True
    input_count = (0, 0)

    features: tuple[str, ...] = Field((), description="In a stand-in, what its section asks for.")
    columns: tuple[int, ...] = Field((), description="Their places among the learnt columns.")
    width: Count = Field(1, description="The values that they fill.")
    dtype: str = Field("float32", description="The type of those.")
    offsets: tuple[int, int] | None = Field(
        None, description="In a forecaster, its first and last step after the origin."
    )

    @property
    def takes_any_strides(self) -> bool:
        return True

    def sample_shape(self) -> tuple[int, ...]:
        if self.offsets is None:
            return (self.width,)
        return (self.offsets[1] - self.offsets[0] + 1, self.width)

    def sample_dtype(self) -> str:
        return self.dtype

    def sample_is_raw(self) -> bool:
        return True

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [TensorSpec([1, 1, *self.sample_shape()][-3:], self.dtype)]

    def forward(self, x: Tensor) -> Tensor:
        return x


def is_typed(blueprint: Blueprint) -> bool:
    """Whether its inputs take a table's columns by their types, and not as one row of numbers."""
    return takes_columns(blueprint) or any(port.reads for port in blueprint.inputs)


def takes_columns(blueprint: Blueprint) -> bool:
    return any(isinstance(blueprint.graph[p.ref.node].layer, TableInput) for p in blueprint.inputs)

"""Puts the operators that encode a table's columns in front of an exported model."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnxscript.version_converter import convert_version

from trainer.api import Blueprint, Port, TableColumn
from trainer_export.checks.samples import input_ports, relayout
from trainer_export.common.metadata import TENSORS
from trainer_export.common.names import Namespace
from trainer_export.onnx.raw.metadata import describe
from trainer_export.onnx.raw.spellings import with_variants
from trainer_export.onnx.raw.table import DTYPES, NO_DATE, RawTable

_ML_DOMAIN, _ML_OPSET = "ai.onnx.ml", 2
#: The first versions with operators that split and join strings.
_TEXT_OPSET, _TEXT_IR_VERSION = 20, 9
#: Each costs two operators. Past so many, a run of spaces must be a single one.
_MOST_GAPS = 8


def with_columns(file: onnx.ModelProto, table: RawTable, exported: Blueprint) -> onnx.ModelProto:
    """`exported` is the model as `file` has it, perhaps in another layout."""
    model = ir.from_proto(file)
    graph = model.graph
    if "text" in table.forms.values():
        convert_version(model, _TEXT_OPSET)
        model.ir_version, graph.opset_imports[_ML_DOMAIN] = _TEXT_IR_VERSION, _ML_OPSET
    encoder = _Encoder(graph, table, _free_column_names(model, table))
    for value, own, port in zip(
        list(graph.inputs), input_ports(table.model), exported.inputs, strict=True
    ):
        encoded = encoder.input(table.by_input[own.name], own, port)
        ir.convenience.replace_all_uses_with(value, encoded)
        encoded.name = value.name
    graph.inputs.clear()
    graph.inputs.extend(encoder.cells.values())
    graph.insert_before(graph[0], encoder.nodes)
    model.metadata_props.update(describe(table))
    raw = ir.to_proto(model)
    onnx.checker.check_model(raw)
    return raw


def _free_column_names(model: ir.Model, table: RawTable) -> Namespace:
    """Renames the tensors that have a column's name. Returns all the names in use."""
    values = list(_values(model.graph))
    names = Namespace([*table.forms, *table.outputs, *(str(value.name) for value in values)])
    outputs = dict(zip(model.graph.outputs, table.outputs, strict=True))
    renamed = {}
    for value in values:
        name = str(value.name)
        if value in outputs:
            value.name = outputs[value]
        elif name in table.forms or name in table.outputs:
            value.name = names.claim(f"{name}/tensor")
        if value.name != name:
            renamed[name] = value.name
    aliases = json.loads(model.metadata_props[TENSORS])
    aliases = renamed | {layer: renamed.get(name, name) for layer, name in aliases.items()}
    model.metadata_props[TENSORS] = json.dumps(aliases)
    return names


def _values(main: ir.Graph) -> Iterator[ir.Value]:
    for graph in (main, *main.subgraphs()):
        yield from (*graph.inputs, *graph.initializers.values())
        yield from (value for node in graph for value in node.outputs)


class _Encoder:
    def __init__(self, graph: ir.Graph, table: RawTable, names: Namespace) -> None:
        self._graph, self._names = graph, names
        self._node_names = Namespace(str(node.name) for node in graph.all_nodes())
        self.cells = {
            name: ir.val(name, ir.DataType.from_numpy(np.dtype(DTYPES[form])), ["batch"])
            for name, form in table.forms.items()
        }
        self.nodes: list[ir.Node] = []
        self._constants: dict[bytes, ir.Value] = {}

    def input(self, columns: Sequence[TableColumn], own: Port, exported: Port) -> ir.Value:
        """The samples of one of the model's inputs, from the columns that fill it."""
        dtype = ir.DataType.from_numpy(np.dtype(own.dtype))
        parts = []
        for (form, markers), run in groupby(columns, lambda c: (c.form, tuple(c.markers))):
            if form == "numbers":
                parts.append(self._numbers(list(run), markers))
            else:
                parts += map(self._text if form == "text" else self._dates, run)
        rows = self._op("Concat", *(self._op("Cast", p, to=dtype) for p in parts), axis=1)
        places = np.arange(own.spec.size)
        order = relayout([places.reshape(1, *own.shape)], [own], [exported])[0].ravel()
        if (order != places).any():
            rows = self._op("Gather", rows, self._constant(order), axis=1)
        return self._op("Reshape", rows, self._constant([-1, *exported.shape]))

    def _numbers(self, columns: Sequence[TableColumn], markers: Sequence[float]) -> ir.Value:
        values = self._op("Concat", *map(self._upright, columns), axis=1)
        missing = self._op("Or", self._op("IsNaN", values), self._op("IsInf", values))
        for marker in markers:
            is_marker = self._op("Equal", values, self._constant(np.float32(marker)))
            missing = self._op("Or", missing, is_marker)
        fills = np.array([np.nan if c.fill is None else c.fill for c in columns], np.float32)
        return self._op("Where", missing, self._constant(fills), values)

    def _dates(self, column: TableColumn) -> ir.Value:
        seconds = self._upright(column)
        for marker in column.markers:
            is_marker = self._op("Equal", seconds, self._constant(np.int64(marker)))
            seconds = self._op("Where", is_marker, self._constant(np.int64(NO_DATE)), seconds)
        return seconds

    def _text(self, column: TableColumn) -> ir.Value:
        known = with_variants({"": column.unknown, **column.ids})
        gaps = min(_MOST_GAPS, max(word.count(" ") for word in known))
        ids = self._op(
            "LabelEncoder",
            self._respaced(self.cells[column.name], gaps),
            domain=_ML_DOMAIN,
            keys_strings=[word.ljust(len(word) + gaps - word.count(" ")) for word in known],
            values_int64s=list(known.values()),
            default_int64=column.unknown,
        )
        if not column.one_hot:
            return ids
        # `OneHot` would count a negative id from the end.
        return self._op("Equal", ids, self._constant(np.arange(len(column.places))))

    def _respaced(self, cells: ir.Value, gaps: int) -> ir.Value:
        """Each cell's words with one space between them, and more at the end to make up `gaps`."""
        # One more cell, with all the words, makes the result's width the same for any batch.
        widest = self._constant(np.array([" ".join(["word"] * (gaps + 1))], object))
        words = self._op(
            "StringSplit", self._op("Concat", cells, widest, axis=0), outputs=2, maxsplit=gaps
        )
        joined, *others = (
            self._op("Slice", words, self._constant([0, place]), self._constant([-1, place + 1]))
            for place in range(gaps + 1)
        )
        for word in others:
            joined = self._op("StringConcat", joined, self._constant(np.array(" ", object)))
            joined = self._op("StringConcat", joined, word)
        return joined

    def _upright(self, column: TableColumn) -> ir.Value:
        return self._op("Unsqueeze", self.cells[column.name], self._constant([1]))

    def _op(
        self, op_type: str, *inputs: ir.Value, domain: str = "", outputs: int = 1, **attributes: Any
    ) -> ir.Value:
        """The operator's first output."""
        name = self._node_names.claim(f"raw/{op_type}")
        results = [ir.Value(name=self._names.claim(name)) for _ in range(outputs)]
        self.nodes.append(
            ir.node(op_type, inputs, attributes, domain=domain, outputs=results, name=name)
        )
        return results[0]

    def _constant(self, values: Any) -> ir.Value:
        stored = onnx.numpy_helper.from_array(np.asarray(values))
        key = stored.SerializeToString()
        if key not in self._constants:
            name = self._names.claim("raw/constant")
            self._constants[key] = ir.Value(name=name, const_value=ir.tensor(stored))
            self._graph.register_initializer(self._constants[key])
        return self._constants[key]

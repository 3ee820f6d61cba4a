"""Adds layers to an ONNX graph: by their translations, or else as they were traced."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike

from trainer.api import Graph, Model, Node, Ref, TensorSpec
from trainer_export.common.tracing import Part
from trainer_export.common.translations import translate
from trainer_export.onnx.builder import Builder, tensor
from trainer_export.onnx.fragments import Fragment
from trainer_export.onnx.target import Target


class LayerWriter:
    def __init__(self, model: Model, fragments: Mapping[str, Fragment]) -> None:
        """`fragments` has the traced layers by name."""
        self._model, self._fragments = model, fragments
        self._weights: dict[tuple[str, tuple[int, ...]], ir.Value] = {}
        self.builder = Builder()
        self.results: dict[Ref, ir.Value] = {}
        #: The layers that had neither a translation nor a fragment. Blanks stand in for them.
        self.to_trace: dict[str, Part] = {}

    def add_graph(
        self,
        graph: Graph | None,
        inputs: Sequence[ir.Value],
        prepared: Mapping[str, Sequence[ir.Value]] | None = None,
    ) -> list[ir.Value]:
        """`prepared` has what each input layer of the model reads."""
        if graph is None:
            raise TypeError("only a container has a body")
        values = dict(zip(map(Ref, graph.inputs), inputs, strict=False))
        outer_layer = self.builder.layer
        for node in graph.needed_for(graph.outputs).in_order():
            self.builder.layer = node.name
            operands = [values[ref] for ref in node.inputs] or (prepared or {}).get(node.name)
            for index, result in enumerate(self._add_node(node, operands or inputs[:1])):
                values[Ref(node.name, index)] = self.results[Ref(node.name, index)] = result
        self.builder.layer = outer_layer
        return [values[ref] for ref in graph.outputs]

    def paste(self, part: Part, fragment: Fragment, inputs: Sequence[ir.Value]) -> list[ir.Value]:
        node, weights = part.node, {}
        for path, values in part.tensors().items():
            if path in node.weight_shapes:
                weights[path] = self._store(node, path, values.detach())
            else:  # A buffer that is not saved is not shared either.
                weights[path] = self.builder.weight(values.detach(), f"{node.name}/{path}")
        return fragment.paste(self.builder, inputs, weights)

    def _add_node(self, node: Node, inputs: Sequence[ir.Value]) -> Sequence[ir.Value]:
        part = Part.of(node, self._model)
        if node.name in self._fragments:
            return self.paste(part, self._fragments[node.name], inputs)
        body, store = partial(self.add_graph, node.body), partial(self._store, node)
        target = Target(inputs, part.module, body, store, self.builder)
        results = translate(node, "onnx", self._model.blueprint.registry, target)
        if results is None:
            self.to_trace[node.name] = part
            return list(map(batch_of, node.output_specs))
        for result, blank in zip(results, map(batch_of, node.output_specs), strict=True):
            if result.shape is None:
                result.shape, result.type = blank.shape, blank.type
        return results

    def _store(self, node: Node, name: str, values: ArrayLike) -> ir.Value:
        # Layers that share a weight may need it in different arrangements.
        key = f"{node.weight_key}.{name}", np.shape(values)
        if key not in self._weights:
            self._weights[key] = self.builder.weight(values, key[0])
        return self._weights[key]


def batch_of(spec: TensorSpec) -> ir.Value:
    """A tensor that nothing computes yet."""
    return tensor((None, *spec.shape), ir.DataType.from_numpy(np.dtype(spec.dtype)))

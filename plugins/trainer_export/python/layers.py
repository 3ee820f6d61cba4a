"""Any module as source code that needs nothing but torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, fx, nn

from trainer_export.common.names import Namespace
from trainer_export.common.tracing import Part, as_tuple, capture, quietly, same_results
from trainer_export.python.expressions import write_body
from trainer_export.python.members import RESERVED, constructor, declaration, function, identifier


@dataclass(frozen=True)
class LayerCode:
    graph: fx.Graph
    #: The methods of a class, unless one expression does the work.
    methods: Sequence[str]
    tensors: dict[str, Tensor]

    def expression(self, inputs: Sequence[str]) -> str:
        # With longer names for its inputs, it must still be one expression.
        return write_body(self.graph, inputs, str, longest_inlined=math.inf)[1]


def write_layer(part: Part) -> LayerCode:
    """Raises a `ConfigError` that names the layer, if it can't be written."""
    with torch.no_grad(), quietly():
        try:
            return _write(_trace_source(part), part)
        except Exception:  # The first way reads better, and the second follows more of Python.
            try:
                return _write(_trace_operators(part), part)
            except Exception as error:
                raise part.refusal("Python", error) from error


class _Holder(nn.Module):
    """Gives one result bare, and takes the arguments that the layer is really given."""

    def __init__(self, module: nn.Module, unwrap: bool) -> None:
        super().__init__()
        self.layer, self.unwrap = module, unwrap

    def forward(self, *inputs: Any) -> Any:
        result = self.layer(*inputs)
        return result[0] if self.unwrap else result


class _Tracer(fx.Tracer):
    proxy_buffer_attributes = True

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return constructor(m) is not None


def _trace_source(part: Part) -> fx.GraphModule:
    result = part.module(*part.examples())
    holder = _Holder(part.module, not isinstance(result, Tensor) and len(result) == 1)
    symbols: Any = (fx.PH,) * len(part.inputs)  # type: ignore[attr-defined]
    graph = _Tracer().trace(holder, concrete_args=symbols)
    traced = fx.GraphModule(holder, graph)
    if not same_results(traced(*part.examples()), part.module(*part.examples())):
        raise NotImplementedError("it does something else when it is traced")
    return traced


def _trace_operators(part: Part) -> fx.GraphModule:
    traced = capture([part]).module(check_guards=False)
    output = traced.graph.output_node()
    results = as_tuple(output.args[0])
    output.args = (results if len(results) > 1 else results[0],)
    return traced


def _write(traced: fx.GraphModule, part: Part) -> LayerCode:
    names = Namespace(RESERVED)
    members: dict[str, str] = {}
    declarations: list[str] = []
    tensors: dict[str, Tensor] = {}

    def declare(path: str, value: Tensor | nn.Module) -> str:
        name = names.claim(identifier(path.removeprefix("layer.").removeprefix("parts.0.")))
        declarations.append(declaration(name, value))
        state = {"": value} if isinstance(value, Tensor) else value.state_dict(keep_vars=True)
        tensors.update({f"{name}.{key}".rstrip("."): weight for key, weight in state.items()})
        return f"self.{name}"

    def member(path: str) -> str:
        if path not in members:
            members[path] = declare(path, attrgetter(path)(traced))
        return members[path]

    count = len(part.inputs)
    inputs = ["x"] if count == 1 else [f"x{index}" for index in range(count)]
    statements, result = write_body(traced.graph, inputs, member)
    declared = set(map(id, tensors.values()))
    for path, weight in part.module.state_dict(keep_vars=True).items():
        if id(weight) not in declared:  # Inference doesn't use it, but it is not to be lost.
            declare(path, weight)
    methods = []
    if declarations:
        methods.append(function("__init__(self)", ["super().__init__()", *declarations]))
    if declarations or statements:
        methods.append(
            function(f"forward(self, {', '.join(inputs)})", [*statements, f"return {result}"])
        )
    return LayerCode(traced.graph, methods, tensors)

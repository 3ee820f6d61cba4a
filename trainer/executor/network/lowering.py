"""Turns a graph into straight-line Python, so that nothing is interpreted per step."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from torch import Tensor, fx, nn

from trainer.executor.network.strides import laid_out, with_gradient_laid_out
from trainer.graph.graph import Graph, Node
from trainer.graph.layers_torch import as_tuple
from trainer.graph.node import Ref


class Modules(Protocol):
    def module_for(self, node: Node) -> nn.Module: ...


class Program:
    """Generated code that calls the layers' modules.

    It is no module itself. The layers then stand once in a model's `state_dict`, under the user's
    names, however many programs and wrappers call them.
    """

    def __init__(self, code: fx.GraphModule) -> None:
        self.code = code

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.code.forward(*inputs)  # type: ignore[no-any-return]


def lower(
    graph: Graph,
    layers: Modules,
    inputs: Sequence[Ref],
    outputs: Sequence[Ref],
    adapters: Mapping[Ref, nn.Module] | None = None,
) -> Program:
    """The code that computes `outputs` from `inputs`.

    An input with an adapter is the user's data for that input node. Any other is a known value.
    """
    adapters = adapters or {}
    code, root = fx.Graph(), nn.Module()

    def call(module: nn.Module, *arguments: Any) -> fx.Node:
        name = f"layer{len(root._modules)}"
        root.add_module(name, module)
        return code.call_module(name, arguments)

    def guarded(guard: Callable[..., Any], tensors: list[fx.Node], node: Node) -> list[fx.Node]:
        if node.layer.takes_any_strides:
            return tensors
        return [code.call_function(guard, (x, node.channels_last)) for x in tensors]

    arguments = [code.placeholder(f"input{index}") for index in range(len(inputs))]
    values = {ref: x for ref, x in zip(inputs, arguments, strict=True) if ref not in adapters}
    for node in graph.needed_for(outputs, values.keys()).in_order():
        if node.ref in adapters:
            operands = [call(adapters[node.ref], arguments[inputs.index(node.ref)])]
        else:
            operands = [values[ref] for ref in node.inputs] or arguments[:1]
        result = call(layers.module_for(node), *guarded(laid_out, operands, node))
        count = len(node.output_specs)
        results = (
            [code.call_function(only, (result,))]
            if count == 1
            else [code.call_function(operator.getitem, (result, index)) for index in range(count)]
        )
        for index, value in enumerate(guarded(with_gradient_laid_out, results, node)):
            values[Ref(node.name, index)] = value
    code.output(tuple(values[ref] for ref in outputs))
    return Program(fx.GraphModule(root, code))


def only(result: Any) -> Tensor:
    """A layer with one output may return it bare or in a tuple."""
    if isinstance(result, fx.Proxy):  # Unpickling traces the code again, and must keep this call.
        return result.tracer.create_proxy("call_function", only, (result,), {})  # type: ignore[return-value]
    return result if isinstance(result, Tensor) else as_tuple(result)[0]

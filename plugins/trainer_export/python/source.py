"""A model as the source of one PyTorch module, with a line for each layer."""

import re
from collections.abc import Mapping, Sequence

from torch import Tensor

from trainer.api import Graph, Model, Node, Ref
from trainer_export.common.names import Namespace
from trainer_export.common.tracing import Part, edge_parts
from trainer_export.common.translations import translate
from trainer_export.python.layers import write_layer
from trainer_export.python.members import (
    RESERVED,
    Members,
    class_name,
    constructor,
    function,
    identifier,
)
from trainer_export.python.target import Target

_HEAD = '''\
"""A model that was exported by trainer. It needs only torch and safetensors.

{usage}
"""

{imports}

WEIGHTS = Path(__file__).with_suffix(".safetensors")'''


class Source:
    """Users' names reach the text only as identifiers or as string literals."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._classes: dict[str, str] = {}
        self.names, self.members = Namespace(RESERVED), Members()
        #: The module's methods after `forward`, and the functions after the classes.
        self.methods: list[str] = []
        self.functions: list[str] = []

        inputs = [self.names.claim(identifier(port.name)) for port in model.blueprint.inputs]
        #: The variable for a value that only the next line reads.
        self._passing = self.names.claim("h" if "x" in self.names else "x")
        self.text = self._module(inputs, self._forward(inputs))

    def _forward(self, inputs: Sequence[str]) -> list[str]:
        inlets, outlets = edge_parts(self._model)
        lines, prepared = [], {}
        for name, inlet in zip(inputs, inlets, strict=True):
            lines.append(f"{name} = {self._traced(inlet, f'{name}_in', 'inlet', [name])}")
            prepared[inlet.node.name] = name
        results = self.add_graph(self._model.blueprint.graph, inputs, lines, prepared)
        ends = [
            self._traced(outlet, f"{outlet.node.name}_out", "outlet", [result])
            for outlet, result in zip(outlets, results, strict=True)
        ]
        return [*lines, f"return {', '.join(ends)}"]

    def add_graph(
        self, graph: Graph, inputs: Sequence[str], lines: list[str], prepared: Mapping[str, str]
    ) -> list[str]:
        values = dict(zip(map(Ref, graph.inputs), inputs, strict=False))
        nodes = graph.in_order()
        for node, following in zip(nodes, [*nodes[1:], None], strict=True):
            operands = [values[ref] for ref in node.inputs] or [prepared.get(node.name, inputs[0])]
            result, count = self._expression(node, operands, lines), len(node.output_specs)
            if result in operands and result != self._passing and count == 1:
                values[node.ref] = result
                continue
            passed_on = count == 1 and _is_passed_on(node, following, graph)
            target = self._passing if passed_on else self.names.claim(identifier(node.name))
            if target != result:
                lines.append(f"{target} = {result}")
            for index in range(count):
                values[Ref(node.name, index)] = target if count == 1 else f"{target}[{index}]"
        return [values[ref] for ref in graph.outputs]

    def _expression(self, node: Node, inputs: Sequence[str], lines: list[str]) -> str:
        part = Part.of(node, self._model)
        target: Target = _LayerTarget(self, part, inputs, lines)
        if results := translate(node, "py", self._model.blueprint.registry, target):
            for name in node.weight_shapes:  # One that inference doesn't use is not to be lost.
                if f"{node.weight_key}.{name}" not in self.members.own_names:
                    target.weight(name)
            return ", ".join(results)
        if made := constructor(part.module):
            return f"{target.member(made, part.module.state_dict())}({', '.join(inputs)})"
        return self._traced(part, node.weight_key, node.type, inputs)

    def _traced(self, part: Part, name: str, kind: str, inputs: Sequence[str]) -> str:
        code = write_layer(part)
        if not code.methods:
            return code.expression(inputs)
        methods = "\n\n".join(code.methods)
        if methods not in self._classes:
            self._classes[methods] = self.names.claim(class_name(kind))
        member = self.members.module(part, name, f"{self._classes[methods]}()", code.tensors)
        return f"{member}({', '.join(inputs)})"

    def _module(self, inputs: Sequence[str], forward: Sequence[str]) -> str:
        loading = ["if weights is not None:", "    self.load_state_dict(load_file(weights))"]
        setup = ["super().__init__()", *self.members.declarations, *loading, "self.eval()"]
        methods = [
            function("__init__(self, weights=WEIGHTS)", setup),
            function(f"forward(self, {', '.join(inputs)})", forward),
            *self.methods,
        ]
        classes = {"\n\n".join(methods): "Model", **self._classes}
        blocks = [f"class {name}(nn.Module):\n{body}" for body, name in classes.items()]
        code = "\n\n\n".join([*blocks, *dict.fromkeys(self.functions)])
        head = _HEAD.format(usage=self._usage(inputs), imports=_imports(code))
        if self._model.classes:
            head += f"\nCLASSES = {list(self._model.classes)!r}"
        return f"{head}\n\n\n{code}\n"

    def _usage(self, inputs: Sequence[str]) -> str:
        blueprint = self._model.blueprint
        ports = [*blueprint.inputs, *blueprint.outputs]
        outputs = [identifier(blueprint.array_name(port)) for port in blueprint.outputs]
        shapes = [
            f"{name}: [batch, {', '.join(map(str, port.shape))}]"
            for name, port in zip([*inputs, *outputs], ports, strict=True)
        ]
        return "\n".join([f"    {', '.join(outputs)} = Model()({', '.join(inputs)})", "", *shapes])


class _LayerTarget:
    """The `Target` of one layer. `lines` are those of the method that is being written."""

    def __init__(self, source: Source, part: Part, inputs: Sequence[str], lines: list[str]) -> None:
        self._source, self._part, self._lines = source, part, lines
        self.inputs, self.module = inputs, part.module

    def weight(self, name: str) -> str:
        return self._source.members.weight(self._part, name)

    def member(self, constructor: str, tensors: Mapping[str, Tensor]) -> str:
        part = self._part
        return self._source.members.module(part, part.node.weight_key, constructor, tensors)

    def variable(self, name: str, expression: str) -> str:
        name = self._source.names.claim(identifier(name))
        self._lines.append(f"{name} = {expression}")
        return name

    def body(self, inputs: Sequence[str]) -> list[str]:
        return self._add_body(inputs, self._lines)

    def body_method(self, arguments: Sequence[str]) -> str:
        source, lines = self._source, list[str]()
        arguments = list(map(source.names.claim, arguments))
        results = self._add_body(arguments, lines)
        name = source.members.names.claim(identifier(f"{self._part.node.name}_step"))
        signature = f"{name}(self, {', '.join(arguments)})"
        source.methods.append(function(signature, [*lines, f"return [{', '.join(results)}]"]))
        return f"self.{name}"

    def define(self, source: str) -> None:
        self._source.functions.append(source.rstrip())

    def _add_body(self, inputs: Sequence[str], lines: list[str]) -> list[str]:
        if self._part.node.body is None:
            raise TypeError("only a container has a body")
        return self._source.add_graph(self._part.node.body, inputs, lines, {})


def _is_passed_on(node: Node, following: Node | None, graph: Graph) -> bool:
    readers = list(graph.readers(node.name))
    if node.ref in graph.outputs:
        return following is None
    return readers == [following] and readers[0].body is None


def _imports(code: str) -> str:
    lines = {
        "import math": r"\bmath\.",
        "from collections.abc import Callable": r"\bCallable\[",
        "from pathlib import Path\n": "",
        "import torch": r"\btorch\.",
        "from safetensors.torch import load_file": "",
        "from torch import nn": "",
        "from torch.nn import functional as F": r"\bF\.",
    }
    return "\n".join(line for line, use in lines.items() if re.search(use, code))

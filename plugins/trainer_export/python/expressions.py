"""A traced graph as the Python that a person might have written."""

import ast
import builtins
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.nn import functional

from trainer_export.common.names import Namespace

_LONGEST_INLINED = 60
#: By the names that the file imports them under.
_LIBRARIES = {
    "torch": torch,
    "F": functional,
    "torch.linalg": torch.linalg,
    "torch.special": torch.special,
    "torch.fft": torch.fft,
    "math": math,
}
_BINARY = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
    "and_": "&",
    "or_": "|",
    "xor": "^",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
}
_OPERATORS = {
    **{getattr(operator, name): f"({{}}) {sign} ({{}})" for name, sign in _BINARY.items()},
    operator.neg: "-({})",
    operator.invert: "~({})",
    operator.abs: "abs({})",
}


def write_body(
    graph: fx.Graph,
    inputs: Sequence[str],
    member: Callable[[str], str],
    longest_inlined: float = _LONGEST_INLINED,
) -> tuple[list[str], str]:
    """The statements, and the expression of the result. `member` names a module or a tensor.

    Raises `NotImplementedError` for a call of anything but torch.
    """
    texts = dict(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))
    variables, statements = Namespace(inputs), list[str]()
    # Moving an expression to where it is used is safe only if nothing changes in between.
    may_inline = not any(map(_mutates, graph.nodes))
    for node in graph.nodes:
        if node.op == "get_attr" and node.users:
            texts[node] = member(node.target)
        elif node.op.startswith("call") and (node.users or _mutates(node)):
            text = _tidy(_call(node, texts, member))
            is_last = [user.op for user in node.users] == ["output"]
            if may_inline and _uses(node) == 1 and (is_last or len(text) <= longest_inlined):
                texts[node] = text
            else:
                texts[node] = variables.claim(f"t{len(statements)}")
                statements.append(f"{texts[node]} = {text}" if node.users else text)
    return statements, _tidy(literal(graph.output_node().args[0], texts))


def literal(value: Any, texts: dict[fx.Node, str] | None = None) -> str:
    match value:
        case fx.Node() if texts:
            return texts[value]
        case float() if not math.isfinite(value):
            return f'float("{value}")'
        case None | bool() | int() | str():
            return repr(value)
        case float():
            return repr(float(value))
        case tuple():
            return f"({_tuple_items([literal(item, texts) for item in value])})"
        case list():
            return f"[{', '.join(literal(item, texts) for item in value)}]"
        case torch.dtype() | torch.layout() | torch.memory_format():
            return str(value)
        case torch.device():
            return repr(str(value))
    raise NotImplementedError(f"it uses a {type(value).__name__}, which plain code can't spell")


def _call(node: fx.Node, texts: dict[fx.Node, str], member: Callable[[str], str]) -> str:
    target: Any = node.target
    if target is operator.getitem:
        return f"({literal(node.args[0], texts)})[{_index(node.args[1], texts)}]"
    given = [literal(argument, texts) for argument in node.args]
    if target in _OPERATORS:
        return _OPERATORS[target].format(*given)
    if target is builtins.getattr:
        return f"({given[0]}).{node.args[1]}"
    given += [f"{key}={literal(value, texts)}" for key, value in node.kwargs.items()]
    if node.op == "call_method":
        return f"({given[0]}).{target}({', '.join(given[1:])})"
    callee = member(target) if node.op == "call_module" else _function(target)
    return f"{callee}({', '.join(given)})"


def _index(value: Any, texts: dict[fx.Node, str]) -> str:
    if isinstance(value, tuple) and value:
        return _tuple_items([_index(item, texts) for item in value])
    if isinstance(value, slice):
        ends = value.start, value.stop, value.step
        return ":".join("" if end is None else literal(end, texts) for end in ends)
    return "..." if value is Ellipsis else literal(value, texts)


def _tuple_items(items: Sequence[str]) -> str:
    return f"{items[0]}," if len(items) == 1 else ", ".join(items)


def _function(function: Any) -> str:
    if getattr(function, "namespace", None) == "aten":
        return f"torch.ops.{function}".removesuffix(".default")
    for prefix, library in _LIBRARIES.items():
        for name, candidate in vars(library).items():
            if candidate is function and not name.startswith("_"):
                return f"{prefix}.{name}"
    raise NotImplementedError(f"it calls {function}, which is no part of torch")


def _mutates(node: fx.Node) -> bool:
    name = str(getattr(node.target, "__name__", node.target)).partition(".")[0]
    in_place = name.endswith("_") and node.target not in _OPERATORS
    if node.op == "call_module":
        module = node.graph.owning_module
        return bool(module and getattr(module.get_submodule(str(node.target)), "inplace", False))
    return node.op.startswith("call") and (in_place or bool(node.kwargs.get("inplace")))


def _uses(node: fx.Node) -> int:
    arguments: list[fx.Node] = []
    for user in node.users:
        fx.map_arg((user.args, user.kwargs), arguments.append)
    return arguments.count(node)


def _tidy(expression: str) -> str:
    """Without the parentheses that it doesn't need."""
    return ast.unparse(ast.parse(expression))

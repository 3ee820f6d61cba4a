"""Notes the operators that a function runs, those of its backward pass included.

`make_fx` does the same, but importing it takes longer than loading a compiled program does.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

from trainer_engines.compiling.failures import Uncompilable

aten = torch.ops.aten
#: By operator, what is recorded in its place. It may give `NotImplemented`.
Rules = Mapping[Any, Callable[..., Any]]

_READS = "a layer or a loss looks at a tensor's values in Python, as padding and loops that stop do"
_REPLACES = "a layer or a loss replaces a tensor's data"
_READERS = (Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__dlpack__)
_REPLACERS = (vars(torch._C.TensorBase)["data"].__set__, Tensor.resize_)


@dataclass(frozen=True)
class Draw:
    """Random numbers that depend on no tensor, and so can be drawn before the rest runs."""

    op: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    def __call__(self) -> Tensor:
        drawn: Tensor = self.op(*self.args, **self.kwargs)
        return drawn


@dataclass(frozen=True)
class Recording:
    graph: fx.Graph
    #: The graph's inputs, each group in the order of its placeholders.
    given: Sequence[Tensor]
    held: Sequence[Tensor]
    draws: Sequence[Callable[[], Tensor]]
    #: The places in `held` of constants that the function makes anew each time.
    literals: frozenset[int]
    results: Sequence[Tensor]

    def arguments(self, given: Sequence[Tensor]) -> list[Tensor]:
        return [*given, *self.held, *(draw() for draw in self.draws)]

    def repeats(self, other: "Recording") -> bool:
        return str(self.graph) == str(other.graph) and all(
            torch.equal(ours, theirs) if place in self.literals else ours is theirs
            for place, (ours, theirs) in enumerate(zip(self.held, other.held, strict=True))
        )


def record(
    function: Callable[[], Sequence[Tensor]], given: Sequence[Tensor], rules: Sequence[Rules]
) -> Recording:
    """It leaves every tensor, and torch's generator, as it was."""
    recorder = _Recorder(given, rules)
    try:
        with torch.random.fork_rng(devices=[]), _Watch(), recorder:
            results = function()
    finally:
        for tensor, before in recorder.held:
            tensor.data.copy_(before)
    return recorder.finished(results)


class _Watch(TorchFunctionMode):
    """For what never reaches an operator."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in _READERS:
            raise Uncompilable(_READS)
        if function in _REPLACERS:
            raise Uncompilable(_REPLACES)
        if function is torch.nn.functional.one_hot and len(args) == 2 and args[1] > 0:
            return (args[0].unsqueeze(-1) == torch.arange(args[1])).long()  # Without its check.
        return function(*args, **kwargs or {})


class _Recorder(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or else torch imports it.

    def __init__(self, given: Sequence[Tensor], rules: Sequence[Rules]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._graph, self._given, self._rules = fx.Graph(), given, rules
        self._nodes: Any = WeakIdKeyDictionary()
        for tensor in given:
            self._nodes[tensor] = self._graph.placeholder(f"given{len(self._graph.nodes)}")
        self._ends = self._graph.placeholder("after_held"), self._graph.placeholder("after_draws")
        #: Weights, buffers and the like, each with a copy of its values.
        self.held: list[tuple[Tensor, Tensor]] = []
        self._draws: list[Callable[[], Tensor]] = []
        self._literals: set[int] = set()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        for rule in (rules[op] for rules in self._rules if op in rules):
            with self:
                if (result := rule(*args, **kwargs)) is not NotImplemented:
                    return result
        if op.overloadpacket is aten.set_:
            raise Uncompilable(_REPLACES)
        if _depends_on_values(op, args):
            raise Uncompilable(_READS)
        if torch.Tag.nondeterministic_seeded in op.tags and "attention" not in op.name():
            return self._draw(op, args, kwargs)
        if op is aten.lift_fresh.default:
            self._literals.add(len(self.held))
            op = aten.clone.default
        node = self._graph.call_function(op, *tree_map_only(Tensor, self._node, (args, kwargs)))
        result = op(*args, **kwargs)
        if isinstance(result, Tensor):
            self._nodes[result] = node
        for index, part in enumerate(result if isinstance(result, tuple | list) else ()):
            if isinstance(part, Tensor):
                self._nodes[part] = self._graph.call_function(operator.getitem, (node, index))
        return result

    def finished(self, results: Sequence[Tensor]) -> Recording:
        self._graph.output(tuple(map(self._node, results)))
        for end in self._ends:
            self._graph.erase_node(end)
        held = [tensor for tensor, _ in self.held]
        literals = frozenset(self._literals)
        return Recording(self._graph, self._given, held, self._draws, literals, results)

    def _node(self, tensor: Tensor) -> Any:
        if tensor.layout != torch.strided or tensor.is_complex():
            raise Uncompilable("it has sparse or complex tensors")
        if tensor not in self._nodes:
            self._nodes[tensor] = self._input(f"held{len(self.held)}", self._ends[0])
            self.held.append((tensor, tensor.detach().clone()))
        return self._nodes[tensor]

    def _input(self, name: str, end: fx.Node) -> fx.Node:
        with self._graph.inserting_before(end):
            return self._graph.placeholder(name)

    def _draw(self, op: Any, args: Any, kwargs: Any) -> Tensor:
        name, tensors = op.overloadpacket.__name__, list(filter(torch.is_tensor, args))
        others = (x for x in tree_leaves(kwargs) if isinstance(x, Tensor | torch.Generator))
        if len(tensors) > name.endswith(("_", "_like")) or next(others, None) is not None:
            raise Uncompilable(f"{name} draws numbers that depend on a tensor, or a generator")
        draw = Draw(op, [torch.empty_like(args[0]), *args[1:]] if tensors else args, kwargs)
        drawn = draw()
        self._nodes[drawn] = self._input(f"drawn{len(self._draws)}", self._ends[1])
        self._draws.append(draw)
        with self:
            return args[0].copy_(drawn) if name.endswith("_") else drawn.clone()


def _depends_on_values(op: Any, args: Any) -> bool:
    if op is aten.index.Tensor:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags))

"""Puts roundings where an 8-bit file has them: before a layer with weights, and after it.

A file folds batch normalization and a ReLU into the layer before them, so those come first.
"""

from trainer.api import Affine, BatchNorm, Graph, Node, Ref, TrainingOnly
from trainer_export.rounding.layer import RoundedWeight, Rounding

#: Their results have the steps of their input.
_MOVING = {"flatten", "reshape", "permute", "identity", "channel_shuffle"}
_SUMS = {"addition", "add"}


def mark_of(node: Node) -> RoundedWeight | None:
    return next((each for each in node.reparametrizations if isinstance(each, RoundedWeight)), None)


def marked(node: Node, axis: int | None = None) -> Node:
    """The mark comes last, so that it rounds what `lora` and others make of a weight."""
    others = (each for each in node.reparametrizations if not isinstance(each, RoundedWeight))
    marks = *others, RoundedWeight(axis=axis)
    return node if marks == node.reparametrizations else node.replace(reparametrizations=marks)


def with_roundings(graph: Graph, *, everywhere: bool = False) -> Graph:
    """Around the marked layers or, with `everywhere`, around all."""
    if not all(node.resolution for node in graph.walk()):
        return graph
    placing = _Placing(graph)
    for node in graph.in_order():
        if node.body:
            body = with_roundings(node.body, everywhere=everywhere)
            if body != node.body:
                placing.changed[node.name] = node.replace(body=body)
        elif everywhere or mark_of(node):
            placing.add_around(node)
    return placing.result()


class _Placing:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.changed: dict[str, Node] = {}
        #: By the tensor that each rounds.
        self._roundings: dict[Ref, Node] = {}
        #: The tensors that all their readers get rounded.
        self._ends: set[Ref] = set()
        #: The other nodes that read a rounding.
        self._readers: set[str] = set()

    def add_around(self, node: Node) -> None:
        if affine := node.trait(Affine):
            self.changed[node.name] = marked(node, affine.weight_axis)
            source, reader = self._origin(node.inputs[0], node)
            if not self._is_rounded(source):
                self._add(source, node, "rounded_input")
                self._readers.add(reader.name)
        elif node.type not in _SUMS or not all(
            self._is_rounded(self._origin(ref, node)[0]) for ref in node.inputs
        ):
            return
        last = self._last_of_chain(node)
        if any(n.type != Rounding.name for n in self._graph.readers(last.name) or [last]):
            self._add(last.ref, node, "rounded")
            self._ends.add(last.ref)

    def result(self) -> Graph:
        def follow(ref: Ref, reader: str) -> Ref:
            is_moved = ref in self._ends or (reader in self._readers and ref in self._roundings)
            return self._roundings[ref].ref if is_moved else ref

        graph = self._graph
        after: dict[str, list[Node]] = {}
        for ref, rounding in self._roundings.items():
            after.setdefault(ref.node, []).append(rounding)
        nodes = [rounding for name in graph.inputs for rounding in after.get(name, ())]
        for node in graph:
            inputs = tuple(follow(ref, node.name) for ref in node.inputs)
            nodes.append(self.changed.get(node.name, node).replace(inputs=inputs))
            nodes += after.get(node.name, ())
        return Graph(tuple(nodes), graph.inputs, tuple(follow(ref, "") for ref in graph.outputs))

    def _add(self, ref: Ref, owner: Node, suffix: str) -> None:
        rounding = owner.derive(suffix, Rounding.name, [ref])
        # The limits follow the data even where the weights are frozen or shared.
        rounding = rounding.replace(frozen=False, first_epoch=1, shared_key="")
        self._roundings.setdefault(ref, rounding)

    def _is_rounded(self, ref: Ref) -> bool:
        is_rounding = ref.node in self._graph and self._graph[ref.node].type == Rounding.name
        return is_rounding or ref in self._ends

    def _origin(self, ref: Ref, reader: Node) -> tuple[Ref, Node]:
        """Where the values were computed, and the node that reads them there."""
        while ref.node in self._graph and _only_moves(node := self._graph[ref.node]):
            if ref in self._ends:
                break
            ref, reader = node.inputs[0], node
        return ref, reader

    def _last_of_chain(self, node: Node) -> Node:
        last = node
        while len(readers := self._graph.readers(node.name)) == 1:
            if node.ref in self._graph.outputs:
                break
            node = readers[0]
            if node.properties.get("activation") and node.type == "activation":
                return node if node.layer.model_dump()["activation"] in ("relu", "relu6") else last
            if node.trait(BatchNorm):
                last = node
            elif not node.trait(TrainingOnly):
                break
        return last


def _only_moves(node: Node) -> bool:
    if len(node.inputs) != 1:
        return False
    if node.type == "pooling2d":
        return node.layer.model_dump()["pooling"] in ("max", "average")
    return node.type in _MOVING or node.trait(TrainingOnly) is not None

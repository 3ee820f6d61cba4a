"""One walk over a graph that realizes each node completely, and then finds its shapes.

Going node by node, rather than realizer by realizer, means that everything upstream of a node is
already plain. So a realizer always sees true input shapes, whichever plugins made them.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, MutableMapping, Sequence
from itertools import count

from trainer.errors import ConfigError, listing
from trainer.graph.graph import Graph, Node
from trainer.graph.layers import Container, Layer
from trainer.graph.node import Ref
from trainer.graph.specs import Specs
from trainer.plugin.realizers import Context, Realizer
from trainer.realize.passes import checking
from trainer.realize.passes.checking import Value
from trainer.realize.passes.rewriting import apply_realizer, next_realizer
from trainer.realize.passes.workspace import Workspace

Outputs = tuple[Ref, ...]
ContextFactory = Callable[["Sweep", Node], Context]


class Sweep:
    def __init__(
        self,
        workspace: Workspace,
        realizers: Sequence[type[Realizer]],
        context_for: ContextFactory,
        declared: MutableMapping[str, Node] | None = None,
    ) -> None:
        self.workspace = workspace
        self.realizers = realizers
        self.context_for = context_for
        #: Shared with the sweeps of bodies, since names are unique in the whole model.
        self.declared = {} if declared is None else declared
        #: What a name stands for, now that its node has been replaced.
        self._outputs: dict[str, Outputs] = {}
        self._values: dict[Ref, Value] = {}
        self._cut_off: set[str] = set()

    def run(self, graph: Graph, inputs: Iterable[Value] = (), depth: int = 0) -> Graph:
        self._outputs.update({name: (Ref(name),) for name in graph.inputs})
        self._values.update(zip(map(Ref, graph.inputs), inputs, strict=False))
        nodes = self._realize_all(graph, (), depth)
        outputs = graph.outputs
        if graph.nodes:
            outputs = tuple(self._follow(ref, graph.nodes[-1]) for ref in outputs)
        if graph.inputs and not outputs:  # A body that names no outputs has its last node's.
            outputs = self._outputs[graph.nodes[-1].name]
        elif graph.inputs:
            nodes = self._keep_needed(nodes, outputs)
        return Graph(tuple(nodes), graph.inputs, outputs)

    def input_values(self, node: Node) -> list[Value] | None:
        """`None` where a mistake upstream hides a shape."""
        values = [self._values[ref] for ref in node.inputs if ref in self._values]
        return values if len(values) == len(node.inputs) else None

    def _realize_all(self, graph: Graph, settled: Collection[Ref], depth: int) -> list[Node]:
        """Realize the nodes in the order of their connections, and give them in file order."""
        self.declared.update({node.name: self.declared.get(node.name, node) for node in graph})
        in_cycle = self._report_cycles(graph)
        placed: dict[str, list[Node]] = {}
        for node in graph.in_order():
            if node.name not in in_cycle:
                inputs = tuple(
                    ref if ref in settled and ref.node not in graph else self._follow(ref, node)
                    for ref in node.inputs
                )
                node = node if inputs == node.inputs else node.replace(inputs=inputs)
            placed[node.name], self._outputs[node.name] = self._realize(node, depth)
        return [node for original in graph for node in placed[original.name]]

    def _realize(self, node: Node, depth: int) -> tuple[list[Node], Outputs]:
        workspace = self.workspace
        if node.resolution:
            return self._finish(node, depth)
        if node.name in workspace.faulty:  # An earlier sweep has reported it.
            return self._give_up(node)
        try:
            node = checking.settle_unknown_keys(node, workspace)
            work = next_realizer(node, self.realizers, workspace)
        except ConfigError as clash:
            workspace.diagnostics.error(str(clash), node.origin, clash.problems[0].key)
            return self._give_up(node)
        if work is None:
            return self._finish(node, depth)

        realizer, keys = work
        context = self.context_for(self, node)
        replacement = apply_realizer(realizer, keys, node, context, workspace, depth)
        if replacement is None and realizer.macro:
            return self._give_up(node)
        if replacement is None:
            nodes, outputs = self._realize(node.without(*keys), depth)
            workspace.faulty.update(ref.node for ref in outputs)
            return nodes, outputs
        return self._realize_replacement(node, self._avoid_clashes(replacement, node), depth + 1)

    def _realize_replacement(self, old: Node, new: Graph, depth: int) -> tuple[list[Node], Outputs]:
        new = Graph(new.nodes, tuple(ref.node for ref in old.inputs), new.outputs)
        nodes = self._realize_all(new, set(old.inputs), depth)
        if not new.outputs:
            return nodes, self._outputs[new.nodes[-1].name] if new.nodes else old.inputs
        outputs = tuple(
            ref if ref in old.inputs and ref.node not in new else self._follow(ref, old)
            for ref in new.outputs
        )
        return self._keep_needed(nodes, outputs), outputs

    def _keep_needed(self, nodes: list[Node], outputs: Outputs) -> list[Node]:
        """An output that reaches into a node leaves the rest of that node without a reader."""
        if self.workspace.diagnostics.failed:
            return nodes
        needed = Graph(tuple(nodes)).needed_for(outputs)
        self._cut_off.update(node.name for node in nodes if node.name not in needed)
        return list(needed)

    def _finish(self, node: Node, depth: int) -> tuple[list[Node], Outputs]:
        workspace = self.workspace
        workspace.count(1, node.origin)
        layer = checking.parse_layer(node, workspace)
        if layer is None:
            return self._give_up(node)
        with workspace.running(type(layer), node.origin):
            checking.check_input_count(node, layer)
            inputs = self.input_values(node)
            node, body_outputs = self._realize_body(node, layer, inputs, depth)
            if inputs is None or body_outputs is None:
                return [node], (node.ref,)
            node = node.replace(resolution=checking.resolve(node, layer, inputs, body_outputs))
            outputs = tuple(Ref(node.name, index) for index in range(len(node.output_specs)))
            for ref, spec in zip(outputs, node.output_specs, strict=True):
                self._values[ref] = Value(spec, node.origin)
            return [node], outputs
        return self._give_up(node)

    def _realize_body(
        self, node: Node, layer: Layer, inputs: Sequence[Value] | None, depth: int
    ) -> tuple[Node, Specs | None]:
        if not isinstance(layer, Container) or node.body is None:
            return node, ()
        values = []
        if inputs is not None:
            try:
                specs = layer.body_specs(tuple(value.spec for value in inputs))
            except ConfigError as error:
                raise checking.name_inputs(error, node, inputs) from None
            origins = [value.origin for value in inputs] + [node.origin] * len(specs)
            values = list(map(Value, specs, origins))
        inner = Sweep(self.workspace, self.realizers, self.context_for, self.declared)
        body = inner.run(node.body, values, depth + 1)
        outputs = [inner._values[ref].spec for ref in body.outputs if ref in inner._values]
        known = len(outputs) == len(body.outputs)
        return node.replace(body=body), tuple(outputs) if known else None

    def _give_up(self, node: Node) -> tuple[list[Node], Outputs]:
        self.workspace.faulty.add(node.name)
        return [node.replace(body=None)], (node.ref,)

    def _follow(self, ref: Ref, reader: Node) -> Ref:
        """The output of a plain node that `ref` has come to mean."""
        outputs = self._outputs.get(ref.node)
        if outputs is None:
            self._report_unknown(ref.node, reader)
            return ref
        if ref.output < len(outputs):
            if outputs[ref.output].node not in self._cut_off:
                return outputs[ref.output]
            message = f"reads {ref}, which is left out: its section's outputs don't need it."
            self.workspace.diagnostics.error(message, reader.origin, "input_layers")
            return Ref(checking.UNREADABLE)
        if all(output in self._values for output in outputs):
            count = "only output 0" if len(outputs) == 1 else f"outputs 0 to {len(outputs) - 1}"
            hint = " A key such as activation or flatten leaves one output." * (
                len(outputs) == 1 and outputs[0].node != ref.node
            )
            message = f'reads {ref}, but "{ref.node}" has {count}.{hint}'
            self.workspace.diagnostics.error(message, reader.origin, "input_layers")
        self.workspace.miswired = True
        return ref

    def _report_unknown(self, name: str, reader: Node) -> None:
        workspace = self.workspace
        workspace.miswired = True
        if any(name.startswith(f"{faulty}/") for faulty in workspace.faulty):
            return
        near = self.declared.keys() - {reader.name}
        # A node with a body reads on behalf of the nodes in it.
        while inner := next((n for n in reader.body or () if name in dict(n.inputs)), None):
            near |= {node.name for node in reader.body or () if node is not inner}
            reader = inner
        if name in self.declared:
            message = f'cannot read "{name}" from here: it is in a loop, distributed, or later.'
        else:
            message = f'unknown layer "{name}".{workspace.diagnostics.suggest(name, near)}'
        workspace.diagnostics.error(message, reader.origin, "input_layers")

    def _report_cycles(self, graph: Graph) -> set[str]:
        for cycle in graph.cycles():
            self.workspace.miswired = True
            chain = listing([*cycle, cycle[0]]).replace(", ", " reads ")
            message = f"the layers form a cycle: {chain}."
            self.workspace.diagnostics.error(message, graph[cycle[0]].origin, "input_layers")
        return {name for cycle in graph.cycles() for name in cycle}

    def _avoid_clashes(self, replacement: Graph, old: Node) -> Graph:
        """Number a generated name that the user, or another realizer, has taken."""
        if len({node.name for node in replacement}) < len(replacement):
            message = "a realizer returned two nodes with one name."
            raise self.workspace.diagnostics.abort(message, old.origin)
        renames = {
            node.name: next(n for i in count(2) if (n := f"{node.name}_{i}") not in self.declared)
            for node in replacement
            if node.name != old.name and node.name in self.declared
        }
        for name in renames.keys() & {ref.node for ref in old.inputs}:
            message = f'reads "{name}", and makes a node of that name too. Rename one of them.'
            raise self.workspace.diagnostics.abort(message, old.origin)
        return _renamed(replacement, renames) if renames else replacement


def _renamed(graph: Graph, names: Mapping[str, str]) -> Graph:
    def move(refs: Outputs) -> Outputs:
        return tuple(Ref(names.get(ref.node, ref.node), ref.output) for ref in refs)

    nodes = (n.replace(name=names.get(n.name, n.name), inputs=move(n.inputs)) for n in graph)
    return Graph(tuple(nodes), graph.inputs, move(graph.outputs))

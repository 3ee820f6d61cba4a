"""Splits a recurrent block into what runs once and what runs in each step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trainer.api import ConfigError, Graph, Node, Ref, listing
from trainer_realizers.blocks.binding import Binding, connect, read_by
from trainer_realizers.blocks.scopes import Scope
from trainer_realizers.blocks.sequences import COUNTER_SPEC, step_spec
from trainer_realizers.blocks.zero_states import shapes_of_zeros
from trainer_realizers.layout import COUNTER
from trainer_realizers.wiring import Alias


@dataclass(frozen=True)
class Recurrence:
    scope: Scope
    #: Runs once, under its final names. Its outputs are the first values of the states.
    start: Graph
    #: Under the block's own names. Its outputs are the new states, and then the results.
    step: Graph
    #: The names under which a step reads its states.
    states: Sequence[Ref]
    #: By the name that a step reads, the outer values of which it gets a part, or the whole.
    sequences: Mapping[Ref, Ref]
    invariants: Mapping[Ref, Ref]
    #: The block's outputs, followed by what else can be reached from outside.
    results: Sequence[Ref]

    def finish(self, nodes: Sequence[Node]) -> Graph:
        """The last of `nodes` has the results. `NAME/layer` becomes another name for each."""
        node, holder = self.scope.node, nodes[-1].name
        outputs = {ref: Ref(holder, index) for index, ref in enumerate(self.results)}
        aliases = [
            node.derive(name, Alias.macro, [outputs[r] for r in sorted(outputs) if r.node == name])
            for name in dict.fromkeys(ref.node for ref in self.results)
            if Ref(name) in outputs and name in self.step
        ]
        return Graph((*self.start, *nodes, *aliases), outputs=tuple(outputs.values()))


def analyse(binding: Binding, scope: Scope) -> Recurrence:
    block, node, body = scope.block, scope.node, binding.body
    sequences = _sequences(binding, scope)
    known = {
        COUNTER: COUNTER_SPEC,
        **dict(zip(binding.given, scope.context.input_specs, strict=True)),
    }
    known |= {name: step_spec(known[name], block.steps) for name in sequences}
    zeros = {
        name: node.derive(f"zeros-{index}", "constant", [], shape=spec.shape)
        for index, (name, spec) in enumerate(shapes_of_zeros(binding, known, scope).items())
    }
    given = {**binding.given, **{name: constant.ref for name, constant in zeros.items()}}

    start = body.needed_for(filter(None, (read_by(slot, body) for slot in block.recurrent_input)))
    if _free_names(start) & {COUNTER, *sequences}:
        message = "a state cannot start from something that differs from step to step."
        raise ConfigError(message, "recurrent_input")
    start = scope.insert(start, given, "/start")

    states = [Ref(f"<state {index}>") for index in range(len(block.recurrent_input))]
    results = _results(body, scope)
    step = connect(body, dict(zip(block.recurrent_input, states, strict=True)))
    step = step.needed_for([*block.recurrent_output, *results])
    read = _free_names(step)
    invariants = {name: given[name] for name in given if name in read and name not in sequences}
    start = start.with_nodes([*zeros.values(), *start])
    return Recurrence(scope, start, step, states, sequences, invariants, results)


def _results(body: Graph, scope: Scope) -> list[Ref]:
    block = scope.block
    ends = block.end_layers or [ref for ref in body.outputs if ref != block.keep_going]
    named = list(dict.fromkeys([*ends, *block.step_outputs]))
    # `NAME/cell(1)` can only be a name for output 1 if output 0 is there as well.
    earlier = (Ref(ref.node, index) for ref in named for index in range(min(ref.output, 100)))
    return list(dict.fromkeys([*named, *earlier]))


def _sequences(binding: Binding, scope: Scope) -> dict[Ref, Ref]:
    """An input is named as it is outside, or by the input section that it is bound to."""
    body, given, written = binding.body, binding.given, scope.layout.written_inputs
    sequences = {}
    for ref in scope.block.input_is_sequence:
        names = [name for name, outer in zip(given, written, strict=False) if outer == ref]
        names = names or list(body[ref.node].inputs[:1] if ref.node in body else [ref])
        if not names or names[0] not in given:
            message = f'"{ref}" is not an input of the block. Those are: {listing(written)}.'
            raise ConfigError(message, "input_is_sequence")
        sequences.update({name: given[name] for name in names})
    return sequences


def _free_names(graph: Graph) -> set[Ref]:
    reads = (*graph.outputs, *(ref for node in graph for ref in node.inputs))
    return {ref for ref in reads if not graph.owner(ref.node)}

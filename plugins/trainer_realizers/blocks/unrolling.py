"""`unroll_for`: a copy of the block for each step, made of layers that any format has."""

from trainer.api import Context, Graph, Node, Realizer, Ref
from trainer_realizers.blocks.loops import Step
from trainer_realizers.blocks.recurrence import Recurrence
from trainer_realizers.blocks.scopes import Scope
from trainer_realizers.layout import COUNTER
from trainer_realizers.wiring import Alias


def unroll(recurrence: Recurrence) -> Graph:
    scope, firsts = recurrence.scope, recurrence.start.outputs
    node, block = scope.node, scope.block
    body = recurrence.step.with_nodes(
        inner.replace(type=Alias.macro) if inner.type == Step.name else inner
        for inner in recurrence.step
    )
    splits = {
        name: _split(sequence, f"steps-{index}", scope)
        for index, (name, sequence) in enumerate(recurrence.sequences.items())
    }
    nodes = [part for split in splits.values() for part in split]
    states, checks, history = firsts, [], []
    for step in range(block.steps):
        counter = node.derive(str(step), "constant", [], value=step)
        given = {**recurrence.invariants, COUNTER: counter.ref}
        given |= {name: Ref(split[-1].name, step) for name, split in splits.items()}
        given |= zip(recurrence.states, states, strict=True)
        copy = scope.insert(body, given, f"/{step}")
        nodes += [counter, *copy]
        states = copy.outputs[: len(firsts)]
        history.append(copy.outputs[len(firsts) :])
        if step == 0:  # Later steps read through the checks, so a misfit is reported once.
            checks = [
                node.derive(f"state-{i}", Alias.macro, [states[i], firsts[i]], starts_as=str(name))
                for i, name in enumerate(block.recurrent_output)
            ]
            nodes, states = nodes + checks, tuple(check.ref for check in checks)

    results = list(history[-1])
    for index, ref in enumerate(recurrence.results):
        if ref in block.as_sequence:
            suffix = f"{ref.node}/concat_{ref.output}"
            nodes.append(node.derive(suffix, Stack.macro, [refs[index] for refs in history]))
            results[index] = nodes[-1].ref
    needed = Graph(tuple(nodes)).needed_for([*results, *(check.ref for check in checks)])
    # Outputs that nobody reads must not become ends of the model, so one node holds them all.
    holder = node.replace(type="identity", properties={}, inputs=results, body=None)
    return recurrence.finish([*needed, holder])


def _split(sequence: Ref, suffix: str, scope: Scope) -> list[Node]:
    """The outputs of the last of these nodes are the steps."""
    node = scope.node
    shape = scope.context.input_specs[node.inputs.index(sequence)].shape
    if len(shape) == 3:
        return [node.derive(suffix, "split", [sequence], axis=2)]
    steps, channels, *image = shape
    merged = node.derive(
        f"{suffix}-merged", "reshape", [sequence], target_shape=[steps * channels, *image]
    )
    return [merged, node.derive(suffix, "split", [merged], axis=1, split_number=steps)]


class Stack(Realizer):
    """Makes a sequence of its inputs."""

    name, macro = "stack", "<stack>"
    internal = True

    def realize(self, node: Node, context: Context) -> list[Node]:
        sequence = context.input_specs[0].over_time(len(node.inputs))
        if len(sequence.shape) == 3:
            return [node.replace(type="concat", properties={"axis": 2})]
        joined = node.replace(type="concat", properties={"axis": 1})
        return [joined, joined.then("reshape", target_shape=sequence.shape)]

"""Follows the steps of padded inputs through a graph, and keeps the padding out of its results."""

from dataclasses import replace

from trainer.api import (
    AddsLoss,
    AlongAxes,
    ConfigError,
    Container,
    Context,
    Graph,
    GraphRealizer,
    InputLayer,
    Loss,
    Node,
    Ref,
    TakesMask,
    TensorSpec,
)
from trainer_layers.bases import Causal, Maskable, MovesAxes, ReadsZeros, UndefinedAtZero
from trainer_layers.convolution import Convolution
from trainer_layers.normalization import PerFeature
from trainer_layers.padding.layers import TrimPadding
from trainer_layers.padding.wiring import SEQUENCE_AXIS, Steps, Wiring
from trainer_layers.pooling import Pooling2d
from trainer_layers.shapes import Identity
from trainer_layers.sources import Input, Weight, check_dtypes

_BODY_MASK = "<mask>"
_AS_SEQUENCE = "Use permute to make it a sequence of 1:T:F first."


class PrepareInputs(GraphRealizer):
    """Checks what reads an input's `dtype`. For a `pad_value`, trims and masks the batches."""

    name = "prepare_inputs"
    gives_way = True
    after = ("loss", "loss_activation")

    def realize(self, graph: Graph, context: Context) -> Graph:
        check_dtypes(graph)
        is_padded = any(_pad_value(node) is not None for node in graph.walk())
        if not is_padded or any(node.type == TrimPadding.name for node in graph):
            return graph
        if any(node.resolution is None for node in graph.walk()):
            return graph  # The mistake has been reported.
        return _Follower(graph).run()


class _Follower:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.wiring = graph, Wiring(graph)
        self.steps = self.wiring.steps
        self.trimmed: dict[Ref, Ref] = {}

    def run(self) -> Graph:
        graph, wiring = self.graph, self.wiring
        for node in graph.in_order():
            node = self._follow(node.replace(inputs=[self.trimmed.get(r, r) for r in node.inputs]))
            wiring.nodes[node.name].append(node)
            if (pad_value := _pad_value(node)) is not None and not node.inputs:
                self.trimmed[node.ref] = wiring.trim(node, pad_value)
        outputs = tuple(wiring.restore(graph[ref.node], ref) for ref in graph.outputs)
        nodes = [node for group in wiring.nodes.values() for node in group]
        if self._steps_end_in_frozen_part(nodes):
            nodes = [n.replace(frozen=True) if n.type == TrimPadding.name else n for n in nodes]
        return replace(graph.with_nodes(nodes), outputs=outputs)

    def _steps_end_in_frozen_part(self, nodes: list[Node]) -> bool:
        """Then that part can be cached, since no value whose length varies is read after it."""
        stepped = {*self.steps, *(steps.mask for steps in self.steps.values())}
        trained = {n.weight_key for n in self.graph.walk() if n.trainable and n.weight_shapes}

        def is_fixed(node: Node) -> bool:
            if node.name not in self.graph or node.body or not stepped.issuperset(node.inputs):
                return False
            layer = self.graph[node.name].layer
            is_pure = layer.pure_in_inference or (layer.deterministic and layer.per_sample)
            added = self.graph[node.name].trait(AddsLoss)
            is_term = isinstance(layer, Loss) or added is not None
            return node.frozen and is_pure and not is_term and node.weight_key not in trained

        return all(is_fixed(node) for node in nodes if not stepped.isdisjoint(node.inputs))

    def _follow(self, node: Node) -> Node:
        """The node as it must be to ignore padding. Notes which of its outputs have steps."""
        layer, given = node.layer, [self.steps.get(ref) for ref in node.inputs]
        steps = next(filter(None, given), None)
        if steps is None:
            _refuse_idle_pad_value(node)
            return node
        if isinstance(layer, Weight):
            return node
        if isinstance(layer, Identity) or (isinstance(layer, Input) and not layer.rescales):
            self.steps.update({Ref(node.name, i): each for i, each in enumerate(given) if each})
            return node
        if isinstance(layer, Loss):
            return self._loss(node, steps)
        if isinstance(layer, Container):
            return self._distributed(node, steps)
        if node.trait(Causal) and steps.axis == SEQUENCE_AXIS:
            return self._gives(node, steps)
        if (moves := node.trait(MovesAxes)) and steps.axis in moves.to:
            return self._gives(node, steps.on(moves.to[steps.axis]))
        if _treats_steps_alone(node, steps):
            return self._step_by_step(node, steps)
        if (zeros := node.trait(ReadsZeros)) and steps.axis in zeros.axes:
            filled = self.wiring.fill(node, node.inputs[0], steps)
            return self._gives(node.replace(inputs=[filled]), steps)
        if takes_mask := node.trait(TakesMask):
            return self._masked(node, takes_mask, steps)
        raise _refusal(node, steps, _advice(node))

    def _gives(self, node: Node, steps: Steps) -> Node:
        for index, spec in enumerate(node.output_specs):
            if not steps.fit(spec):
                raise _refusal(node, steps, _advice(node))
            self.steps[Ref(node.name, index)] = steps
        return node

    def _step_by_step(self, node: Node, steps: Steps) -> Node:
        inputs = []
        for ref, spec in zip(node.inputs, node.input_specs, strict=True):
            if self.steps.get(ref, steps).axis != steps.axis:
                raise _refusal(node, steps, "Its inputs have their steps on different axes.")
            if steps.fit(spec):
                ref = self.wiring.match(node, ref, steps)
                if node.trait(UndefinedAtZero):
                    ref = self.wiring.fill(node, ref, steps, value=1)
            inputs.append(ref)
        return self._gives(node.replace(inputs=inputs), steps)

    def _masked(self, node: Node, trait: TakesMask, steps: Steps) -> Node:
        _check_maskable(node, trait, steps)
        masked, inputs = self.steps.get(node.inputs[trait.input]), list(node.inputs)
        for index, ref in enumerate(node.inputs):
            if (own := self.steps.get(ref)) is None:
                continue
            if not _can_mask_axis(node, own.axis):
                raise _refusal(node, own, _AS_SEQUENCE)
            if index not in (trait.input, trait.steps_of):
                if masked is None or not masked.fit(node.input_specs[index]):
                    raise _refusal(node, own, "Its keys and values must be padded alike.")
                inputs[index] = self.wiring.match(node, ref, masked)
        reads = [*self.graph.outputs, *(r for n in self.graph.readers(node.name) for r in n.inputs)]
        added = node.trait(AddsLoss)
        if any(ref.node == node.name and ref.output for ref in reads):
            raise _refusal(node, steps, "Only its first output can be read.")
        if trait.steps_of is not None and (kept := self.steps.get(node.inputs[trait.steps_of])):
            if added and added.output == 0:
                raise _refusal(node, steps, _advice(node))
            self.steps[node.ref] = kept
        if masked is None:
            return node
        return _with_mask(
            node.replace(inputs=inputs), trait, self.wiring.aligned_mask(node, masked)
        )

    def _distributed(self, node: Node, steps: Steps) -> Node:
        if not _runs_each_step(node, steps):
            raise _refusal(node, steps, _advice(node))
        inputs = []
        for ref, spec in zip(node.inputs, node.input_specs, strict=True):
            wanted = steps.on(_time_axis(spec))
            if self.steps.get(ref, wanted).axis != wanted.axis:
                raise _refusal(node, steps, _AS_SEQUENCE)
            inputs.append(self.wiring.match(node, ref, wanted))
        for index, spec in enumerate(node.output_specs):
            self.steps[Ref(node.name, index)] = steps.on(_time_axis(spec))
        assert node.body is not None
        body = node.body.with_nodes(_masked_in_body(inner, steps) for inner in node.body)
        if body == node.body:
            return node.replace(inputs=inputs)
        body = replace(body, inputs=(*body.inputs, _BODY_MASK))
        return node.replace(inputs=[*inputs, steps.mask], body=body)

    def _loss(self, node: Node, steps: Steps) -> Node:
        """A loss sees all steps again, as its labels have them."""
        assert isinstance(node.layer, Loss)
        trait, shape = node.trait(TakesMask), node.input_specs[0].shape
        is_first_axis = all(length == 1 for length in shape[: steps.axis - 1])
        are_classes = node.layer.task == "classes" and steps.axis == len(shape)
        has_steps = is_first_axis and steps.fit(node.input_specs[0])
        if are_classes or not has_steps or (trait and steps.axis != SEQUENCE_AXIS):
            raise _refusal(node, steps, _AS_SEQUENCE)
        restored = node.replace(inputs=[self.wiring.restore(node, ref) for ref in node.inputs])
        if trait is None or trait.steps_of is not None:
            restored = restored.replace(padded_as=steps.source)
        if trait is None:
            return restored
        _check_maskable(node, trait, steps)
        return _with_mask(restored, trait, self.wiring.whole_mask(node, steps))


def _pad_value(node: Node) -> float | None:
    layer = node.layer if node.resolution else None
    return layer.sample_padding() if isinstance(layer, InputLayer) else None


def _refuse_idle_pad_value(node: Node) -> None:
    for inner in Graph((node,)).walk():
        if inner.inputs and _pad_value(inner) is not None:
            message = "pad_value has no effect inside a model. Set it on the model's own input."
            raise ConfigError(message, "pad_value", inner.origin)


def _treats_steps_alone(node: Node, steps: Steps) -> bool:
    """The mean that a layer adds to the loss would count the padded steps too."""
    along, rank = node.trait(AlongAxes), len(node.input_specs[0].shape) + 1
    if along is None or node.trait(AddsLoss) is not None:
        return False
    return steps.axis not in {axis % rank for axis in along.axes}


def _can_mask_axis(node: Node, axis: int) -> bool:
    """`TakesMask` speaks of `1:T:F`. Our layers also take other axes, and check the mask's."""
    if isinstance(node.layer, PerFeature):
        return axis != node.layer.feature_axis(node.input_specs[0])
    return axis == SEQUENCE_AXIS or (
        isinstance(node.layer, Maskable) and node.trait(AlongAxes) is not None
    )


def _check_maskable(node: Node, trait: TakesMask, steps: Steps) -> None:
    if getattr(node.layer, trait.key):
        raise _refusal(node, steps, f"Leave out {trait.key} and the mask: pad_value sets them.")


def _with_mask(node: Node, trait: TakesMask, mask: Ref) -> Node:
    return node.with_properties(**{trait.key: True}).replace(inputs=[*node.inputs, mask])


def _time_axis(sequence: TensorSpec) -> int:
    return 1 if len(sequence.shape) > 3 else SEQUENCE_AXIS


def _runs_each_step(node: Node, steps: Steps) -> bool:
    """Whether a container's body reads nothing but a step of each input, as under `distribute`."""
    layer, inputs = node.layer, node.input_specs
    assert isinstance(layer, Container)
    is_sequence = (steps.on(_time_axis(spec)).fit(spec) for spec in (*inputs, *node.output_specs))
    if not all(is_sequence) or any(len(spec.shape) == 3 and spec.shape[0] > 1 for spec in inputs):
        return False
    return list(layer.body_specs(inputs)) == [spec.split_time()[1] for spec in inputs]


def _masked_in_body(node: Node, steps: Steps) -> Node:
    """Each step is a sample there, so only a layer that mixes samples meets the padding."""
    if all(inner.layer.per_sample for inner in Graph((node,)).walk()):
        return node
    if not (isinstance(node.layer, PerFeature) and (trait := node.trait(TakesMask))):
        raise _refusal(
            node, steps, "It is distributed, and does not declare that it is per_sample."
        )
    _check_maskable(node, trait, steps)
    return _with_mask(node, trait, Ref(_BODY_MASK))


def _advice(node: Node) -> str:
    if isinstance(node.layer, Convolution):
        return "Along the steps, it needs a stride of 1 and padding = same or causal."
    if isinstance(node.layer, Pooling2d):
        return "Pool over all steps at once, or over none."
    if isinstance(node.layer, Container):
        return "Use rnn, gru or lstm, or distribute = true."
    return (
        "Reduce the steps first, with reduce_mean, global pooling or a recurrent layer, or set "
        "distribute = true. A plugin's layer can declare AlongAxes or TakesMask."
    )


def _refusal(node: Node, steps: Steps, advice: str) -> ConfigError:
    message = f'{node.type} would mix the padding of "{steps.source}" into its result. {advice}'
    return ConfigError(message, origin=node.origin)

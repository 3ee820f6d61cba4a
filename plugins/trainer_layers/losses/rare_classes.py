"""Losses for rare classes and small regions, over a softmax or a sigmoid."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from trainer.api import (
    ConfigError,
    Context,
    Field,
    Graph,
    GraphRealizer,
    Node,
    Ref,
    Specs,
    TakesMask,
    Task,
    TensorSpec,
    TrainingOnly,
    lazy_module,
    normal_name,
)
from trainer_layers.bases import View
from trainer_layers.losses.bases import MASKED_HELP, Comparison, PureLoss, ScoresRegions, check_mask
from trainer_layers.shapes import Identity

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import functional
else:
    functional = lazy_module("torch.nn.functional")

Squash = Literal["softmax", "sigmoid"]

_PREDICTS_HELP = "What turns the logits into probabilities. One just before the loss is taken over."
# Keeps the slope of a root finite where a probability has rounded to 1.
_LEAST_DOUBT = 1e-12


class _OfLogits(PureLoss):
    gives_way = True

    predicts: Squash

    @property
    def task(self) -> Task:  # type: ignore[override]
        return "classes" if self.predicts == "softmax" else "flags"

    def forward(self, x: Tensor) -> Tensor:
        return x.softmax(-1) if self.predicts == "softmax" else x.sigmoid()


class Focal(_OfLogits, Comparison):
    """The mean cross-entropy of logits, in which what is already right counts less.

    A second input is the label, as probabilities.
    """

    name = "focal"

    predicts: Squash = Field("softmax", description=f"{_PREDICTS_HELP} One unit has a sigmoid.")
    gamma: float = Field(2, ge=0, description="Each term is multiplied by `(1 - p) ** gamma`.")

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        if self.predicts == "softmax":
            return (labels * self._surprise(outputs.log_softmax(-1))).sum(-1, keepdim=True)
        if_on = self._surprise(functional.logsigmoid(outputs))
        if_off = self._surprise(functional.logsigmoid(-outputs))
        return labels * if_on + (1 - labels) * if_off

    def _surprise(self, log_probabilities: Tensor) -> Tensor:
        doubt = (-log_probabilities.expm1()).clamp(min=_LEAST_DOUBT)
        return -log_probabilities * doubt.pow(self.gamma)


class Dice(_OfLogits):
    """One minus the overlap of predicted and true regions, averaged over each sample's regions.

    A region is a channel under a sigmoid, and a class over all rows under a softmax.
    """

    name = "dice"
    input_count = (1, 2)

    predicts: Squash = Field("sigmoid", description=_PREDICTS_HELP)
    smooth: float = Field(1, gt=0, description="Added above and below the line of the ratio.")
    masked: bool = Field(False, description=MASKED_HELP)

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [TakesMask("masked"), ScoresRegions()]

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        check_mask(inputs, self.masked)
        return inputs[:1]

    def label_spec(self, inputs: Specs) -> TensorSpec:
        return inputs[0]

    def losses(self, outputs: Tensor, *others: Tensor) -> Tensor:
        predicted, true = self.forward(outputs), others[-1]
        if self.masked:
            predicted, true = predicted * others[0], true * others[0]
        region = tuple(range(1, outputs.dim() - 1)) if self.predicts == "softmax" else (-2, -1)
        overlap = (predicted * true).sum(region, keepdim=True)
        sizes = (predicted + true).sum(region, keepdim=True)
        return 1 - (2 * overlap + self.smooth) / (sizes + self.smooth)


class TakeOverActivation(GraphRealizer):
    """Has a `focal` or `dice` loss take over the softmax or sigmoid just before it."""

    name = "loss_activation"
    gives_way = True
    after = ("loss",)

    def realize(self, graph: Graph, context: Context) -> Graph:
        for loss in graph:
            if loss.resolution and isinstance(loss.layer, _OfLogits):
                graph = _on_logits(loss, graph, context)
        return graph


def _on_logits(loss: Node, graph: Graph, context: Context) -> Graph:
    source = graph[loss.inputs[0].node]
    stated = loss.properties.get("predicts")
    if squash := _squash_of(source):
        if stated and normal_name(stated) != squash:
            raise ConfigError(
                f"predicts a {stated}, but reads a {squash}.", "predicts", loss.origin
            )
        loss = loss.with_properties(predicts=squash)
        loss = loss.replace(inputs=(*source.inputs, *loss.inputs[1:]))
        graph = graph.substitute({loss.name: [loss]})
        is_used = graph.readers(source.name) or source.ref in graph.outputs
        return graph if is_used else graph.substitute({source.name: []})
    if "loss" in loss.origin.realizers and not stated:
        raise ConfigError(
            f"loss = {loss.type} needs a softmax or a sigmoid as the last step of each end, "
            f"without flatten or distribute. Or give logits to a section with type = {loss.type}.",
            "activation",
            loss.origin,
        )
    if hidden := _squash_behind(loss.inputs[0], graph):
        message = (
            f'the {loss.type} loss "{loss.origin.section}" takes logits, and cannot take over the '
            f'{_squash_of(hidden)} of "{hidden.origin.section}" through the layers between them. '
            "Leave that activation out: predicts names the one that the loss applies."
        )
        if not stated:
            raise ConfigError(message, origin=loss.origin)
        context.warn(message)  # A plugin's container may turn probabilities into logits.
    if not stated and loss.input_specs[0].shape[-1] == 1:
        return graph.substitute({loss.name: [loss.with_properties(predicts="sigmoid")]})
    return graph


def _squash_behind(output: Ref, graph: Graph) -> Node | None:
    """A softmax or sigmoid whose values reach `output`, merely rearranged."""
    pending, seen = [output], set()
    while pending:
        ref = pending.pop()
        if ref in seen or ref.node not in graph or not graph[ref.node].resolution:
            continue
        seen.add(ref)
        node = graph[ref.node]
        if _squash_of(node):
            return node
        if node.body is None:
            pending += _passed_on(node, ref.output)
        elif len(node.body.outputs) >= len(node.output_specs):
            # A loop's body gives its states first.
            result = node.body.outputs[ref.output - len(node.output_specs)]
            if found := _squash_behind(result, node.body):
                return found
    return None


def _passed_on(node: Node, output: int) -> Sequence[Ref]:
    if isinstance(node.layer, Identity):
        return [node.inputs[output]]
    keeps_values = isinstance(node.layer, View) or node.trait(TrainingOnly) is not None
    return node.inputs if keeps_values else ()


def _squash_of(node: Node) -> str | None:
    function = normal_name(node.properties.get("activation", ""))
    is_along_rows = node.type == "activation" and str(node.properties.get("softmax_axis", 3)) == "3"
    return function if is_along_rows and function in ("softmax", "sigmoid") else None

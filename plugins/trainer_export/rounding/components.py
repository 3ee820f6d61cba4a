"""The key, on a section and in `[model]`."""

from typing import Literal

from trainer.api import (
    Affine,
    Blueprint,
    Context,
    Diagnostics,
    Extension,
    Field,
    Graph,
    GraphRealizer,
    Node,
    Realizer,
    normal_name,
)
from trainer_export.rounding.layer import Rounding
from trainer_export.rounding.placing import mark_of, marked, with_roundings

_NOTHING_TO_ROUND = "quantize does nothing: it rounds convolutions and fully connected layers only."


class Quantize(Realizer):
    """Trains a section with the roundings of an 8-bit file, whose scales it learns."""

    name = "quantize"
    gives_way = True
    before = ("input_shape",)

    quantize: Literal["none", "int8"] = Field(
        "none", description="`int8` rounds weights, and the values before and after them."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        return [node if self.quantize == "none" else marked(node)]


class PlaceRoundings(GraphRealizer):
    """Adds the roundings that `quantize` asks for, once the layers are known."""

    name = "place_roundings"
    gives_way = internal = True
    after = ("loss", "prepare_inputs")

    def realize(self, graph: Graph, context: Context) -> Graph:
        return with_roundings(graph) if any(map(mark_of, graph.walk())) else graph


class ModelQuantize(GraphRealizer):
    """Trains the whole model with the roundings of an 8-bit file."""

    name = "model_quantize"
    gives_way = True
    after = ("loss", "prepare_inputs")

    quantize: Literal["none", "int8"] = Field("none", description="Sets that key on every layer.")

    def realize(self, graph: Graph, context: Context) -> Graph:
        if self.quantize == "none":
            return graph
        if all(node.resolution and node.trait(Affine) is None for node in graph.walk()):
            context.warn(_NOTHING_TO_ROUND, "quantize")
        return with_roundings(graph, everywhere=True)


class QuantizeChecks(Extension):
    """Reports `quantize` on a section where it can do nothing."""

    name = "quantize_checks"
    gives_way = internal = True

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        sections, served = {}, set()
        for node in filter(mark_of, blueprint.graph.walk()):
            for origin in (node.origin, *node.origin.includers()):
                if "quantize" in origin.keys:
                    sections[origin.section] = origin
                if node.type == Rounding.name or node.trait(Affine) is not None:
                    served.add(origin.section)
        for name in sections.keys() - served:
            diagnostics.warn(_NOTHING_TO_ROUND, sections[name], "quantize")
        for name, section in blueprint.config.layers.items():
            if name in served and normal_name(section.values.get("quantize", "")) == "none":
                message = "quantize = none cannot exempt a section. Set int8 on the others instead."
                diagnostics.error(message, section.origin, "quantize")


ALL = (Quantize, PlaceRoundings, ModelQuantize, QuantizeChecks, Rounding)

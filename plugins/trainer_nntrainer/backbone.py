"""`backbone = FILE.ini`: a plain include, without a scope for its names."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from trainer.api import (
    ConfigError,
    Context,
    Field,
    Graph,
    GraphRealizer,
    Node,
    Origin,
    Realizer,
    normal_name,
)
from trainer_nntrainer.model_backbone import as_block


class Backbone(Realizer):
    """Puts the layers of another file in the place of a section, under their own names."""

    name = "backbone"
    stage = "assemble"
    before = ("backbone_names",)

    backbone: Path = Field(
        description="A config whose layers replace this section. Inside such a file, the path "
        "still starts from the top-level file. Of the section's other keys only `trainable` "
        "counts. A TFLite or ONNX file becomes a frozen block instead, under the section's name."
    )

    def realize(self, node: Node, context: Context) -> Sequence[Node]:
        if self.backbone.suffix.lower() in (".tflite", ".onnx"):
            return as_block(node, self.backbone, context)
        if self.backbone.suffix.lower() not in (".ini", ".toml"):
            kinds = "an INI, TOML, TFLite or ONNX file"
            message = f"{self.backbone.name} is not supported: a backbone is {kinds}."
            raise ConfigError(message, "backbone")
        given = {
            "type": node.type,
            "input_layers": node.inputs,
            **node.without("trainable").properties,
        }
        for key in (key for key, value in given.items() if value not in ("", ())):
            context.warn(f'"{key}" is ignored on a backbone. On a block it has an effect.', key)
        return [_adopted(inner, node, context) for inner in context.include(self.backbone)]


class BackboneNames(GraphRealizer):
    """Appends a running number to each name that a backbone has brought a second time."""

    name = "backbone_names"
    stage = "assemble"
    before = ("previous_input", "block")

    def realize(self, graph: Graph, context: Context) -> Graph:
        numbers = count()
        named: dict[str, Node] = {}
        for node in graph:
            name = node.name
            while name in named:
                name = f"{node.name}{next(numbers)}"
            if name != node.name:
                node = node.replace(name=name, origin=replace(node.origin, section=name))
            named[name] = node
        return graph.with_nodes(named.values())


def _adopted(inner: Node, section: Node, context: Context) -> Node:
    origin = inner.origin
    if "backbone" in inner.properties:
        origin = _starting_from(section.origin.location.folder, origin)
    if "trainable" in section.properties:
        origin = origin.with_key("trainable", section.origin.locate("trainable"))
        inner = inner.with_properties(trainable=section.properties["trainable"])
    elif "trainable" in inner.properties:
        if normal_name(inner.properties["trainable"]) != "true":
            context.warn(
                f'"trainable" is ignored in [{inner.name}] ({origin.locate("trainable")}): a '
                "backbone trains as a whole, unless this section says otherwise."
            )
        inner = inner.without("trainable")
    return inner.replace(origin=origin)


def _starting_from(folder: Path, origin: Origin) -> Origin:
    path = replace(origin.locate("backbone"), folder=folder)
    location = replace(origin.location, folder=folder)
    return replace(origin, location=location).with_key("backbone", path)

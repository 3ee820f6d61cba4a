"""`backbone = FILE.tflite`: a trained model as one layer, which is a frozen block here."""

from collections.abc import Sequence
from pathlib import Path

from trainer.api import Context, Field, Node, Realizer, Shape, TensorSpec, as_items

_OF_THE_INPUT = ("input_shape", "time_steps")
_OF_THE_BLOCK = ("start_layers", "end_layers", "trainable", "freeze", "weights")


def as_block(node: Node, file: Path, context: Context) -> list[Node]:
    def own(keys: Sequence[str]) -> dict[str, object]:
        return {key: node.properties[key] for key in keys if key in node.properties}

    keys = {"source": str(file)} | ({} if own(["trainable"]) else {"freeze": True})
    entries = [inner for inner in context.include(file) if inner.type == "input"]
    if len(entries) > 1 or len(node.inputs) > 1 or own(["start_layers"]):
        return [node.replace(type="block", properties={**keys, **node.properties})]
    given = node.derive("input", "input" if own(_OF_THE_INPUT) else "identity", node.inputs)
    given = given.replace(properties=own(_OF_THE_INPUT))
    wanted = {"wanted": list(as_items(entries[0].properties["input_shape"]))}
    first = node.derive("channels_first", BackboneLayout.macro, [given], **wanted)
    block = node.derive("model", "block", [first], **keys | own(_OF_THE_BLOCK))
    back = node.derive("channels_last", BackboneLayout.macro, [block, given], **wanted)
    last = node.without(*_OF_THE_INPUT, *_OF_THE_BLOCK).replace(type="identity", inputs=[back])
    return [given, first, block, back, last]


class BackboneLayout(Realizer):
    """NNTrainer gives such a model `H:W:C` as if it were `C:H:W`, and reads its result likewise."""

    name, macro = "backbone_layout", "<backbone layout>"
    gives_way = internal = True

    wanted: Shape = Field(description="The model's input, as `C:H:W`.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        """With one input, it stands before the model. After it, it also reads the model's input."""
        channels, height, width = TensorSpec.padded(self.wanted).shape
        own, given = context.input_specs[0].shape, context.input_specs[-1].shape
        is_before = len(node.inputs) == 1
        if (channels, height, width) != given == (height, width, channels) and (
            is_before or own[0] > 1
        ):
            direction = [3, 1, 2] if is_before else [2, 3, 1]
            permute = node.replace(type="permute", inputs=node.inputs[:1])
            return [permute.with_properties(direction=direction)]
        return []

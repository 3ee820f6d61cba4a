from typing import Literal

from trainer.api import Affine, ConfigError, Context, Count, Field, Graph, Node, Realizer, Ref
from trainer_realizers.shaping.naming import behind

_MOST_GROUPS, _SMALLEST_GROUP = 32, 4


class Norm(Realizer):
    """Adds a normalization of the features, between the section's layer and its activation."""

    name = "norm"
    gives_way = True
    after = ("activation",)

    norm: Literal["none", "batch", "layer", "rms", "group"] = Field(
        "none", description="The kind of normalization. Its weights are those of `NAME/norm`."
    )
    norm_groups: Count | None = Field(
        None, description="For `group`. By default up to 32, of at least 4 features each."
    )
    norm_momentum: float | None = Field(
        None, ge=0, le=1, description="For `batch`: its `momentum`. Less suits a short run."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        if self.norm_momentum is not None and self.norm != "batch":
            raise ConfigError("norm_momentum needs norm = batch.", "norm_momentum")
        if self.norm_groups and self.norm != "group":
            raise ConfigError("norm_groups needs norm = group.", "norm_groups")
        if self.norm == "none" or not (realized := _realized(node, context)):
            return [node]
        axis, features = _features(realized)
        if features == 1 and self.norm in ("layer", "rms"):
            raise ConfigError(f"norm = {self.norm} needs more than one feature.", "norm")
        keys: dict[str, float] = {"groups": self._groups(features)} if self.norm == "group" else {}
        keys |= {} if self.norm_momentum is None else {"momentum": self.norm_momentum}
        return [node, behind(node, "norm", f"{self.norm}_normalization", axis=axis, **keys)]

    def _groups(self, features: int) -> int:
        most = min(_MOST_GROUPS, features // _SMALLEST_GROUP)
        fitting = (groups for groups in range(1, most + 1) if features % groups == 0)
        return self.norm_groups or max(fitting, default=1)


def _realized(node: Node, context: Context) -> list[Node]:
    """The plain nodes that `node` will become, and last one that has its output.

    There are none if it has a mistake, which is reported when its turn comes.
    """
    specs = context.input_specs
    inputs = tuple(f"<probe {index}>" for index in range(len(specs)))
    end = Node("<probe end>", "identity", inputs=(node.ref,))
    body = Graph((node.replace(inputs=map(Ref, inputs)), end), inputs, (end.ref,))
    try:
        return context.probe(body, specs).in_order()
    except ConfigError:
        return []


def _features(nodes: list[Node]) -> tuple[int, int]:
    """Their axis and number. A shape cannot tell a sequence from an image of one filter."""
    shape = nodes[-1].output_specs[0].chw
    axis = 1 if shape[0] > 1 else 3
    for node in nodes:
        if (affine := node.trait(Affine)) and node.output_specs[0].shape == shape:
            axis = affine.axis
    return axis, shape[axis - 1]

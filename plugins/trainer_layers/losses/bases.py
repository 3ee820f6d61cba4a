"""What the losses share."""

from collections.abc import Sequence

from trainer.api import ConfigError, Field, Loss, PureLayer, Specs, TensorSpec

MASKED_HELP = "The second input is `1:T:1`, with 0 at padded steps. Padded inputs set this."


class ScoresRegions:
    """A trait: one loss stands for many labels at once, so none has a weight of its own."""


class PureLoss(Loss, PureLayer):
    """Treats each sample alone, in any memory layout."""

    @property
    def takes_any_strides(self) -> bool:
        return True


class Comparison(PureLoss):
    """Compares its input with a label, place by place. A second input is that label."""

    input_count = (1, 2)

    ignore_label: float | None = Field(
        None, description="A label that counts neither in the loss nor in the metrics."
    )

    @property
    def ignored_label(self) -> float | None:
        return self.ignore_label

    def label_shape(self, prediction: TensorSpec) -> TensorSpec:
        return prediction

    def label_spec(self, inputs: Specs) -> TensorSpec | None:
        return self.label_shape(inputs[0]) if len(inputs) == 1 else None

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        prediction, *labels = inputs
        expected = self.label_shape(prediction)
        if labels and labels[0] != expected:
            raise ConfigError(
                f"the second input is the label, and must be {expected.dtype} of {expected}.",
                "input_layers",
            )
        if labels and self.ignore_label is not None:
            raise ConfigError(
                "ignore_label is for a label from the data, and this one is the second input.",
                "ignore_label",
            )
        return [prediction]


def check_mask(inputs: Specs, masked: bool) -> None:
    """For a loss whose only second input is a mask of the first one's steps."""
    first, *others = inputs
    if others and not masked:
        raise ConfigError("takes one input, and its label from the data.", "input_layers")
    if masked and [spec.shape for spec in others] != [first.with_axis(-1, 1).shape]:
        raise ConfigError(f"masked needs a second input of {first.with_axis(-1, 1)}.", "masked")

"""The loss for a sequence whose label is shorter, and not aligned with it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    ConfigError,
    Count,
    DataError,
    Field,
    Specs,
    TakesMask,
    TensorSpec,
    lazy_module,
)
from trainer_layers.losses.bases import MASKED_HELP, PureLoss, check_mask

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import functional
else:
    functional = lazy_module("torch.nn.functional")


class Ctc(PureLoss):
    """Connectionist temporal classification of logits of `1:T:K`, per symbol of the label.

    The label is a row of class numbers. It predicts the softmax of each step.
    """

    name = "ctc"
    gives_way = True
    input_count = (1, 2)

    label_length: Count | None = Field(
        None, description="The width of the label. By default the number of steps."
    )
    blank: int = Field(0, ge=0, description="The class that stands for no symbol.")
    ignore_label: int = Field(-1, description="What fills a shorter label.")
    masked: bool = Field(False, description=MASKED_HELP)

    @property
    def ignored_label(self) -> float:
        return self.ignore_label

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [TakesMask("masked", steps_of=None)]

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        channels, _, classes = inputs[0].chw
        if channels != 1 or classes == 1:
            raise ConfigError("needs logits of 1:T:K, for the blank and at least one symbol.")
        if self.blank >= classes:
            raise ConfigError(f"blank must be one of the classes 0 to {classes - 1}.", "blank")
        check_mask(inputs, self.masked)
        return inputs[:1]

    def label_spec(self, inputs: Specs) -> TensorSpec:
        return TensorSpec((1, 1, self.label_length or inputs[0].shape[1]), "int64")

    def forward(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def losses(self, outputs: Tensor, *others: Tensor) -> Tensor:
        samples, _, steps, classes = outputs.shape
        labels = others[-1].flatten(1)
        is_symbol = labels != self.ignore_label
        symbols, lengths = labels[is_symbol], is_symbol.sum(1)
        self._check_symbols(symbols, classes)
        real_steps = (
            others[0].flatten(1).count_nonzero(1)
            if self.masked
            else lengths.new_full((samples,), steps)
        )
        by_step = outputs[:, 0].log_softmax(-1).transpose(0, 1)
        totals = functional.ctc_loss(by_step, symbols, real_steps, lengths, self.blank, "none")
        if (too_long := totals.isinf() & by_step.isfinite().all()).any():
            raise DataError(
                f"a ctc label of {lengths[too_long][0]} symbols does not fit in "
                f"{real_steps[too_long][0]} steps. Each needs one, and a repeated one two."
            )
        return (totals / lengths.clamp(min=1)).reshape(-1, 1, 1, 1)

    def _check_symbols(self, symbols: Tensor, classes: int) -> None:
        """Torch's kernel takes them on trust."""
        wrong = symbols[(symbols < 0) | (symbols >= classes) | (symbols == self.blank)]
        if len(wrong):
            raise DataError(
                f"a ctc label holds {wrong[0]}. Its symbols are the classes 0 to {classes - 1} "
                f"without the blank, {self.blank}, and {self.ignore_label} fills the rest."
            )

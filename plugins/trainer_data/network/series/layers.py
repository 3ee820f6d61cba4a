"""The layers that a forecaster's sections become. Steps lie along the height."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from trainer.api import (
    ConfigError,
    Count,
    Field,
    InputLayer,
    Loss,
    PureLayer,
    Specs,
    TensorSpec,
    WeightShapes,
    lazy_module,
)

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_data.network.series import scaling_torch, smoothing_torch
else:
    scaling_torch = lazy_module("trainer_data.network.series.scaling_torch")
    smoothing_torch = lazy_module("trainer_data.network.series.smoothing_torch")

#: Stands for a label that is missing, or that lies past the end of the training rows.
NO_LABEL = -(2.0**127)
#: How many values each part of the calendar has.
CALENDAR_PARTS = {"month": 12, "week": 53, "day": 31, "day_of_year": 366, "weekday": 7, "hour": 24}
_SMOOTHING_WEIGHTS, _SEASON_WEIGHTS = 9, 3

CalendarPart = Literal["month", "week", "day", "day_of_year", "weekday", "hour"]


class _SeriesLayer(PureLayer):
    gives_way = internal = True


class SeriesInput(_SeriesLayer, InputLayer):
    """What the data set makes of a series and its times."""

    name = "series_input"
    input_count = (0, 0)

    gives: Literal["history", "usual_change", "calendar"] = Field(description="Its values.")
    offsets: tuple[int, int] = Field(
        (0, 0), description="Its first and last step after the origin."
    )
    parts: tuple[CalendarPart, ...] = Field((), description="Those of the calendar.")

    def sample_shape(self) -> tuple[int, ...]:
        steps = self.offsets[1] - self.offsets[0] + 1
        return (steps, len(self.parts)) if self.parts else (steps,)

    def sample_dtype(self) -> str:
        return "int64" if self.parts else "float32"

    def sample_is_raw(self) -> bool:
        return True

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [TensorSpec([1, self.sample_shape()[0], len(self.parts) or 1], self.sample_dtype())]

    def forward(self, x: Tensor) -> Tensor:
        return x


class ScaleWindow(_SeriesLayer):
    """Gives a window on a common scale, 1 where it has a value, and the figures that undo that."""

    name = "scale_window"
    input_count = (1, 2)

    power: float | None = Field(description="That of the values. `None` is learnt.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [inputs[0], inputs[0], TensorSpec([1, 1, 5])]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {"weight": (1,)} if self.power is None else {}

    def build(self, inputs: Specs) -> nn.Module:
        return scaling_torch.ScaleWindow(self.power)


class Smooth(_SeriesLayer):
    """From a window, where it has values, and any effects, to the steps ahead."""

    name = "smooth"
    input_count = (2, None)

    steps: Count = Field(description="The steps ahead.")
    seasons: tuple[Count, ...] = Field(description="Their lengths, as they are taken out.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        values, present, *effects = inputs
        whole = present.with_axis(-2, present.shape[-2] + self.steps)
        if values != present or any(effect != whole for effect in effects):
            message = f"smoothing takes a window of {present}, and then effects of {whole}"
            raise ConfigError(f"{message}, as rows = both and unit = 1 give them.", "input_layers")
        return [values.with_axis(-2, self.steps)]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {"weight": (_SMOOTHING_WEIGHTS + _SEASON_WEIGHTS * len(self.seasons),)}

    def build(self, inputs: Specs) -> nn.Module:
        return smoothing_torch.Smoothing(inputs[0].shape[-2], self.steps, self.seasons)


class Quantiles(_SeriesLayer):
    """From a scaled forecast, its window and where that has values, to quantiles around it."""

    name = "spread_quantiles"
    input_count = (3, 3)

    quantiles: tuple[float, ...] = Field(description="Rising, between 0 and 1.")
    season: Count = Field(description="Its length.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [inputs[0].with_axis(-1, len(self.quantiles))]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {"weight": (len(self.quantiles) + 1,)}

    def build(self, inputs: Specs) -> nn.Module:
        return scaling_torch.Quantiles(self.quantiles, inputs[0].shape[-2], self.season)


class Unscale(_SeriesLayer):
    """Takes scaled values back to the units of their series."""

    name = "unscale"
    input_count = (2, 2)

    at_least: float | None = Field(description="The lowest result, in inference.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return inputs[:1]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {}

    def build(self, inputs: Specs) -> nn.Module:
        return scaling_torch.Unscale(self.at_least)


class ForecastLoss(Loss, _SeriesLayer):
    """The absolute error and the quantiles' pinball loss, over the series' usual change."""

    name = "forecast_loss"
    input_count = (2, 3)

    quantiles: tuple[float, ...] = Field((), description="Those of the third input.")

    @property
    def ignored_label(self) -> float:
        return NO_LABEL

    def label_spec(self, inputs: Specs) -> TensorSpec:
        return inputs[0]

    def losses(self, forecast: Tensor, usual_change: Tensor, *rest: Tensor) -> Tensor:
        *quantiles, labels = rest
        errors = (labels - forecast).abs()
        for predicted in quantiles:
            shortfall = labels.mT - predicted
            pinball = predicted.new_tensor(self.quantiles) * shortfall + (-shortfall).relu()
            errors = errors + pinball.mean(-1, keepdim=True).mT
        return errors / usual_change


LAYERS = (SeriesInput, ScaleWindow, Smooth, Quantiles, Unscale, ForecastLoss)

"""The option of every format that holds a whole model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from trainer.api import ExportFormat, Field

if TYPE_CHECKING:
    from trainer.api import Model

INT8_HELP = "Quantize to 8 bits, calibrated on the model's data."


class WholeModel(ExportFormat):
    layout: Literal["NCHW", "NHWC"] | None = Field(
        None, description="The order of an image's axes. By default, the model's `tensor_format`."
    )

    def layout_for(self, model: Model) -> str:
        return self.layout or model.blueprint.settings.model.tensor_format

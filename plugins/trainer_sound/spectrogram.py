"""The log-mel spectrogram, as a layer, so that an exported file takes the waveform."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    ConfigError,
    Context,
    Count,
    Field,
    Footprint,
    Graph,
    GraphRealizer,
    Node,
    PureLayer,
    Specs,
    TensorSpec,
    WeightShapes,
    as_text,
    lazy_module,
)
from trainer_sound.recordings import USUAL_RATE, Rate, SoundInput

if TYPE_CHECKING:
    from torch import nn

    from trainer_sound import spectrogram_torch
else:
    spectrogram_torch = lazy_module("trainer_sound.spectrogram_torch")


class LogMel(PureLayer):
    """The logarithm of a waveform's power in mel bands: `1:1:T` gives `1:frames:bands`.

    Frames have a Hann window and no padding. The bands are triangles on HTK's mel scale.
    """

    name = "log_mel"
    gives_way = True

    rate: Rate = Field(description="Samples a second. A `sound` section before it sets this.")
    bands: Count = Field(40, description="The number of bands.")
    window_ms: float = Field(32, gt=0, le=1000, description="The length of a frame.")
    hop_ms: float = Field(20, gt=0, description="The time from one frame to the next.")
    lowest_hz: float = Field(20, ge=0, description="Where the first band starts.")
    highest_hz: float | None = Field(
        None, gt=0, description="Where the last band ends. By default, at half the rate."
    )

    @property
    def window(self) -> int:
        return max(round(self.rate * self.window_ms / 1000), 2)

    @property
    def hop(self) -> int:
        return max(round(self.rate * self.hop_ms / 1000), 1)

    @property
    def limits(self) -> tuple[float, float]:
        return self.lowest_hz, self.highest_hz or self.rate / 2

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        channels, height, length = inputs[0].chw
        if (channels, height, inputs[0].dtype) != (1, 1, "float32"):
            raise ConfigError(f"needs a waveform of floats, 1:1:T, not {inputs[0]}.")
        if length < self.window:
            message = f"a frame has {self.window:,} samples, and {{inputs}} has fewer."
            raise ConfigError(message, "window_ms")
        if not self.limits[0] < self.limits[1] <= self.rate / 2:
            message = f"the bands must rise from lowest_hz to at most {self.rate / 2:g} Hz."
            raise ConfigError(message, "highest_hz")
        if self.bands > self.window // 2:
            message = f"a frame has only {self.window // 2} frequencies. Raise window_ms."
            raise ConfigError(message, "bands")
        return [TensorSpec([1, (length - self.window) // self.hop + 1, self.bands])]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {}

    def build(self, inputs: Specs) -> nn.Module:
        return spectrogram_torch.LogMel(self.rate, self.window, self.hop, self.bands, self.limits)

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return outputs[0].shape[1] * self.window * (2 * self.window + self.bands)

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_outputs=False, scratch=3 * outputs[0].shape[1] * self.window)


class FindRates(GraphRealizer):
    """Gives each `log_mel` the rate of the `sound` section that it reads."""

    name = "find_rates"
    stage = "assemble"
    gives_way = internal = True
    after = ("previous_input",)

    def realize(self, graph: Graph, context: Context) -> Graph:
        if any(context.layer_class(kind.name) is not kind for kind in (LogMel, SoundInput)):
            return graph
        return graph.with_nodes(_with_rate(node, graph) for node in graph)


def _with_rate(node: Node, graph: Graph) -> Node:
    if node.type != LogMel.name or not node.inputs or node.inputs[0].node not in graph:
        return node
    source = graph[node.inputs[0].node]
    if source.type != SoundInput.name:
        return node
    rate = source.properties.get("rate", USUAL_RATE)
    if as_text(node.properties.get("rate", rate)) != as_text(rate):
        raise ConfigError(f'"{source.name}" has rate = {rate}.', "rate", node.origin)
    return node.with_properties(rate=rate)

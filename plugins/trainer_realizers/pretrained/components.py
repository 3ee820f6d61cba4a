"""The section that users write, and the layer that it becomes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from trainer.api import (
    Context,
    Field,
    Footprint,
    Layer,
    Node,
    Realizer,
    Specs,
    lazy_module,
    require_extra,
)
from trainer_realizers.pretrained import families
from trainer_realizers.pretrained.families import CUSTOMARY, Features

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_realizers.pretrained import extractor, hub, measuring
else:
    extractor = lazy_module("trainer_realizers.pretrained.extractor")
    hub = lazy_module("trainer_realizers.pretrained.hub")
    measuring = lazy_module("trainer_realizers.pretrained.measuring")


class Pretrained(Realizer):
    """The features of a Hugging Face image model, as `1:1:F`. Needs the `pretrained` extra."""

    name = macro = "pretrained"

    model: str = Field(description="A name on the hub, or a folder, with safetensors weights.")
    features: Features | None = Field(
        None, description="Which output describes the image. By default it follows the model."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        require_extra("pretrained", "transformers")
        folder = node.origin.locate("model").folder / self.model
        source = str(folder) if folder.is_dir() else self.model
        features_file = f"{self.model}/features.txt"

        def fetch_architecture() -> str:
            fetched = hub.read_architecture(source)
            context.keep(features_file, lambda: families.default_features(fetched))
            return fetched

        # A run folder keeps the architecture, and so opens without the hub or that folder.
        architecture = context.keep(f"{self.model}/config.json", fetch_architecture)
        # Only a run that is older than this file has an architecture without it.
        default = context.keep(features_file, lambda: CUSTOMARY)
        keys = {"source": source, "architecture": architecture}
        if (features := self.features or default) != CUSTOMARY:
            keys["features"] = features
        return [node.replace(type=PretrainedModel.name, properties={**node.properties, **keys})]


class PretrainedModel(Layer):
    """The layer that `pretrained` makes."""

    name = "pretrained_model"
    internal = True

    source: str = Field(exclude=True, description="Where the starting weights are.")
    architecture: str = Field(description="The text of the model's `config.json`.")
    features: Features | None = Field(None, description="Which output, if not the customary one.")

    @property
    def pure_in_inference(self) -> bool:  # type: ignore[override]
        return families.is_pure_in_inference(self.architecture, self.features)

    def build(self, inputs: Specs) -> nn.Module:
        return extractor.FeatureExtractor(self.architecture, inputs[0].chw[0], self.features)

    def load_pretrained(self, module: nn.Module) -> None:
        extractor.load_weights(module, self.source)

    def upgrade_weights(self, stored: Mapping[str, Tensor], inputs: Specs) -> Mapping[str, Tensor]:
        module = extractor.outline(self.architecture, inputs[0].chw[0], self.features)
        return module.upgraded(stored)

    def output_specs(self, inputs: Specs) -> Specs:
        return (self._measures(inputs).output,)

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return self._measures(inputs).flops

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        measures = self._measures(inputs)
        return Footprint(keeps=measures.floats, scratch=2 * measures.most_floats)

    def _measures(self, inputs: Specs) -> measuring.Measures:
        return measuring.measure(self.architecture, inputs[0], self.features)

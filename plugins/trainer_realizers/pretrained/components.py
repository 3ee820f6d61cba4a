"""The section that users write, and the layers that it becomes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from trainer.api import (
    Blueprint,
    ConfigError,
    Context,
    Diagnostics,
    Extension,
    Field,
    Footprint,
    Layer,
    Node,
    Realizer,
    Specs,
    TakesMask,
    lazy_module,
    require_extra,
)
from trainer_realizers.pretrained import families
from trainer_realizers.pretrained.families import CUSTOMARY, NEXT_TOKEN, Features

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_realizers.pretrained import (
        conventions,
        extractor,
        hub,
        hub_module,
        measuring,
        text_model,
    )
else:
    conventions = lazy_module("trainer_realizers.pretrained.conventions")
    extractor = lazy_module("trainer_realizers.pretrained.extractor")
    hub = lazy_module("trainer_realizers.pretrained.hub")
    hub_module = lazy_module("trainer_realizers.pretrained.hub_module")
    measuring = lazy_module("trainer_realizers.pretrained.measuring")
    text_model = lazy_module("trainer_realizers.pretrained.text_model")

#: A module's class, and its arguments.
Recipe = tuple[Callable[..., "hub_module.HubModule"], tuple[Any, ...]]


class Pretrained(Realizer):
    """The features of a Hugging Face model of images or of text, as `1:1:F`.

    It needs the `pretrained` extra.
    """

    name = macro = "pretrained"
    gives_way = ("preprocess",)

    model: str = Field(description="A name on the hub, or a folder, with safetensors weights.")
    features: Features | None = Field(
        None,
        description="Which output describes its input. By default it follows the model. "
        "`next_token` gives a language model's logits, as `1:T:TOKENS`.",
    )
    preprocess: bool = Field(
        False,
        description="Take pixels from 0 to 255, and apply the model's own statistics to them. For "
        "a model with attention, also resize them to its own size.",
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        require_extra("pretrained", "transformers")
        folder = node.origin.locate("model").folder / self.model
        source = str(folder) if folder.is_dir() else self.model
        features_file = f"{self.model}/features.txt"

        def fetch_architecture() -> str:
            fetched = hub.read_architecture(source)
            if not families.reads_text(fetched):
                context.keep(features_file, lambda: families.default_features(fetched))
            return fetched

        # A run folder keeps the architecture, and so opens without the hub or that folder.
        architecture = context.keep(f"{self.model}/config.json", fetch_architecture)
        node = node.with_properties(source=source, architecture=architecture)
        if families.reads_text(architecture):
            return self._of_text(node, context, source)
        if self.features == NEXT_TOKEN:
            raise ConfigError(f'"{self.model}" is no language model.', "features")
        # Only a run that is older than this file has an architecture without it.
        if (
            features := self.features or context.keep(features_file, lambda: CUSTOMARY)
        ) != CUSTOMARY:
            node = node.with_properties(features=features)
        if self.preprocess:
            name = f"{self.model}/pixels.json"
            pixels = context.keep(name, lambda: conventions.of_images(source, architecture))
            node = node.with_properties(pixels=pixels)
        return [node.replace(type=PretrainedModel.name)]

    def _of_text(self, node: Node, context: Context, source: str) -> list[Node]:
        specs = context.input_specs
        if self.preprocess or len(specs) != 1 or specs[0].shape[:-1] != (1, 1):
            raise ConfigError(f'"{self.model}" reads text: one section of type = text.', "model")
        keys: dict[str, Any] = {"features": self.features}
        if self.features is None:
            found = context.keep(f"{self.model}/pooling.json", lambda: conventions.of_text(source))
            keys["features"], keys["unit_length"] = conventions.own_pooling(found)
        steps = node.derive("steps", "permute", node.inputs, direction=[1, 3, 2])
        model = node.with_properties(**keys).replace(type=PretrainedText.name, inputs=[steps])
        return [steps.replace(reparametrizations=()), model]


class _HubLayer(Layer):
    internal = True

    source: str = Field(exclude=True, description="Where the starting weights are.")
    architecture: str = Field(description="The text of the model's `config.json`.")
    features: Features | None = Field(None, description="Which output, if not the customary one.")

    @abstractmethod
    def recipe(self, inputs: Specs) -> Recipe: ...

    @property
    def pure_in_inference(self) -> bool:  # type: ignore[override]
        return families.is_pure_in_inference(self.architecture, self.features)

    def build(self, inputs: Specs) -> nn.Module:
        kind, arguments = self.recipe(inputs)
        return kind(*arguments)

    def load_pretrained(self, module: nn.Module) -> None:
        assert isinstance(module, hub_module.HubModule)
        hub_module.load_weights(module, self.source)

    def upgrade_weights(self, stored: Mapping[str, Tensor], inputs: Specs) -> Mapping[str, Tensor]:
        return measuring.outline(*self.recipe(inputs)).upgraded(stored)

    def output_specs(self, inputs: Specs) -> Specs:
        return (self._measures(inputs).output,)

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return self._measures(inputs).flops

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        measures = self._measures(inputs)
        return Footprint(keeps=measures.floats, scratch=2 * measures.most_floats)

    def _measures(self, inputs: Specs) -> measuring.Measures:
        return measuring.measure(*self.recipe(inputs), inputs[0])


class PretrainedModel(_HubLayer):
    """The layer that `pretrained` makes of a model of images."""

    name = "pretrained_model"

    pixels: str = Field("", description="With `preprocess`: the statistics and the size, as JSON.")

    def recipe(self, inputs: Specs) -> Recipe:
        arguments = self.architecture, inputs[0].chw[0], self.features, self.pixels
        return extractor.FeatureExtractor, arguments


class PretrainedText(_HubLayer):
    """The layer that `pretrained` makes of a model of text. It reads ids as `1:T:1`."""

    name = "pretrained_text"
    gives_way = True
    input_count = (1, 2)

    unit_length: bool = Field(False, description="Whether a text's vector gets a length of 1.")
    reads_mask: bool = Field(False, description="The second input is 0 at the padding.")

    def recipe(self, inputs: Specs) -> Recipe:
        return text_model.TextModel, (self.architecture, self.features, self.unit_length)

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [TakesMask("reads_mask", steps_of=0 if self.features == NEXT_TOKEN else None)]


class CheckPixels(Extension):
    """Refuses `preprocess` for pixels that the data has scaled already."""

    name = "check_pixels"
    gives_way = internal = True

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        data, graph = next(iter(blueprint.settings.data_sets.values()), None), blueprint.graph
        if not (data and (data.standardize or data.scale != 1)):
            return
        for node in (n for n in graph if isinstance(n.layer, PretrainedModel) and n.layer.pixels):
            before = graph.needed_for([node.ref])
            for port in (p for p in blueprint.inputs if p.ref.node in before and not p.raw):
                message = (
                    f'preprocess takes pixels from 0 to 255, and the data scales "{port.name}". '
                    "Leave out scale and standardize, or give it type = image and raw = true."
                )
                diagnostics.error(message, node.origin, "preprocess")


COMPONENTS = (Pretrained, PretrainedModel, PretrainedText, CheckPixels)

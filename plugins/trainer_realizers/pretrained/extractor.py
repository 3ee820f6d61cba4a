"""The module that turns an image into features."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.api import ConfigError, listing
from trainer_realizers.pretrained import families, hub
from trainer_realizers.pretrained.families import Features
from trainer_realizers.pretrained.hub_module import CHOOSE, HubModule


class FeatureExtractor(HubModule):
    #: None for the customary ones, as in a pickle that is older than this attribute.
    features: Features | None = None

    def __init__(
        self, architecture: str, channels: int, features: Features | None = None, pixels: str = ""
    ) -> None:
        """`pixels` is from `conventions.of_images`."""
        super().__init__()
        settings = json.loads(architecture)
        model_type = settings["model_type"]
        if features and model_type == "vit_mae":
            settings["mask_ratio"] = 0.0
        network = hub.untrained_network(settings, families.build_options(model_type, features))
        if network.main_input_name != "pixel_values":
            raise ConfigError(f"a {model_type} model does not read images.", "model")
        self.features = features
        self.channels = getattr(network.config, "num_channels", 3)
        if channels not in (1, self.channels):
            raise ConfigError(f"the model reads {self.channels} channels or 1, not {{inputs}}.")
        pools = features == "pooler" if features else not families.is_classifier(settings)
        self.adopt(network, pools=pools)
        if pixels:
            self.preprocess = _Preprocess(json.loads(pixels), network)
        if features and features == families.correction(settings):
            # Weights whose head was trained on other features lack this, and so do not fit.
            self.register_buffer(f"features_are_{features}", torch.ones(1))

    @property
    def build_options(self) -> dict[str, Any]:
        return {"options": families.build_options(self.network.config.model_type, self.features)}

    def forward(self, x: Tensor) -> Tensor:
        x = x.expand(-1, self.channels, -1, -1)
        inputs = {"pixel_values": self.preprocess(x) if hasattr(self, "preprocess") else x}
        if self.features and self.network.config.model_type == "vit_mae":
            # It sorts the patches by this, and by random numbers otherwise.
            patches = self.network.embeddings.patch_embeddings.num_patches
            inputs["noise"] = torch.arange(patches, device=x.device).expand(x.shape[0], -1)
        try:
            output = self.model(**inputs)
        except ValueError as error:
            raise ConfigError(f"the model refuses its input: {error}") from None
        return self._features_in(output).flatten(1)[:, None, None]

    def _features_in(self, output: Mapping[str, Tensor]) -> Tensor:
        if self.features in (None, "pooler") and "pooler_output" in output:
            return output["pooler_output"]
        if self.features == "first_token" and "cls_token_value" in output:
            return output["cls_token_value"]
        states = output.get("last_hidden_state")
        match self.features, states is not None and states.dim():
            case None | "mean", 4:
                return output["last_hidden_state"].mean((2, 3))
            case None | "first_token", 3:
                return output["last_hidden_state"][:, 0]
            case "mean", 3:
                return output["last_hidden_state"].mean(1)
        model = f"a {self.network.config.model_type} model"
        if states is None:
            raise ConfigError(f"{model} gives no features, but {listing(output)}.", "model")
        if self.features == "pooler":
            raise ConfigError(f"{model} has no pooler. {CHOOSE}", "features")
        shape = ":".join(map(str, states.shape[1:]))
        raise ConfigError(f"{model} gives {shape}, which has no {self.features}.", "features")


class _Preprocess(nn.Module):
    """Attention has learnt the patches of one size. Convolutions take any, and less is faster."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, pixels: Mapping[str, Any], network: nn.Module) -> None:
        super().__init__()
        for name in ("mean", "deviation"):
            values = torch.tensor(pixels[name], dtype=torch.float32).view(-1, 1, 1)
            self.register_buffer(name, values, persistent=False)
        attends = any("Attention" in type(inner).__name__ for inner in network.modules())
        self.size = tuple(pixels["size"]) if attends else None

    def forward(self, x: Tensor) -> Tensor:
        if self.size and x.shape[2:] != self.size:
            x = functional.interpolate(x, self.size, mode="bilinear")
        return (x - self.mean) / self.deviation

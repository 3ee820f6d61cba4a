"""The module that turns an image into features."""

import json
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from trainer.api import ConfigError, listing
from trainer_realizers.pretrained import families, hub
from trainer_realizers.pretrained.families import Features
from trainer_realizers.pretrained.file_named import FileNamed
from trainer_realizers.pretrained.translation import translation_to_files

_CHOOSE = "Say which output describes the image: features = first_token or mean."


class FeatureExtractor(nn.Module):
    #: None for the customary ones, as in a pickle that is older than this attribute.
    features: Features | None = None

    def __init__(self, architecture: str, channels: int, features: Features | None = None) -> None:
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
        _remove_unused_state(network, pools=pools)
        to_files = translation_to_files(network)
        self.model: Any = FileNamed(network, to_files) if to_files.changes_anything else network
        #: A reparametrization may add further weights, which no model's files have.
        self.own_weights = tuple(self.model.state_dict(prefix="model."))
        if features and features == families.correction(settings):
            # Weights whose head was trained on other features lack this, and so do not fit.
            self.register_buffer(f"features_are_{features}", torch.ones(1))

    @property
    def network(self) -> Any:
        return self.model.network if isinstance(self.model, FileNamed) else self.model

    def forward(self, x: Tensor) -> Tensor:
        inputs = {"pixel_values": x.expand(-1, self.channels, -1, -1)}
        if self.features and self.network.config.model_type == "vit_mae":
            # It sorts the patches by this, and by random numbers otherwise.
            patches = self.network.embeddings.patch_embeddings.num_patches
            inputs["noise"] = torch.arange(patches, device=x.device).expand(x.shape[0], -1)
        try:
            output = self.model(**inputs)
        except ValueError as error:
            raise ConfigError(f"the model refuses its input: {error}") from None
        return self._features_in(output).flatten(1)[:, None, None]

    def upgraded(self, stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Weights under our names, from those of the model's files or of this transformers."""
        wanted = self.model.state_dict().keys()
        result = {name: w for name, w in stored.items() if not name.startswith("model.")}
        weights = {n.removeprefix("model."): w for n, w in stored.items() if n not in result}
        hosts = {_host(name, weights) for name in weights}
        if isinstance(self.model, FileNamed) and not hosts <= wanted:
            weights = self.model.to_files(weights)
        # Some versions have all of a model inside one more module, such as `vision_model`.
        root = next(iter(wanted)).partition(".")[0]
        for name, tensor in weights.items():
            host = _host(name, weights)
            spellings = host, f"{root}.{host}", host.partition(".")[2]
            ours = next((spelling for spelling in spellings if spelling in wanted), None)
            if ours or not _is_index(name, tensor):
                result[f"model.{ours or host}{name.removeprefix(host)}"] = tensor
        return result

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        names = [name for name in state_dict if name.startswith(prefix)]
        stored = {name.removeprefix(prefix): state_dict.pop(name) for name in names}
        state_dict.update({prefix + name: w for name, w in self.upgraded(stored).items()})
        super()._load_from_state_dict(state_dict, prefix, *rest)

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
            raise ConfigError(f"{model} has no pooler. {_CHOOSE}", "features")
        shape = ":".join(map(str, states.shape[1:]))
        raise ConfigError(f"{model} gives {shape}, which has no {self.features}.", "features")


def _remove_unused_state(network: Any, *, pools: bool) -> None:
    pooler = getattr(network, "pooler", None)
    if not pools and pooler is not None and list(pooler.parameters()):
        network.pooler = None  # The file may have no weights for it.
    for inner in network.modules():
        if isinstance(inner, nn.BatchNorm2d) and inner.momentum is not None:
            inner.num_batches_tracked = None
        for name, buffer in list(inner.named_buffers(recurse=False)):
            if _is_index(name, buffer):
                inner.register_buffer(name, buffer, persistent=False)


def _host(name: str, names: Collection[str]) -> str:
    """The weight that a reparametrization has added this one to, as `NAME_SUFFIX`, or itself."""
    stems = (name[:index] for index, letter in enumerate(name) if letter == "_")
    return next((stem for stem in stems if stem in names), name)


def _is_index(name: str, tensor: Tensor) -> bool:
    """A table of positions that the model computes. Only some versions of transformers store it."""
    return not tensor.is_floating_point() and name.endswith(("_index", "_ids", "_idxs"))


def load_weights(module: Any, source: str) -> None:
    config = module.network.config
    options = families.build_options(config.model_type, module.features)
    trained = hub.trained_weights(source, config, options)
    stored = module.upgraded({f"model.{name}": tensor for name, tensor in trained.items()})
    state = module.model.state_dict(prefix="model.")
    wanted = {name: state[name] for name in module.own_weights}
    if missing := [name.removeprefix("model.") for name in wanted if name not in stored]:
        hint = f" {_CHOOSE}" if all(name.startswith("pooler.") for name in missing) else ""
        raise ConfigError(f'"{source}" lacks the weights {listing(missing)}.{hint}', "model")
    for name, tensor in wanted.items():
        tensor.copy_(stored[name])


def outline(architecture: str, channels: int, features: Features | None) -> FeatureExtractor:
    """The module without memory for its weights."""
    with torch.device("meta"), torch.random.fork_rng(devices=[]):
        return FeatureExtractor(architecture, channels, features)

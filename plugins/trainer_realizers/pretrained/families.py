"""What is known about each architecture: which output describes its input, and if it is random."""

import json
from typing import Any, Literal

Features = Literal["pooler", "first_token", "mean", "next_token"]
NEXT_TOKEN = "next_token"
#: The pooler, unless it has weights and the model is a classifier. Without one, the mean of a map
#: or the first of the tokens. Runs that record no features have these, right or wrong.
CUSTOMARY = "customary"

#: Those for which the customary features are right, but for the cases in `correction`.
_CHECKED = frozenset(
    {
        *("beit", "data2vec-vision", "deit", "dinov2", "dinov2_with_registers", "dinov3_vit"),
        *("hiera", "ijepa", "levit", "pvt", "vit", "vit_mae", "vit_msn"),
        *("clip_vision_model", "siglip_vision_model", "timm_wrapper"),
        *("cvt", "donut-swin", "focalnet", "poolformer", "pvt_v2", "segformer", "swin", "swinv2"),
        *("bit", "convnext", "convnextv2", "dinov3_convnext", "efficientnet", "regnet", "resnet"),
        *("mobilenet_v1", "mobilenet_v2", "mobilevit", "mobilevitv2", "swiftformer"),
    }
)


#: Text models that draw random numbers in inference too.
_RANDOM_ON_TEXT = ("big_bird", "reformer", "yoso")


def reads_text(architecture: str) -> bool:
    config = json.loads(architecture)
    return "vocab_size" in config and not {"image_size", "vision_config"} & config.keys()


def default_features(architecture: str) -> str:
    """An unknown model must pool for itself: what its tokens and axes mean cannot be guessed."""
    config = json.loads(architecture)
    return correction(config) or (CUSTOMARY if config["model_type"] in _CHECKED else "pooler")


def correction(config: dict[str, Any]) -> Features | None:
    """What the model's own classifier reads, where the customary features are something else."""
    match config["model_type"]:
        case "beit" if is_classifier(config) and config["use_mean_pooling"]:
            return "pooler"
        case "data2vec-vision" if config["use_mean_pooling"]:
            return "pooler"
        case "hiera" if is_classifier(config):
            return "pooler"
        case "ijepa":
            return "mean"
        case "segformer" if not config.get("reshape_last_stage", True):
            return "mean"
        case "cvt" if config["cls_token"][-1]:
            return "first_token"
        case "vit_mae":  # Of the whole image. The customary features are of random patches.
            return "first_token"
    return None


def build_options(model_type: str, features: Features | None) -> dict[str, Any]:
    if (model_type, features) == ("data2vec-vision", "pooler"):
        return {"add_pooling_layer": True}
    return {}


def is_classifier(config: dict[str, Any]) -> bool:
    return any("Classification" in name for name in config.get("architectures") or ())


def is_pure_in_inference(architecture: str, features: Features | None) -> bool:
    model_type = json.loads(architecture)["model_type"]
    if reads_text(architecture):
        return model_type not in _RANDOM_ON_TEXT
    return model_type in _CHECKED and (model_type, features) != ("vit_mae", None)

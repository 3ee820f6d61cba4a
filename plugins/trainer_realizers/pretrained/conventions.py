"""What a model's own files say of its use: how it pools text, and how it wants its pixels."""

import json
from typing import Any

from trainer.api import ConfigError, listing
from trainer_realizers.pretrained import hub

_POOLINGS = {
    "cls": "first_token",
    "cls_token": "first_token",
    "mean": "mean",
    "mean_tokens": "mean",
}


def of_text(source: str) -> str:
    """As JSON. A model that is not one of sentence-transformers is pooled by the mean."""
    found: dict[str, Any] = {"features": "mean", "unit_length": False, "foreign": []}
    for module in hub.read_json(source, "modules.json") or ():
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            modes = _modes(hub.read_json(source, f"{module['path']}/config.json") or {})
            found["features"] = _POOLINGS.get(modes)
            found["foreign"] += [] if found["features"] else [f"pooling by {modes or 'nothing'}"]
        elif kind == "Normalize":
            found["unit_length"] = True
        elif kind != "Transformer":
            found["foreign"].append(f"a {kind} module")
    return json.dumps(found)


def own_pooling(conventions: str) -> tuple[str, bool]:
    """The features, and whether their vector gets a length of 1."""
    found = json.loads(conventions)
    if found["foreign"]:
        raise ConfigError(
            f"the model ends in {listing(found['foreign'])}, which cannot be built. To do without, "
            "set features = mean or first_token.",
            "model",
        )
    return found["features"], found["unit_length"]


def of_images(source: str, architecture: str) -> str:
    """As JSON: the `mean` and the `deviation` of pixels from 0 to 255, and the usual `size`."""
    if timm := json.loads(architecture).get("pretrained_cfg"):
        return _pixels(timm["mean"], timm["std"], 255, timm["input_size"][1:])
    own = hub.read_json(source, "preprocessor_config.json")
    if own is None:
        raise ConfigError(f'"{source}" does not say how it wants its pixels.', "preprocess")
    unusual = ("do_flip_channel_order", "rescale_offset", "include_top")
    if key := next(filter(own.get, unusual), None):
        raise ConfigError(f'"{source}" asks for {key}, which preprocess lacks.', "preprocess")
    normalizes = own.get("do_normalize", True) and "image_mean" in own
    mean, deviation = (own["image_mean"], own["image_std"]) if normalizes else (0, 1)
    scale = 1 / own.get("rescale_factor", 1 / 255) if own.get("do_rescale", True) else 1
    size = (own.get("do_center_crop", True) and own.get("crop_size")) or own.get("size") or 224
    if isinstance(size, dict):
        size = size.get("shortest_edge") or [size["height"], size["width"]]
    return _pixels(mean, deviation, scale, [size, size] if isinstance(size, int) else size)


def _pixels(mean: Any, deviation: Any, scale: float, size: Any) -> str:
    def scaled(values: Any) -> list[float]:
        return [round(v * scale, 4) for v in (values if isinstance(values, list) else [values])]

    return json.dumps({"mean": scaled(mean), "deviation": scaled(deviation), "size": list(size)})


def _modes(pooling: dict[str, Any]) -> str:
    """Earlier versions have a flag for each."""
    prefix = "pooling_mode_"
    flags = [
        key.removeprefix(prefix) for key, on in pooling.items() if key.startswith(prefix) and on
    ]
    return str(pooling.get("pooling_mode") or " and ".join(flags))

"""Nested state as JSON and a flat mapping of tensors, so that storing it needs no pickle."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor


def pack(value: Any, tensors: dict[str, Tensor]) -> Any:
    """Adds the tensors in `value` to `tensors`. Raises `TypeError` for what cannot be stored."""
    if isinstance(value, Tensor):
        name = f"state:{len(tensors)}"
        tensors[name] = value
        return {"$tensor": name}
    if isinstance(value, Mapping):
        return {"$items": [[pack(k, tensors), pack(v, tensors)] for k, v in value.items()]}
    if isinstance(value, list | tuple):
        items = [pack(item, tensors) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")


def unpack(value: Any, tensors: Mapping[str, Tensor]) -> Any:
    match value:
        case {"$tensor": name}:
            return tensors[name].clone()
        case {"$items": items}:
            return {unpack(key, tensors): unpack(item, tensors) for key, item in items}
        case {"$tuple": items}:
            return tuple(unpack(items, tensors))
        case list():
            return [unpack(item, tensors) for item in value]
    return value


def on_device(value: Any, device: torch.device) -> Any:
    tensors: dict[str, Tensor] = {}
    return unpack(pack(value, tensors), {name: t.to(device) for name, t in tensors.items()})


def can_pack(value: Any) -> bool:
    try:
        pack(value, {})
    except TypeError:
        return False
    return True

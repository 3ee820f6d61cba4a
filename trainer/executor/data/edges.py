"""Between the user's arrays and the layers' tensors: shape, layout and scaling."""

import torch
from torch import Tensor, nn

from trainer.executor.data.padding import along_steps, real_steps
from trainer.graph.node import Ref
from trainer.plugin.data import Port
from trainer.realize.blueprint import Blueprint
from trainer.runs.preprocessing import Moments, Preprocessing


class _Edge(nn.Module):
    mean: Tensor | None
    deviation: Tensor | None

    def __init__(self, port: Port, moments: Moments | None) -> None:
        super().__init__()
        self.port = port
        for name in Moments._fields:
            values = torch.tensor(getattr(moments, name)).float() if moments else None
            self.register_buffer(name, values, persistent=False)

    def standardized(self, x: Tensor) -> Tensor:
        return (
            x if self.mean is None or self.deviation is None else (x - self.mean) / self.deviation
        )

    def in_own_units(self, x: Tensor) -> Tensor:
        return x if self.mean is None or self.deviation is None else x * self.deviation + self.mean


class Inlet(_Edge):
    """The user's samples, as a layer sees them."""

    def __init__(self, port: Port, moments: Moments | None = None, scale: float = 1) -> None:
        super().__init__(port, moments)
        self.scale = scale if is_scaled(port) else 1

    def forward(self, x: Tensor) -> Tensor:
        if self.port.channels_last:
            x = x.reshape(-1, *self.port.shape).movedim(-1, -3).contiguous()
        x = x.reshape(-1, *self.port.spec.shape)
        if self.mean is None and self.scale == 1:
            return x
        scaled = x * self.scale if self.mean is None else self.standardized(x)
        if self.port.padding is None:
            return scaled
        # A real value that scaling has turned into the padding must not pass for it.
        beside = self.port.padding + max(abs(self.port.padding) * 1e-6, 1e-30)
        scaled = torch.where(scaled == self.port.padding, beside, scaled)
        return torch.where(along_steps(real_steps(x, self.port), self.port.spec.shape), scaled, x)


class Outlet(_Edge):
    """A prediction, in the user's shape and units."""

    def forward(self, x: Tensor) -> Tensor:
        x = self.in_own_units(x)
        return x.movedim(-3, -1) if self.port.channels_last else x.reshape(-1, *self.port.shape)


def is_scaled(port: Port) -> bool:
    return port.dtype == "float32" and not port.raw


def inlets(blueprint: Blueprint, preprocessing: Preprocessing) -> dict[Ref, Inlet]:
    first_set = next(iter(blueprint.settings.data_sets.values()), None)
    scale = first_set.scale if first_set else 1
    return {p.ref: Inlet(p, preprocessing.inputs.get(p.name), scale) for p in blueprint.inputs}


def outlets(blueprint: Blueprint, preprocessing: Preprocessing) -> list[Outlet]:
    return [Outlet(port, preprocessing.outputs.get(port.name)) for port in blueprint.outputs]

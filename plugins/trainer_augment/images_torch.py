"""Random numbers are drawn on the CPU, so that they are the same for any device."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from trainer.api import Batch, Port
from trainer_augment.image_ports import is_map

#: The shares of red, green and blue in grey.
_LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Warp:
    """Moves the pixels of each image, and those of its maps and their weights."""

    images: Sequence[Port]
    labels: Sequence[Port]
    #: For a number of samples, the matrices of `affine_grid`.
    draw: Callable[[int], Tensor]
    #: Whether a place may fall between pixels.
    blends: bool = True

    def __call__(self, batch: Batch) -> Batch:
        matrices = self.draw(len(batch))
        inputs, labels, weights = dict(batch.inputs), dict(batch.labels), dict(batch.weights)
        for port in self.images:
            moved = _moved(_channels_first(inputs[port.name], port), matrices, self.blends)
            inputs[port.name] = _as_given(moved, port)
        for port in (port for port in self.labels if is_map(port, self.images[0])):
            blends = self.blends and port.task == "values" and port.name not in weights
            labels[port.name] = _moved_map(labels[port.name], port, matrices, blends)
            if port.name in weights and weights[port.name].shape[2] > 1:
                weights[port.name] = _moved_map(weights[port.name], port, matrices, False)
        return replace(batch, inputs=inputs, labels=labels, weights=weights)


@dataclass(frozen=True)
class Paint:
    """Changes the pixels of each image where they are."""

    images: Sequence[Port]
    change: Callable[[Tensor], Tensor]

    def __call__(self, batch: Batch) -> Batch:
        changed = {
            port.name: _as_given(self.change(_channels_first(batch.inputs[port.name], port)), port)
            for port in self.images
        }
        return replace(batch, inputs={**batch.inputs, **changed})


def crops(count: int, least_area: float, stretch: float) -> Tensor:
    side = torch.empty(count, 1).uniform_(least_area, 1).sqrt()
    aspect = stretch ** (_spread(count, 1) * torch.tensor([0.5, -0.5]))
    sizes = (side * aspect).clamp(max=1)
    return torch.cat([sizes.diag_embed(), (_spread(count, 2) * (1 - sizes))[..., None]], 2)


def turns(count: int, degrees: float, aspect: float) -> Tensor:
    """The grid runs from -1 to 1 on both axes, whatever their lengths."""
    angles = _spread(count) * math.radians(degrees)
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros(count)
    return torch.stack([cos, -sin / aspect, zero, sin * aspect, cos, zero], 1).view(count, 2, 3)


def flips(count: int, horizontal: bool, vertical: bool) -> Tensor:
    is_mirrored = (torch.rand(count, 2) < 0.5) & torch.tensor([horizontal, vertical])
    return functional.pad((1.0 - 2 * is_mirrored).diag_embed(), (0, 1))


def tinted(images: Tensor, by: tuple[float, float, float]) -> Tensor:
    """A second or a fourth channel is alpha, and stays."""
    factors = 1 + _spread(3, len(images), 1, 1, 1) * torch.tensor(by).view(3, 1, 1, 1, 1)
    brightness, contrast, saturation = factors.to(images.device)
    count = images.shape[1] - (images.shape[1] in (2, 4))
    colours = images[:, :count] * brightness
    colours = colours.mean((1, 2, 3), keepdim=True).lerp(colours, contrast)
    if count == len(_LUMA):
        grey = (colours * colours.new_tensor(_LUMA).view(3, 1, 1)).sum(1, keepdim=True)
        colours = grey.lerp(colours, saturation)
    return torch.cat([colours.clamp(*images.aminmax()), images[:, count:]], 1)


def erased(images: Tensor, probability: float, most_area: float) -> Tensor:
    count, _, height, width = images.shape
    side = (torch.rand(count, 1) * most_area * (torch.rand(count, 1) < probability)).sqrt()
    aspect = 1.7 ** _spread(count, 1)
    rows, columns = _spans(side * aspect, height), _spans(side / aspect, width)
    box = (rows[:, None, :, None] & columns[:, None, None, :]).to(images.device)
    return torch.where(box, images.mean((2, 3), keepdim=True), images)


def _spread(*shape: int) -> Tensor:
    """From -1 to 1."""
    return 2 * torch.rand(shape) - 1


def _spans(shares: Tensor, length: int) -> Tensor:
    starts = torch.rand(shares.shape) * (1 - shares)
    centres = (torch.arange(length) + 0.5) / length
    return (centres >= starts) & (centres < starts + shares)


def _moved(images: Tensor, matrices: Tensor, blends: bool) -> Tensor:
    grid = functional.affine_grid(matrices.to(images), list(images.shape), align_corners=False)
    mode = "bilinear" if blends else "nearest"
    return functional.grid_sample(images, grid, mode, "reflection", align_corners=False)


def _moved_map(values: Tensor, port: Port, matrices: Tensor, blends: bool) -> Tensor:
    """Classes lie along the last axis, or have none as numbers."""
    if port.task != "classes":
        planes = values.reshape(len(values), -1, *port.spec.shape[1:])
        return _moved(planes.float(), matrices, blends).to(values.dtype).reshape(values.shape)
    planes = values.reshape(*values.shape[:3], -1).movedim(-1, 1).float()
    return _moved(planes, matrices, blends).movedim(1, -1).to(values.dtype).reshape(values.shape)


def _channels_first(x: Tensor, port: Port) -> Tensor:
    return (x.movedim(-1, 1) if port.channels_last else x).reshape(-1, *port.spec.shape).float()


def _as_given(images: Tensor, port: Port) -> Tensor:
    return (images.movedim(1, -1) if port.channels_last else images).reshape(-1, *port.shape)

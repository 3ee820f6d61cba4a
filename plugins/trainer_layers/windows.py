"""The geometry of a window that slides over an image."""

import re
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator, WithJsonSchema

from trainer.api import ConfigError, TensorSpec, as_items, normal_name


def _normal_padding(text: str) -> str:
    text = normal_name(",".join(as_items(text)))
    if not re.fullmatch(r"valid|same|causal|[0-9]{1,9}(,[0-9]{1,9})*", text):
        raise ValueError('expected "valid", "same", "causal" or whole numbers')
    return text


Padding = Annotated[
    str,
    AfterValidator(_normal_padding),
    WithJsonSchema({"type": ["string", "integer", "array"], "examples": ["valid", "same"]}),
]
PADDING_HELP = (
    "`valid`, `same`, or the cells to add: `all`, `height,width` or `top,bottom,left,right`."
)


@dataclass(frozen=True)
class Window:
    """Each pair is for the height and the width."""

    size: tuple[int, int]
    stride: tuple[int, int]
    dilation: tuple[int, int] = (1, 1)
    before: tuple[int, int] = (0, 0)
    after: tuple[int, int] = (0, 0)

    @property
    def extent(self) -> list[int]:
        return [(size - 1) * step + 1 for size, step in zip(self.size, self.dilation, strict=True)]

    @property
    def sides(self) -> tuple[int, int, int, int]:
        """The padding in the order of `torch.nn.functional.pad`."""
        return self.before[1], self.after[1], self.before[0], self.after[0]

    @property
    def mixed_axes(self) -> tuple[int, ...]:
        """Of 2 and 3, those along which it does more than read each cell alone."""
        return tuple(
            2 + i
            for i in (0, 1)
            if (self.size[i], self.stride[i], self.before[i], self.after[i]) != (1, 1, 0, 0)
        )

    @property
    def kept_axes(self) -> tuple[int, ...]:
        """Of 2 and 3, those that keep their length, whatever it is."""
        return tuple(
            2 + i
            for i in (0, 1)
            if self.stride[i] == 1 and self.before[i] + self.after[i] == self.extent[i] - 1
        )

    def padded(self, padding: str, image: TensorSpec, *, width_only: bool = False) -> Self:
        top, bottom, left, right = self._cells(padding, image, width_only)
        return type(self)(self.size, self.stride, self.dilation, (top, left), (bottom, right))

    def positions(self, image: TensorSpec) -> tuple[int, int]:
        room = [image.chw[1 + i] + self.before[i] + self.after[i] - self.extent[i] for i in (0, 1)]
        if min(room) < 0:
            height, width = self.extent
            raise ConfigError(f"a window of {height}x{width} does not fit in {{inputs}}.")
        return room[0] // self.stride[0] + 1, room[1] // self.stride[1] + 1

    def _cells(self, padding: str, image: TensorSpec, width_only: bool) -> list[int]:
        rows, columns = (
            max((length - 1) // stride * stride + extent - length, 0)
            for length, stride, extent in zip(image.chw[1:], self.stride, self.extent, strict=True)
        )
        match [int(item) if item.isdigit() else item for item in padding.split(",")], width_only:
            case ["valid"], _:
                return [0, 0, 0, 0]
            case ["same"], _:
                return [rows // 2, rows - rows // 2, columns // 2, columns - columns // 2]
            case ["causal"], True:
                return [0, 0, columns, 0]
            case [int(cells)], _:
                return [0, 0, cells, cells] if width_only else [cells] * 4
            case [int(first), int(second)], _:
                return [0, 0, first, second] if width_only else [first, first, second, second]
            case [int(top), int(bottom), int(left), int(right)], False:
                return [top, bottom, left, right]
        allowed = '"causal", or 1 or 2 numbers' if width_only else "or 1, 2 or 4 numbers"
        raise ConfigError(f'padding = {padding}: expected "valid", "same", {allowed}.', "padding")

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

#: 80 dB below a full-scale tone. Below it, float32 would make runtimes disagree.
_FLOOR = 1e-8


class LogMel(nn.Module):
    taper: Tensor
    waves: Tensor
    bands: Tensor

    def __init__(
        self, rate: int, window: int, hop: int, bands: int, limits: tuple[float, float]
    ) -> None:
        super().__init__()
        self.window, self.hop = window, hop
        taper = (
            torch.hann_window(window, dtype=torch.float64) * 4 / window
        )  # A tone keeps its size.
        cycles = torch.arange(window // 2 + 1, dtype=torch.float64)
        angles = cycles.outer(torch.arange(window)) * (2 * math.pi / window)
        waves = torch.cat([angles.cos(), angles.sin()]) * taper
        triangles = _triangles(cycles * rate / window, bands, limits)
        for name, values in {"taper": taper, "waves": waves[:, None], "bands": triangles}.items():
            self.register_buffer(name, values.float(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_exporting():  # It is ten times the work, but every runtime has it.
            return self._in_bands(self.convolved(x))
        with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):  # fp16 has no floor.
            return self._in_bands(self.transformed(x.float()))

    def _in_bands(self, power: Tensor) -> Tensor:
        # ONNX's optimizer would take an added 1e-8 for zero, and drop it.
        return (power @ self.bands / _FLOOR).log1p() + math.log(_FLOOR)

    def convolved(self, x: Tensor) -> Tensor:
        real, imaginary = functional.conv1d(x[:, 0], self.waves, stride=self.hop).chunk(2, 1)
        return (real.square() + imaginary.square()).transpose(1, 2)[:, None]

    def transformed(self, x: Tensor) -> Tensor:
        spectrum: Tensor = torch.fft.rfft(x[:, :, 0].unfold(-1, self.window, self.hop) * self.taper)
        return spectrum.real.square() + spectrum.imag.square()


def _triangles(hertz: Tensor, bands: int, limits: tuple[float, float]) -> Tensor:
    """`[frequency, band]`. Each rises from the centre below it, and falls to the one above."""
    lowest, highest = (math.log1p(limit / 700) for limit in limits)
    edges = 700 * torch.linspace(lowest, highest, bands + 2, dtype=torch.float64).expm1()
    rising = (hertz[:, None] - edges[:-2]) / edges.diff()[:-1]
    falling = (edges[2:] - hertz[:, None]) / edges.diff()[1:]
    return torch.minimum(rising, falling).clamp(min=0)

"""Takes a window to a common scale, and its forecast back."""

from collections.abc import Sequence
from statistics import NormalDist

import torch
from torch import Tensor, nn

_TINY, _HUGE = 1e-30, 1e30
#: Below this a power is as good as a logarithm, and is still safe to divide by.
_LEAST_POWER = 1e-3
_LARGEST_EXPONENT = 30.0
#: So that the widths of quantiles are learnt in a few hundred updates, at a network's rate.
_PACE_OF_WIDTHS = 30


class ScaleWindow(nn.Module):
    """Gives the scaled values, 1 where there is one, and what `Unscale` needs."""

    def __init__(self, power: float | None) -> None:
        super().__init__()
        self.power = power
        self.weight = nn.Parameter(torch.zeros(1)) if power is None else None

    def forward(self, x: Tensor, usual: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        is_present = x.abs() < torch.inf
        lowest = torch.where(is_present, x, _HUGE).amin(2, keepdim=True)
        x, present = torch.where(is_present, x, 0), is_present.to(x.dtype)
        shares = present / present.sum(2, keepdim=True).clamp(min=1)
        size = _mean(x.abs(), shares)
        size = torch.where(size > _TINY, size, 1 if usual is None else usual)
        change = (x - size) / size * present

        # A window with a value of 0 or less is left as it is, which a power of 0 stands for.
        has_power = (change.amin(2, keepdim=True) > -1) & (self.power != 1)
        power = self._power(x) * has_power
        logs, safe = (change * has_power).log1p(), power.clamp(min=_LEAST_POWER)
        values = torch.where(has_power, (safe * logs).expm1() / safe, change)

        centre = _mean(values, shares)
        spread = _mean((values - centre).abs(), shares) + 1e-7 if usual is None else usual / size
        scaled = (values - centre) / spread * present
        return scaled, present, torch.cat([size, power, centre, spread, lowest], -1)

    def _power(self, like: Tensor) -> Tensor:
        share = (
            like.new_full((1,), self.power or 0) if self.weight is None else self.weight.sigmoid()
        )
        return share.clamp(min=_LEAST_POWER)


class Unscale(nn.Module):
    def __init__(self, at_least: float | None) -> None:
        super().__init__()
        self.at_least = at_least

    def forward(self, scaled: Tensor, scaling: Tensor) -> Tensor:
        size, power, centre, spread, lowest = scaling.split(1, -1)
        values, safe = scaled * spread + centre, power.clamp(min=_LEAST_POWER)
        logs = (values * safe).clamp(min=-1 + 1e-6).log1p() / safe
        change = torch.where(power > 0, logs.clamp(max=_LARGEST_EXPONENT).expm1(), values)
        result: Tensor = size + size * change
        if self.at_least is None or self.training:  # A forecast below it must still learn to rise.
            return result
        return torch.where(lowest < self.at_least, result, result.clamp(min=self.at_least))


class Quantiles(nn.Module):
    """Lie around a forecast, in proportion to its window's noise. They never cross."""

    gaps: Tensor
    sums: Tensor
    ahead: Tensor

    def __init__(self, quantiles: Sequence[float], steps: int, season: int) -> None:
        super().__init__()
        self.season = season
        scores = torch.tensor([NormalDist().inv_cdf(quantile) for quantile in quantiles])
        # Each quantile adds up the gaps from the median to itself.
        is_inside = (scores.outer(scores) > 0) & (scores.abs().unsqueeze(1) <= scores.abs())
        sums = is_inside | torch.eye(len(scores), dtype=torch.bool)
        gaps = torch.linalg.solve(sums.T.float(), scores)
        self.register_buffer("gaps", gaps, persistent=False)
        self.register_buffer("sums", sums.float(), persistent=False)
        ahead = torch.arange(1, steps + 1).log().unsqueeze(1)
        self.register_buffer("ahead", ahead, persistent=False)
        #: For each gap its width, and then how fast they all grow with the steps ahead.
        self.weight = nn.Parameter(torch.zeros(len(scores) + 1))

    def forward(self, forecast: Tensor, values: Tensor, present: Tensor) -> Tensor:
        weight = self.weight * _PACE_OF_WIDTHS
        widths = self.gaps * (weight[:-1] + self.ahead * (weight[-1] - 1).sigmoid()).exp()
        return forecast.detach() + self._noise(values.detach(), present) * (widths @ self.sums)

    def _noise(self, values: Tensor, present: Tensor) -> Tensor:
        """The mean change from step to step, or from season to season if that is less."""
        noises = []
        for lag in {1, self.season}:
            pairs = present[:, :, lag:] * present[:, :, :-lag]
            count = pairs.sum(2, keepdim=True)
            total = _mean((values[:, :, lag:] - values[:, :, :-lag]).abs(), pairs)
            noises.append(torch.where(count >= min(lag, 3), total / count.clamp(min=1), torch.inf))
        noise = torch.stack(noises).amin(0)
        return torch.where(noise < torch.inf, noise, 1)


def _mean(values: Tensor, shares: Tensor) -> Tensor:
    return (values * shares).sum(2, keepdim=True)

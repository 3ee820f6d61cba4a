"""Exponential smoothing of a window, in closed form: weighted means, and no loop over time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_TINY, _HUGE = 1e-6, 1e30
#: Each weight is a step away from one of these, so weight decay leads back to them. Memories and
#: the reversion are logarithms of steps or of cycles, and the others are logits.
_START = {
    "level_memory": 0.0,
    "mean_memory": 4.0,
    "reversion": 4.0,
    "slope_memory": 1.5,
    "slope_share": -1.5,
    "damping": 2.0,
    "drift_memory": 3.5,
    "drift_share": 0.0,
    "lull_share": 0.0,
}
_SEASON_START = {"memory": 1.3, "share": 3.0, "blur": -3.0}


class Smoothing(nn.Module):
    start: Tensor
    ages: Tensor
    ahead: Tensor

    def __init__(self, window: int, steps: int, seasons: Sequence[int]) -> None:
        super().__init__()
        self.window, self.steps, self.seasons = window, steps, tuple(seasons)
        start = torch.tensor([*_START.values(), *len(seasons) * [*_SEASON_START.values()]])
        self.register_buffer("start", start, persistent=False)
        self.register_buffer("ages", torch.arange(window).flip(0).float(), persistent=False)
        self.register_buffer("ahead", torch.arange(1, steps + 1).float(), persistent=False)
        self.weight = nn.Parameter(torch.zeros(len(start)))

    def forward(self, values: Tensor, present: Tensor, *effects: Tensor) -> Tensor:
        values, present = values.flatten(1), present.flatten(1)
        sizes = [len(_START), *len(self.seasons) * [len(_SEASON_START)]]
        own, *of_seasons = (self.start + self.weight).split(sizes)
        lowest, lull = _lull(values, present)
        effect = sum(effects, values.new_zeros(1, 1, self.window + self.steps, 1)).flatten(1)
        values, seasons = values - effect[:, : self.window], []
        for length, settings in zip(self.seasons, of_seasons, strict=True):
            past, future = self._season(values, present, length, settings)
            values = values - past
            seasons.append(future)
        forecast: Tensor = sum(seasons, self._trend(values, present, own[:-1]))
        forecast = forecast + (lowest - forecast) * lull * own[-1].sigmoid()
        return (forecast + effect[:, self.window :]).view(-1, 1, self.steps, 1)

    def _trend(self, values: Tensor, present: Tensor, settings: Tensor) -> Tensor:
        """A lasting drift, a slope that dies away, and a level that returns to its mean."""
        level_memory, mean_memory, reversion, slope_memory = (-settings[:4]).exp()
        slope_share, damping, drift_memory, drift_share = settings[4:]
        ages = self.ages

        weights = _fading(ages, present, (-drift_memory).exp())
        offsets = _mean(ages, weights) - ages
        drift = _mean(offsets * values, weights) / (_mean(offsets.square(), weights) + _TINY)
        drift = drift * drift_share.sigmoid()
        values = values + drift * ages

        pairs = present[:, 1:] * present[:, :-1]
        slope = _mean(values[:, 1:] - values[:, :-1], _fading(ages[1:], pairs, slope_memory))
        slope = slope * slope_share.sigmoid()

        level = _mean(values + slope * ages, _fading(ages, present, level_memory))
        mean = _mean(values, _fading(ages, present, mean_memory))
        damped = (self.ahead * functional.logsigmoid(damping)).exp().cumsum(0)
        lasting = (-self.ahead * reversion).exp()
        forecast: Tensor = mean + (level - mean + slope * damped) * lasting + drift * self.ahead
        return forecast

    def _season(
        self, values: Tensor, present: Tensor, length: int, settings: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The pattern that recurs, over the window and over the steps ahead."""
        memory, share, blur = settings
        rate, cycles = (-memory).exp(), -(-self.window // length)
        padding = cycles * length - self.window

        pairs = present[:, length:] * present[:, :-length]
        weights = _fading(self.ages[length:] / length, pairs, rate)
        growth = _mean(values[:, length:] - values[:, :-length], weights) / length
        values, present = (
            functional.pad(x, (padding, 0)).view(-1, cycles, length).transpose(1, 2)
            for x in (values + growth * self.ages, present)
        )

        # The mean of a cycle that lacks steps is off by their pattern, which takes a second pass.
        of_cycle = present / present.sum(1, keepdim=True).clamp(min=1)
        weights = _fading(self.ages[-cycles:], present, rate)
        pattern = torch.zeros_like(values[..., :1])
        for _ in range(2):
            means = ((values - pattern) * of_cycle).sum(1, keepdim=True)
            pattern = _mean(values - means, weights)

        pattern = pattern.squeeze(-1)
        neighbours = (pattern.roll(1, 1) + pattern.roll(-1, 1)) / 2
        pattern = (pattern + (neighbours - pattern) * blur.sigmoid()) * share.sigmoid()
        repeated = pattern.repeat(1, cycles + -(-self.steps // length))[:, padding:]
        return repeated[:, : self.window], repeated[:, self.window : self.window + self.steps]


def _lull(values: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """The lowest value, and 1 where it is the median too, as in rare sales, or else 0."""
    lowest = torch.where(present > 0, values, _HUGE).amin(1, keepdim=True)
    count = ((values <= lowest) * present).sum(1, keepdim=True)
    is_lull = 2 * count > present.sum(1, keepdim=True)
    return torch.where(is_lull, lowest, 0), is_lull.to(values.dtype)


def _fading(ages: Tensor, present: Tensor, rate: Tensor) -> Tensor:
    """Weights that fall with age and add up to 1, or to 0 where nothing is present."""
    return torch.where(present > 0, -ages * rate, -_HUGE).softmax(-1) * present


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(-1, keepdim=True)

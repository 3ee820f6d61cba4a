"""Each function takes `[sample, time]`. Numbers are drawn on the CPU, alike for any device."""

import torch
from torch import Tensor
from torch.nn import functional

#: A mel scale up to 8 kHz is `log1p` of this many times the share of that frequency.
_MEL_BEND = 8000 / 700


def shifted(waves: Tensor, share: float) -> Tensor:
    count, length = waves.shape
    most = round(share * length)
    starts = torch.randint(2 * most + 1, (count,)).to(waves.device)
    every_shift = functional.pad(waves, (most, most)).unfold(1, length, 1)
    return every_shift[torch.arange(count, device=waves.device), starts]


def masked(waves: Tensor, time: float, frequency: float) -> Tensor:
    count, length = waves.shape
    if frequency:
        mels = torch.linspace(0, _MEL_BEND, length // 2 + 1).log1p()
        heard = _outside_a_span(count, mels / mels[-1], frequency).to(waves.device)
        waves = torch.fft.irfft(torch.fft.rfft(waves) * heard, length)
    return waves * _outside_a_span(count, torch.linspace(0, 1, length), time).to(waves.device)


def noisy(waves: Tensor, decibels: tuple[float, float], probability: float) -> Tensor:
    below = torch.empty(len(waves), 1).uniform_(min(decibels), max(decibels))
    share = 10 ** (-below / 20) * (torch.rand(len(waves), 1) < probability)
    level = waves.square().mean(1, keepdim=True).sqrt()
    return waves + (torch.randn(waves.shape) * share).to(waves.device) * level


def _outside_a_span(count: int, places: Tensor, widest: float) -> Tensor:
    """`places` run from 0 to 1."""
    widths = torch.rand(count, 1) * widest
    starts = torch.rand(count, 1) * (1 - widths)
    return (places < starts) | (places >= starts + widths)

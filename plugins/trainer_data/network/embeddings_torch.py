from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_DAY = 86_400
#: Years that start in March end with the leap day. Counting from year 0 keeps all positive.
_DAYS_BEFORE_1970 = 719_468
_LAST_SECOND = 253_402_300_799  # Of the year 9999.
_FAR = 1e18  # Its square is still a float32.
#: A scaled value never gets further from 0, so an outlier counts as a large value and no more.
_SOFT_LIMIT = 1.5
#: Many bins move a vector at each update, so each counts for less than the scaled value.
_BIN_HEIGHT = 0.5
#: Vectors start short, so that a column adds little noise until it proves useful.
_NUMBER_DEVIATION, _CATEGORY_DEVIATION = 0.04, 0.03


class BinNumbers(nn.Module):
    starts: Tensor
    slopes: Tensor
    centre: Tensor
    factor: Tensor

    def __init__(self, scales: Sequence[Mapping[str, Any]], bins: int) -> None:
        super().__init__()
        starts, slopes = torch.zeros(2, len(scales), bins, dtype=torch.float64)
        for column, scale in enumerate(scales):
            edges = torch.tensor(scale["edges"], dtype=torch.float64)
            starts[column, : len(edges) - 1] = edges[:-1]
            slopes[column, : len(edges) - 1] = 1 / edges.diff()
        centre = torch.tensor([scale["centre"] for scale in scales])
        factor = torch.tensor([1 / s["spread"] if s["spread"] else 0 for s in scales])
        buffers = {"starts": starts, "slopes": slopes, "centre": centre, "factor": factor}
        for name, values in buffers.items():
            self.register_buffer(name, values.float().clamp(-(_FAR**2), _FAR**2), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        present = x.abs() < torch.inf
        x = torch.where(present, x, self.centre).clamp(-(_FAR**2), _FAR**2)
        bins = (self._progress(x) - self._progress(self.centre)) * _BIN_HEIGHT
        scaled = ((x - self.centre) * self.factor).clamp(-_FAR, _FAR)
        clipped = scaled / (1 + (scaled / _SOFT_LIMIT) ** 2).sqrt()
        return torch.cat(
            [bins, clipped.unsqueeze(-1), (~present).unsqueeze(-1).float()], -1
        ).flatten(-2)

    def _progress(self, x: Tensor) -> Tensor:
        return ((x.unsqueeze(-1) - self.starts) * self.slopes).clamp(0, 1)


class EmbedBins(nn.Module):
    def __init__(self, columns: int, features: int, width: int) -> None:
        super().__init__()
        # Each starts as a line in the scaled value. A missing cell starts as the median, and stays
        # so in a column that has none in training.
        weight = torch.zeros(1, columns, features, width)
        weight[0, :, -2] = torch.randn(columns, width) * _NUMBER_DEVIATION
        self.weight = nn.Parameter(weight)

    def forward(self, x: Tensor) -> Tensor:
        matrices = self.weight.squeeze(0)
        columns, features, width = matrices.shape
        vectors = torch.bmm(x.reshape(-1, columns, features).transpose(0, 1), matrices)
        return vectors.transpose(0, 1).reshape(-1, *x.shape[1:-1], columns * width)


class EmbedCategories(nn.Module):
    firsts: Tensor
    sizes: Tensor

    def __init__(self, sizes: Sequence[int], width: int) -> None:
        super().__init__()
        firsts = torch.tensor([0, *accumulate(sizes[:-1])])
        self.register_buffer("firsts", firsts, persistent=False)
        self.register_buffer("sizes", torch.tensor(sizes), persistent=False)
        weight = torch.randn(sum(sizes), width) * _CATEGORY_DEVIATION
        weight[firsts] = weight[firsts + 1] = 0  # Training may never see a missing or unknown one.
        self.weight = nn.Parameter(weight.unsqueeze(0))

    def forward(self, ids: Tensor) -> Tensor:
        # An id that is out of range would reach into another column's vectors.
        ids = torch.where((ids >= 0) & (ids < self.sizes), ids, 1)
        return functional.embedding(ids + self.firsts, self.weight.squeeze(0)).flatten(-2)


class Calendar(nn.Module):
    origins: Tensor

    def __init__(self, origins: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("origins", torch.tensor(origins), persistent=False)

    def forward(self, seconds: Tensor) -> Tensor:
        present = (seconds >= -_DAYS_BEFORE_1970 * _DAY) & (seconds <= _LAST_SECOND)
        seconds = torch.where(present, seconds, self.origins)
        since_year_0 = seconds + _DAYS_BEFORE_1970 * _DAY
        days = since_year_0 // _DAY
        month, day = _month_and_day(days)
        trend, hour = (seconds - self.origins).float() / _DAY, (since_year_0 % _DAY).float() / 3600
        parts = [trend, month.float(), day.float(), ((days + 2) % 7).float(), hour]
        return torch.where(present.unsqueeze(-1), torch.stack(parts, -1), torch.nan).flatten(-2)


def _month_and_day(days: Tensor) -> tuple[Tensor, Tensor]:
    """Both from 0, for the days since 1 March of the year 0. The calendar repeats in 400 years."""
    days = days % 146_097
    years = (days - days // 1460 + days // 36_524 - days // 146_096) // 365
    since_march = days - (365 * years + years // 4 - years // 100)
    months = (5 * since_march + 2) // 153
    return (months + 2) % 12, since_march - (153 * months + 2) // 5

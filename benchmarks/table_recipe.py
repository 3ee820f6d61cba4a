"""The model and the optimizers that `init` writes for a table, as its users would in PyTorch."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from benchmarks.workloads import Workload

_BINS, _WIDTH, _UNITS, _MEMBERS = 32, 4, 128, 5


class Member(nn.Module):
    def __init__(self, columns: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(0.01 * torch.randn(columns, _BINS + 2, _WIDTH))
        first, second = (
            [nn.Linear(width, _UNITS), nn.ReLU(), nn.Dropout(0.3)]
            for width in (columns * _WIDTH, _UNITS)
        )
        self.hidden, self.classes = nn.Sequential(*first, *second), nn.Linear(_UNITS, 10)

    def forward(self, bins: Tensor) -> Any:
        vectors = torch.einsum("ncb,cbw->ncw", bins, self.embedding)
        return self.classes(self.hidden(vectors.flatten(1)))


class Ensemble(nn.Module):
    """It gives logits of `[N, 10, members]`."""

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        edges = rows.quantile(torch.linspace(0, 1, _BINS + 1), dim=0).T
        self.starts, self.slopes = edges[:, :-1], 1 / edges.diff().clamp(min=1e-6)
        self.members = nn.ModuleList(Member(rows.shape[1]) for _ in range(_MEMBERS))

    def forward(self, x: Tensor) -> Tensor:
        x = x.unsqueeze(-1)
        bins = torch.cat([((x - self.starts) * self.slopes).clamp(0, 1), x, x.isnan()], -1)
        return torch.stack([member(bins) for member in self.members], -1)


class Optimizers:
    """Muon for the hidden matrices, AdamW for the rest, and a moving average."""

    def __init__(self, model: nn.Module, workload: Workload, **options: Any) -> None:
        hidden = {w: n for n, w in model.named_parameters() if "hidden" in n and w.dim() == 2}
        others, rate = [w for w in model.parameters() if w not in hidden], workload.learning_rate
        muon = torch.optim.Muon(list(hidden), rate, adjust_lr_fn="match_rms_adamw")
        self._model, self._all = model, [muon, torch.optim.AdamW(others, rate, **options)]
        self._average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.98))

    def zero_grad(self) -> None:
        self._model.zero_grad()

    def step(self) -> None:
        for optimizer in self._all:
            optimizer.step()
        self._average.update_parameters(self._model)

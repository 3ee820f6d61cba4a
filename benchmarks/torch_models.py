"""The same models as their users write them in PyTorch."""

import torch
from torch import Tensor, nn

from benchmarks.workloads import Workload


class RowLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(28, 128, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        states: Tensor = self.lstm(x[:, 0])[0]
        return states[:, -1]


class RowTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.positions = nn.Linear(28, 64), nn.Parameter(torch.zeros(28, 64))
        layers = (nn.TransformerEncoderLayer(64, 4, 128, batch_first=True) for _ in range(2))
        self.encoder = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        steps: Tensor = self.encoder(self.embed(x[:, 0]) + self.positions)
        return steps.mean(1)


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first, second = (
            [nn.Conv2d(32, 32, 3, padding=1, bias=False), nn.BatchNorm2d(32, 0.001, 0.01)]
            for _ in range(2)
        )
        self.body = nn.Sequential(*first, nn.ReLU(), *second)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.body(x))


def build(workload: Workload) -> nn.Module:
    """It reads images of `[N, 1, 28, 28]` and gives logits."""
    layers, width = _features(workload.model)
    for layer in layers:
        layer.requires_grad_(not workload.frozen_base)
    return nn.Sequential(*layers, nn.Linear(width, 10))


def _features(model: str) -> tuple[list[nn.Module], int]:
    relu, pool, flatten = nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()

    def same(channels: int, filters: int) -> list[nn.Module]:
        return [nn.Conv2d(channels, filters, 3, padding=1), relu]

    match model:
        case "mlp":
            return [flatten, nn.Linear(784, 256), relu, nn.Linear(256, 128), relu], 128
        case "lenet":
            convolutions = [nn.Conv2d(1, 6, 5), relu, pool, nn.Conv2d(6, 16, 5), relu, pool]
            return [*convolutions, flatten, nn.Linear(256, 84), relu], 84
        case "lstm":
            return [RowLstm()], 128
        case "transformer":
            return [RowTransformer()], 64
        case "resnet":
            blocks = [Residual(), pool, Residual(), pool, Residual()]
            return [*same(1, 32), *blocks, nn.AdaptiveAvgPool2d(1), flatten], 32
        case _:
            large, small = [*same(1, 32), *same(32, 32)], [*same(32, 64), *same(64, 64)]
            return [*large, pool, *small, pool, flatten], 64 * 7 * 7

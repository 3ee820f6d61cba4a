"""The layers' arithmetic. Tensors have the batch first: `[N, C, H, W]`."""

import torch
from torch import Tensor, nn


class Gate(nn.Module):
    def __init__(self, features: int, slope: float) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.full((features,), slope))

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.slope * x)

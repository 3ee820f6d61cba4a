import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer_layers.bases import Initializer, Weighted
from trainer_layers.indices_torch import as_indices
from trainer_layers.initializers_torch import initialize, initialize_matrices, parameter


def linear(layer: Weighted, width: int, unit: int) -> nn.Linear:
    module = nn.Linear(width, unit, bias=not layer.disable_bias)
    initialize_matrices(module, layer)
    return module


class LowRankLinear(nn.Module):
    def __init__(self, base: nn.Linear, rank: int, scale: float) -> None:
        super().__init__()
        base.requires_grad_(False)
        self.weight, self.bias, self.scale = base.weight, base.bias, scale
        self.lora_a = nn.Parameter(torch.zeros(rank, base.in_features))
        self.lora_b = nn.Parameter(torch.empty(base.out_features, rank))
        initialize(self.lora_b, "lecun_normal", (rank, base.out_features))

    def forward(self, x: Tensor) -> Tensor:
        addition = functional.linear(functional.linear(x, self.lora_a), self.lora_b)
        return functional.linear(x, self.weight, self.bias) + self.scale * addition


class Embedding(nn.Module):
    def __init__(self, count: int, width: int, initializer: Initializer) -> None:
        super().__init__()
        self.weight = parameter((count, width), initializer)

    def forward(self, x: Tensor) -> Tensor:
        ids = as_indices(x[:, 0], self.weight.shape[0], "in_dim")
        return functional.embedding(ids, self.weight)

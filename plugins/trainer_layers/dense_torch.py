import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer_layers import dense
from trainer_layers.indices_torch import as_indices
from trainer_layers.initializers_torch import initialize, initialize_matrices, parameter


def linear(layer: dense.FullyConnected, width: int) -> nn.Module:
    base = nn.Linear(width, layer.unit, bias=not layer.disable_bias)
    initialize_matrices(base, layer)
    return LowRankLinear(base, layer.lora_rank, layer.lora_scale) if layer.lora_rank else base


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
    def __init__(self, layer: dense.Embedding) -> None:
        super().__init__()
        self.weight = parameter((layer.in_dim, layer.out_dim), layer.weight_initializer)

    def forward(self, x: Tensor) -> Tensor:
        ids = as_indices(x[:, 0], self.weight.shape[0], "in_dim")
        return functional.embedding(ids, self.weight)

from torch import Tensor, nn
from torch.nn import functional


class DropPath(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        one_per_sample = x.new_ones(x.shape[:1] + (1,) * (x.dim() - 1))
        return x * functional.dropout(one_per_sample, self.rate)

import math
from typing import get_args

import pytest
import torch

from trainer_layers.activation import Function

FORMULAS = {
    "none": lambda x: x,
    "relu": lambda x: x * (x > 0),
    "leaky_relu": lambda x: torch.where(x > 0, x, 0.01 * x),
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "tanh": lambda x: 2 / (1 + (-2 * x).exp()) - 1,
    "softmax": lambda x: x.exp() / x.exp().sum(3, keepdim=True),
    "swish": lambda x: x / (1 + (-x).exp()),
    "gelu": lambda x: x * (1 + (x / math.sqrt(2)).erf()) / 2,
    "tanh_gelu": lambda x: x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh()) / 2,
    "sigmoid_gelu": lambda x: x / (1 + (-1.702 * x).exp()),
    "softplus": lambda x: x.exp().log1p(),
    "mish": lambda x: x * x.exp().log1p().tanh(),
    "elu": lambda x: torch.where(x > 0, x, x.expm1()),
    "selu": lambda x: 1.05070098 * torch.where(x > 0, x, 1.67326324 * x.expm1()),
    "relu6": lambda x: x.clamp(0, 6),
    "hard_sigmoid": lambda x: (x + 3).clamp(0, 6) / 6,
    "hard_swish": lambda x: x * (x + 3).clamp(0, 6) / 6,
}


@pytest.mark.parametrize("function", get_args(Function))
def test_values_and_true_gradients(build, agree, function):
    agree(build("activation", (2, 3, 4), activation=function), FORMULAS[function], (2, 3, 4))


def test_dropout_zeroes_its_share_and_scales_the_rest_in_training_only(build):
    module, x = build("dropout", (1, 1, 100), dropout_rate=0.2), torch.ones(100, 1, 1, 100)
    y = module(x)
    assert y.unique().tolist() == [0, 1.25]
    assert (y == 0).float().mean() == pytest.approx(0.2, abs=0.02)
    assert module.eval()(x).equal(x)


def test_a_gaussian_sample_is_reparametrized_and_in_inference_the_mean(build):
    module = build("gaussian_sample", (1, 1, 4), (1, 1, 4))
    mean, log_variance = (torch.randn(3, 1, 1, 4, requires_grad=True) for _ in range(2))
    results = []
    for draw in (module, lambda m, v: torch.distributions.Normal(m, v.exp().sqrt()).rsample()):
        torch.manual_seed(1)
        y = draw(mean, log_variance)
        results.append([y, *torch.autograd.grad(y.square().sum(), [mean, log_variance])])
    torch.testing.assert_close(*results)
    assert module.eval()(mean, log_variance).equal(mean)

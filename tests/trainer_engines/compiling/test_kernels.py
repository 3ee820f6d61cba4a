"""Each rule on odd shapes, beside torch's own kernels in float64."""

import random
import shutil

import pytest
import torch
from torch.nn import functional

from trainer_engines.compiling.kernels import (
    convolution,
    dense,
    eager,
    lstm,
    masks,
    normalization,
    pooling,
    winograd,
)
from trainer_engines.compiling.recording import Draw, record

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")


@pytest.fixture(params=[1, 3], autouse=True)
def _threads(request):
    torch.set_num_threads(request.param)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(1)


def assert_rule_agrees(rules, function, *tensors):
    def values_and_gradients(inputs):
        inputs = [x.detach().requires_grad_(x.requires_grad) for x in inputs]
        outputs = function(*inputs)
        loss = sum((y + y.sin()).sum() for y in outputs)
        return [*outputs, *torch.autograd.grad(loss, [x for x in inputs if x.requires_grad])]

    recording = record(lambda: values_and_gradients(tensors), tensors, [rules])
    assert not {node.target for node in recording.graph.nodes} & rules.keys()
    expected = values_and_gradients([x.double() for x in tensors])
    for found, wanted in zip(recording.results, expected, strict=True):
        limit = 1e-4 * max(1, float(wanted.detach().abs().max()))
        torch.testing.assert_close(found.to(wanted.dtype), wanted, rtol=0, atol=limit)


def images(samples, channels, height, width):
    return torch.randn(samples, height, width, channels).permute(0, 3, 1, 2).requires_grad_()


def test_convolutions_on_few_channels():
    for draw in map(random.Random, range(60)):
        kernel, stride, padding = ([draw.randint(low, 4) for _ in "hw"] for low in (1, 1, 0))
        channels, filters = draw.randint(1, 8), draw.choice([2, 3, 6, 16, 17, 40, 70])
        x = images(draw.randint(3, 5), channels, *(k + draw.randint(1, 14) for k in kernel))
        weight = (torch.randn(filters, channels, *kernel) / 4).requires_grad_()

        def convolve(x, weight, bias, window=(stride, padding)):
            return [functional.conv2d(x, weight, bias, *window)]

        bias = torch.randn(filters, requires_grad=True)
        assert_rule_agrees(convolution.RULES, convolve, x, weight, bias)


def test_winograd(monkeypatch):
    monkeypatch.setattr(winograd, "_FEWEST_CELLS", 1)
    monkeypatch.setattr(winograd, "_CELLS_FOR_A_CHANNEL", 1)
    for draw in map(random.Random, range(25)):
        channels, filters, padding = *draw.choices([16, 32, 48, 80], k=2), draw.randint(0, 1)
        x = images(draw.randint(1, 4), channels, draw.randint(3, 13), draw.randint(3, 13))
        weight = (torch.randn(filters, channels, 3, 3) / 12).requires_grad_()

        def convolve(x, weight, bias, padding=padding):
            return [functional.conv2d(x, weight, bias, padding=padding)]

        bias = torch.randn(filters, requires_grad=True)
        assert_rule_agrees(winograd.RULES, convolve, x, weight, bias)


def test_winograd_leaves_a_gradient_of_zero_at_zero():
    x = images(16, 16, 12, 12).detach() * 255
    x[:, :, 1:] = 0  # A filter's last row then sees nothing.
    window = [1, 1], [1, 1], [1, 1], False, [0, 0], 1
    rule = winograd.RULES[torch.ops.aten.convolution_backward.default]
    dy, weight = images(16, 16, 12, 12).detach(), torch.randn(16, 16, 3, 3)
    _, gradient, _ = rule(dy, x, weight, None, *window, (False, True, False))
    assert gradient[:, :, :2].all()
    assert not gradient[:, :, 2].any()


def test_batch_norm():
    for draw in map(random.Random, range(20)):
        channels = draw.choice([2, 5, 16, 48])
        x = images(draw.randint(2, 4), channels, draw.randint(1, 9), draw.randint(2, 9))
        x = (x + draw.choice([0, 5])).detach().requires_grad_(draw.random() < 0.7)
        weight, bias = (torch.randn(channels, requires_grad=True) for _ in "wb")

        def normalize(x, weight, bias):
            moving = [torch.ones_like(bias) for _ in "mv"]
            return [functional.batch_norm(x, *moving, weight, bias, True, 0.3, 1e-3), *moving]

        assert_rule_agrees(normalization.RULES, normalize, x, weight, bias)


def test_batch_norm_keeps_a_small_variance_far_from_zero():
    x, ones = images(4, 16, 7, 9).detach() + 1000, torch.ones(16)
    rule = normalization.RULES[torch.ops.aten.native_batch_norm.default]
    *_, scale = rule(x, ones, ones, ones.clone(), ones.clone(), True, 0.1, 0)
    expected = x.double().var((0, 2, 3), correction=0).rsqrt().float()
    torch.testing.assert_close(scale, expected, rtol=1e-4, atol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="the rule is for oneDNN's")
@pytest.mark.parametrize("panel", [16, 64])
def test_lstms(monkeypatch, panel):
    monkeypatch.setattr(lstm, "_PANEL", panel)
    for draw in map(random.Random, range(25)):
        width, units = draw.choice([1, 3, 15, 16, 70]), draw.choice([1, 5, 16, 33, 80])
        biased, both = draw.random() < 0.7, draw.random() < 0.4
        layer = torch.nn.LSTM(width, units, bias=biased, bidirectional=both)
        x = torch.randn(draw.randint(1, 7), draw.choice([1, 2, 7, 13, 50, 130]), width)
        x *= draw.choice([1, 60])
        h, c = (torch.randn(1 + both, x.shape[1], units, requires_grad=True) for _ in "hc")

        def run(x, h, c, *weights, settings=(biased, 1, 0, True, both, False)):
            return torch.lstm(x, (h, c), weights, *settings)

        x.requires_grad_(draw.random() < 0.5)
        assert_rule_agrees(lstm.RULES, run, x, h, c, *layer.parameters())


def test_products_in_each_layout():
    for draw in map(random.Random, range(30)):
        lengths = [16, draw.choice([16, 48, 80]), draw.choice([1, 7, 32])]
        rows, depth, columns = draw.sample(lengths, 3)
        factors = torch.randn(rows, 2 * depth)[:, ::2], torch.randn(depth, columns)
        left, right = (x.T.contiguous().T if draw.random() < 0.5 else x for x in factors)
        tensors = [x.requires_grad_() for x in (torch.randn(columns), left, right)]
        assert_rule_agrees(dense.RULES, lambda *args: [torch.addmm(*args)], *tensors)
        for rule in map(dense.RULES.get, eager.ONEDNN_PRODUCTS):
            found = rule(left, right.T, tensors[0], "none")
            torch.testing.assert_close(found, torch.addmm(*tensors))


def test_other_products_are_left_to_torch():
    rule, x = dense.RULES[torch.ops.aten.addmm.default], torch.ones(16, 16)
    assert rule(x, x, x, alpha=2) is NotImplemented
    for left, right in [(x, x.half()), (x, x[1:]), (x[1:], x[:, 1:]), (x[:, :0], x[:0])]:
        assert rule(x, left, right) is NotImplemented


def test_pooling_with_ties_and_its_indices():
    for draw in map(random.Random, range(20)):
        size = [draw.randint(1, 3), draw.randint(2, 3)]
        x = images(draw.randint(1, 3), draw.randint(1, 5), *(n * draw.randint(1, 3) for n in size))
        x = (x.contiguous() if draw.random() < 0.5 else x).detach().round().requires_grad_()

        def pool(x, size=size):
            largest, indices = functional.max_pool2d_with_indices(x, size)
            return largest, indices.to(x.dtype)

        assert_rule_agrees(pooling.RULES, pool, x)


@pytest.mark.parametrize("count", [1, 311, 5000])
def test_masks_are_torchs_own_from_any_state(count):
    plain = Draw(torch.ops.aten.bernoulli_.float, [torch.empty(count, 3).T, 0.7], {})
    fast, results = masks.faster(plain), []
    if fast is plain:
        pytest.skip("this torch draws its masks from another generator")
    for draw in (plain, fast):
        torch.manual_seed(count)
        results.append([x.clone() for _ in range(3) for x in (draw(), torch.randn(count))])
    torch.testing.assert_close(*results, rtol=0, atol=0)

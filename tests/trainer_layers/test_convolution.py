import itertools

import pytest
import torch
from torch.nn import functional


@pytest.mark.parametrize(
    ("padding", "crop"),
    [
        ("valid", (0, 0, 0, 0)),
        ("1,2", (1, 1, 2, 2)),
        ("0,1,2,0", (0, 1, 2, 0)),
        ("same", (0, 1, 1, 1)),
    ],
)
def test_transposed_convolution_scatters_and_then_crops(build, agree, padding, crop):
    keys = {"filters": 3, "kernel_size": "3,2", "stride": "2,3", "dilation": "1,3"}
    module = build("conv2dtranspose", (2, 4, 5), padding=padding, **keys)

    def scatter(x):
        full = x.new_zeros(len(x), 3, 9, 16)
        for row, column in itertools.product(range(3), range(2)):
            part = torch.einsum("nchw,cf->nfhw", x, module.weight[:, :, row, column])
            full[:, :, row : row + 7 : 2, 3 * column : 3 * column + 13 : 3] += part
        top, bottom, left, right = crop
        return full[:, :, top : 9 - bottom, left : 16 - right] + module.bias[:, None, None]

    agree(module, scatter, (2, 4, 5))


def test_same_padding_takes_an_image_that_is_smaller_than_the_kernel(build, agree):
    module = build("conv2d", (2, 1, 1), filters=3, kernel_size=3, padding="same")
    agree(
        module, lambda x: functional.conv2d(x, module.weight[..., 1:2, 1:2], module.bias), (2, 1, 1)
    )


def test_conv1d_honours_disable_bias_and_is_causal(build, agree):
    keys = {"filters": 3, "kernel_size": 3, "dilation": 2, "padding": "causal"}
    module = build("conv1d", (2, 1, 7), disable_bias=True, **keys)

    def causal(x):
        padded = functional.pad(x[:, :, 0], (4, 0))
        return functional.conv1d(padded, module.weight[:, :, 0], dilation=2)[:, :, None]

    agree(module, causal, (2, 1, 7))


@pytest.mark.parametrize("groups", [2, 4])
@pytest.mark.parametrize("kind", ["conv1d", "conv2d", "conv2dtranspose"])
def test_each_group_is_a_convolution_of_its_own(build, agree, kind, groups):
    shape = (4, 1, 5) if kind == "conv1d" else (4, 3, 5)
    module = build(kind, shape, filters=8, kernel_size=2, groups=groups)
    convolve = torch.conv_transpose2d if kind == "conv2dtranspose" else torch.conv2d

    def apart(x):
        parts = x.chunk(groups, 1), module.weight.chunk(groups), module.bias.chunk(groups)
        return torch.cat(list(map(convolve, *parts)), 1)

    agree(module, apart, shape)

import pytest
import torch

SHAPE = (2, 3, 4)


def normalized(x, module, over, kept):
    shape = [length if axis in kept else 1 for axis, length in enumerate(x.shape)]
    variance, mean = torch.var_mean(x, over, correction=0, keepdim=True)
    unit = (x - mean) / (variance + 0.001).sqrt()
    return unit * module.weight.reshape(shape) + module.bias.reshape(shape)


@pytest.mark.parametrize("axes", [[3], [1], [3, 1], [2, 3], [1, 2, 3]])
def test_layer_normalization_has_true_gradients_with_any_gamma(build, agree, axes):
    module = build("layer_normalization", SHAPE, axis=axes)
    agree(module, lambda x: normalized(x, module, axes, axes), SHAPE)


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_batch_normalization_moves_towards_the_biased_variance(build, agree, axis):
    module = build("batch_normalization", SHAPE, axis=axis, momentum=0.75)
    others, x = [other for other in range(4) if other != axis], torch.randn(5, *SHAPE)
    module(x)
    torch.testing.assert_close(module.running_mean, 0.25 * x.mean(others))
    torch.testing.assert_close(module.running_var, 0.75 + 0.25 * x.var(others, correction=0))
    agree(module, lambda x: normalized(x, module, others, [axis]), SHAPE)


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 1, 1)])
def test_batch_normalization_trains_on_a_batch_of_one(build, shape):
    module = build("batch_normalization", shape, momentum=0.75, beta_initializer="ones")
    x = torch.randn(1, *shape, requires_grad=True)
    y = module(x)
    y.sum().backward()
    assert y.equal(torch.ones_like(x))
    assert (module.bias.grad.tolist(), module.weight.grad.tolist()) == ([1] * 3, [0] * 3)
    assert not x.grad.any()
    torch.testing.assert_close(module.running_mean, 0.25 * x.detach().flatten())
    assert module.running_var.tolist() == [0.75] * 3


@pytest.mark.parametrize(("shape", "axis"), [((6, 2, 3), 1), ((1, 1, 6), 3), ((1, 4, 6), 3)])
def test_groups_are_normalized_over_all_other_axes(build, agree, shape, axis):
    module = build("group_normalization", shape, groups=2)

    def formula(x):
        groups = x.movedim(axis, -1).chunk(2, -1)
        moments = [torch.var_mean(group, (1, 2, 3), correction=0, keepdim=True) for group in groups]
        parts = [(g - m) / (v + 0.001).sqrt() for g, (v, m) in zip(groups, moments, strict=True)]
        return (torch.cat(parts, -1) * module.weight + module.bias).movedim(-1, axis)

    agree(module, formula, shape)


@pytest.mark.parametrize(("keys", "axis"), [({}, 3), ({"axis": 1}, 1)])
def test_rms_normalization_is_pytorchs(build, agree, keys, axis):
    module = build("rms_normalization", (4, 3, 4), **keys)

    def formula(x):
        return torch.rms_norm(x.movedim(axis, -1), [4], module.weight, 0.001).movedim(-1, axis)

    agree(module, formula, (4, 3, 4))

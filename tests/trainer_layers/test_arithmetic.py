import pytest
import torch

WHOLE = (2, 3, 4)


@pytest.mark.parametrize(
    ("kind", "shapes", "formula"),
    [
        ("addition", [WHOLE, (2, 1, 1), (1, 3, 4)], lambda a, b, c: a + b + c),
        ("subtract", [WHOLE, (1, 1, 4)], lambda a, b: a - b.expand_as(a)),
        ("multiply", [WHOLE, (2, 3, 1)], lambda a, b: a * b.expand_as(a)),
        ("divide", [WHOLE, (1, 1, 1)], lambda a, b: a * b**-1),
        ("matmul", [WHOLE, (2, 4, 5)], lambda a, b: torch.einsum("ncmk,nckw->ncmw", a, b)),
        ("negative", [WHOLE], lambda x: 0 - x),
        ("cos", [WHOLE], lambda x: (x + torch.pi / 2).sin()),
        ("tan", [WHOLE], lambda x: x.sin() / x.cos()),
    ],
)
def test_values_and_true_gradients(build, agree, kind, shapes, formula):
    agree(build(kind, *shapes), formula, *shapes)


def test_log_undoes_exp(build):
    x = torch.randn(2, 1, 1, 4)
    y = build("exp", (1, 1, 4))(x)
    torch.testing.assert_close(y, torch.e**x)
    torch.testing.assert_close(build("log", (1, 1, 4))(y), x)


def test_stop_gradient_makes_a_constant_of_its_input(build):
    x = torch.randn(2, 1, 1, 4, requires_grad=True)
    (x * build("stop_gradient", (1, 1, 4))(x)).sum().backward()
    assert x.grad.equal(x)

import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from trainer_layers.losses import CrossSoftmax

SOFTMAX = "unit = 4 | activation = softmax"


def test_cross_softmax_has_the_true_gradient_for_labels_of_any_sum(agree):
    labels = torch.rand(3, 2, 3, 4, dtype=torch.float64)
    module = torch.nn.Module()
    module.forward = lambda x: CrossSoftmax().loss(x, labels)
    agree(module, lambda x: -(labels * x.softmax(3).log()).sum() / 3, (2, 3, 4))


@pytest.mark.parametrize("dense", [False, True])
def test_label_smoothing_of_classes(trains_like, dense):
    x, y = torch.randn(6, 3), torch.randint(4, (6,))
    trains_like(
        SOFTMAX,
        x,
        one_hot(y, 4).float() if dense else y,
        lambda out: cross_entropy(out, y, label_smoothing=0.2),
        "loss = cross | label_smoothing = 0.2",
    )


def test_label_smoothing_of_flags(trains_like):
    x, y = torch.randn(6, 3), torch.randint(2, (6, 2)).float()
    trains_like(
        "unit = 2 | activation = sigmoid",
        x,
        y,
        lambda out: binary_cross_entropy_with_logits(out, 0.1 + 0.8 * y),
        "loss = cross | label_smoothing = 0.2",
    )


@pytest.mark.parametrize("ignored", [-100, 0])
def test_ignored_steps_leave_the_mean_of_the_others(trains_like, ignored):
    x, y = torch.randn(6, 5, 3), torch.randint(1, 4, (6, 5))
    y[0, 2:] = y[3] = ignored
    trains_like(
        SOFTMAX,
        x,
        y,
        lambda out: cross_entropy(out.mT, y, ignore_index=ignored, label_smoothing=0.1),
        f"loss = cross | ignore_label = {ignored} | label_smoothing = 0.1",
    )


def test_weighted_samples_still_add_up_their_rows(trains_like):
    x, y, weights = torch.randn(6, 5, 3), torch.randint(4, (6, 5)), torch.rand(6)
    trains_like(
        SOFTMAX,
        x,
        y,
        lambda out: cross_entropy(out.mT, y, reduction="none").sum(1) @ weights / weights.sum(),
        "loss = cross",
        sample_weight=weights,
    )


@pytest.mark.parametrize(
    ("end", "formula"),
    [
        ("cross_softmax", lambda out, x: cross_entropy(out, x)),
        ("cross_sigmoid", lambda out, x: binary_cross_entropy_with_logits(out, x)),
        (
            "cross_softmax | temperature = 3",
            lambda out, x: 9 * cross_entropy(out / 3, (x / 3).softmax(1)),
        ),
        (
            "cross_sigmoid | temperature = 3",
            lambda out, x: 9 * binary_cross_entropy_with_logits(out / 3, (x / 3).sigmoid()),
        ),
    ],
)
def test_a_second_input_teaches(trains_like, end, formula):
    x, net = torch.rand(6, 3), f"unit = 3 | [end] | type = {end} | input_layers = net, x"
    trains_like(net, x, None, lambda out: formula(out, x))


def test_a_temperature_needs_a_teacher(mistakes):
    config = "[x] | type = input | input_shape = 3 | [end] | type = cross_softmax | temperature = 2"
    assert "a teacher's logits" in mistakes(config)

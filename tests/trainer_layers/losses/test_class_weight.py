import numpy as np
import pytest
import torch
from sklearn.utils.class_weight import compute_sample_weight
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

SOFTMAX = "unit = 4 | activation = softmax"
BALANCED = "loss = cross | class_weight = Balanced"
#: Class 3 does not occur.
CLASSES = torch.tensor([0, 0, 0, 0, 0, 1, 1, 2])


def balanced(labels):
    """scikit-learn's weight of each label."""
    weights = compute_sample_weight("balanced", np.ravel(labels))
    return torch.tensor(weights, dtype=torch.float32).view(labels.shape)


def table_of(classes):
    return torch.zeros(4).index_put((classes,), balanced(classes))


def weighted_flags(out, y, weights):
    return binary_cross_entropy_with_logits(out, y, weights, reduction="sum") / weights.sum()


@pytest.mark.parametrize("y", [CLASSES, one_hot(CLASSES, 4).float()], ids=["numbers", "one-hot"])
def test_balanced_classes(trains_like, y):
    x, table = torch.randn(8, 3), table_of(CLASSES)
    trains_like(SOFTMAX, x, y, lambda out: cross_entropy(out, CLASSES, table), BALANCED)


def test_ignored_steps_are_not_counted(trains_like):
    x, y = torch.randn(4, 3, 2), torch.cat([CLASSES, torch.full((4,), -100)]).view(4, 3)
    model, table = f"{BALANCED} | ignore_label = -100", table_of(CLASSES)
    trains_like(SOFTMAX, x, y, lambda out: cross_entropy(out.mT, y, table), model)


def test_a_list_multiplies_the_weights_of_samples_and_follows_mixed_labels(trains_like):
    x, y, given = torch.randn(8, 3), torch.rand(8, 4).softmax(1), torch.rand(8)
    weights = given * (y @ torch.tensor([1, 0, 2.5, 4]))
    trains_like(
        SOFTMAX,
        x,
        y,
        lambda out: cross_entropy(out, y, reduction="none") @ weights / weights.sum(),
        "loss = cross | class_weight = 1, 0, 2.5, 4",
        sample_weight=given,
    )


@pytest.mark.parametrize("units", [1, 3])
def test_each_flag_of_a_row_is_balanced(trains_like, units):
    x, y = torch.randn(8, 3), (torch.arange(8)[:, None] <= torch.arange(units)).float()
    weights = torch.stack([balanced(column) for column in y.T], 1)
    net = f"unit = {units} | activation = sigmoid"
    trains_like(net, x, y, lambda out: weighted_flags(out, y, weights), BALANCED)


def test_a_map_of_flags_is_balanced_as_a_whole(trains_like):
    x, y = torch.randn(4, 5, 2), (torch.rand(4, 5, 3) < 0.2).float()
    net = "unit = 3 | activation = sigmoid"
    trains_like(net, x, y, lambda out: weighted_flags(out, y, balanced(y)), BALANCED)


@pytest.mark.parametrize(("units", "off", "on"), [(1, 2, [5]), (2, 1, [2, 5])])
def test_a_list_for_flags(trains_like, units, off, on):
    x, y = torch.randn(8, 3), torch.randint(2, (8, units)).float()
    weights = torch.where(y == 1, torch.tensor(on), off).float()
    net, model = f"unit = {units} | activation = sigmoid", "loss = cross | class_weight = 2, 5"
    trains_like(net, x, y, lambda out: weighted_flags(out, y, weights), model)


@pytest.mark.parametrize(
    ("setting", "end", "message"),
    [
        ("balanced", "mse", "needs a loss for classes or flags"),
        ("balanced", "dice", "cannot weigh"),
        ("balanced", "centroid_knn | num_class = 2", "cannot weigh"),
        ("1, 2", "cross_softmax", 'has 2 numbers, and "end" needs 3'),
        *(
            (wrong, "cross_softmax", "expected balanced, or numbers")
            for wrong in ("auto", "1, -1, 1", "0, 0, 0", "balanced, 1, 1", "1, nan, 1", "[]")
        ),
    ],
)
def test_mistakes(mistakes, setting, end, message):
    found = mistakes(f"""
        [Model] | class_weight = {setting}
        [x] | type = input | input_shape = 3
        [end] | type = {end}
    """)
    assert message in found
    assert "model.ini:2" in found


def test_dice_is_refused_in_an_ensemble_too(mistakes):
    assert "cannot weigh" in mistakes("""
        [Model] | loss = dice | class_weight = 1, 2, 9
        [net] | type = fully_connected | input_shape = 2 | unit = 3 | activation = softmax
        ensemble = 2
    """)

import pytest
import torch
from torch.nn import functional

from trainer import DataError, TrainerWarning

CONV = "[c] | type = conv2d | input_shape = 2:4:5 | filters = 3 | kernel_size = 1"
CONV += " | activation = softmax"
TRAINING = "[model] | loss = {}\n[optimizer] | type = sgd\n"
X = torch.rand(6, 2, 4, 5, generator=torch.Generator().manual_seed(0))
MASKS = torch.arange(120).view(6, 4, 5) % 3


def logits(model):
    return functional.conv2d(X, model.weights["c.weight"], model.weights["c.bias"])


@pytest.mark.parametrize("loss", ["cross", "focal"])
def test_a_softmax_over_the_channels_has_torchs_loss_and_its_classes_last(load, loss):
    end = "\n[l] | type = focal | gamma = 0" if loss == "focal" else ""
    model = load(f"{TRAINING.format('cross')}{CONV} | softmax_axis = 1{end}")
    expected = functional.cross_entropy(logits(model), MASKS).item()
    assert model.evaluate(X, MASKS)["loss"] == pytest.approx(expected, 1e-5)
    torch.testing.assert_close(
        torch.tensor(model.predict(X)), logits(model).softmax(1).movedim(1, -1)
    )


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_within_a_model_it_keeps_the_shape(load, axis):
    model = load(f"{CONV} | softmax_axis = {axis}\n[n] | type = negative")
    torch.testing.assert_close(torch.tensor(model.predict(X)), -logits(model).softmax(axis))


def test_labels_show_that_the_width_is_the_wrong_axis(load):
    model = load(TRAINING.format("cross") + CONV)
    with pytest.warns(TrainerWarning, match="along the channels.*softmax_axis = 1"):
        model.fit(X, torch.eye(3)[MASKS].movedim(-1, 1), quiet=True)
    with pytest.raises(DataError, match="softmax_axis = 1"):
        model.fit(X, MASKS)


def test_another_function_takes_no_axis(mistakes):
    assert "needs activation = softmax" in mistakes(
        CONV.replace("softmax", "relu | softmax_axis = 1")
    )

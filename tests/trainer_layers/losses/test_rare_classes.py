import pytest
import torch
from sklearn.metrics import f1_score
from torch.nn.functional import cross_entropy, one_hot

from trainer.api import TrainerWarning
from trainer_layers.losses.rare_classes import Dice, Focal

DENSE = "[net] | type = fully_connected | input_shape = 1:2:3 | unit = 4"


def focal(right, gamma=2):
    return (-((1 - right) ** gamma) * right.log()).mean()


@pytest.mark.parametrize(
    ("net", "model"),
    [
        ("activation = softmax", "loss = focal"),
        ("[end] | type = focal", ""),
        ("[squash] | type = activation | activation = softmax | [end] | type = focal", ""),
    ],
)
def test_focal_has_one_softmax_however_it_is_written(trains_like, net, model):
    x, y = torch.randn(6, 3), torch.randint(4, (6,))
    trained = trains_like(
        f"unit = 4 | {net}", x, y, lambda out: focal(out.softmax(1)[range(6), y]), model
    )
    expected = (x @ trained.weights["net.weight"].T).softmax(1)
    torch.testing.assert_close(torch.as_tensor(trained.predict(x)), expected)


@pytest.mark.parametrize(
    ("units", "net", "model"),
    [
        (3, "activation = sigmoid", "loss = focal"),
        (3, "[end] | type = focal | predicts = sigmoid", ""),
        (1, "[end] | type = focal", ""),
    ],
)
def test_focal_of_flags(trains_like, units, net, model):
    x, y = torch.randn(6, 3), torch.randint(2, (6, units)).float()
    trains_like(
        f"unit = {units} | {net}", x, y, lambda out: focal((out * (2 * y - 1)).sigmoid()), model
    )


def test_focal_without_gamma_is_the_cross_entropy():
    outputs, labels = torch.randn(6, 4), torch.rand(6, 4).softmax(1)
    torch.testing.assert_close(Focal(gamma=0).loss(outputs, labels), cross_entropy(outputs, labels))


@pytest.mark.parametrize("predicts", ["softmax", "sigmoid"])
def test_focal_has_finite_gradients_where_it_is_certain(predicts):
    outputs = torch.tensor([[200.0, -200], [200, -200]], requires_grad=True)
    loss = Focal(gamma=0.5, predicts=predicts).loss(outputs, torch.eye(2))
    assert torch.autograd.grad(loss, outputs)[0].isfinite().all()


def test_dice_of_certain_predictions_is_one_minus_f1():
    predicted, true = torch.randint(3, (2, 1, 6, 7))
    expected = 1 - f1_score(true.flatten(), predicted.flatten(), average=None)
    logits, labels = 100.0 * one_hot(predicted) - 50, one_hot(true).float()

    by_class = Dice(predicts="softmax", smooth=1e-9).losses(logits, labels)
    by_channel = Dice(smooth=1e-9).losses(logits.movedim(-1, 1), labels.movedim(-1, 1))

    assert by_class.flatten().tolist() == pytest.approx(expected)
    assert by_channel.flatten().tolist() == pytest.approx(expected)


def test_dice_takes_over_a_sigmoid(trains_like):
    x, y = torch.randn(6, 5, 3), torch.randint(2, (6, 5, 4)).float()

    def dice(out):
        p = out.sigmoid()
        return 1 - ((2 * (p * y).sum((1, 2)) + 1) / (p.sum((1, 2)) + y.sum((1, 2)) + 1)).mean()

    trains_like("unit = 4 | activation = sigmoid", x, y, dice, "loss = dice")


def test_dice_leaves_out_masked_steps():
    outputs, labels = torch.randn(2, 1, 5, 3), torch.rand(2, 1, 5, 3)
    mask = (torch.arange(5) < 3).float().view(1, 1, 5, 1)
    torch.testing.assert_close(
        Dice(masked=True).losses(outputs, mask, labels),
        Dice().losses(outputs[:, :, :3], labels[:, :, :3]),
    )


def test_an_activation_stays_for_its_other_readers(blueprint):
    graph = blueprint(f"""
        {DENSE} | activation = sigmoid
        [overlap] | type = dice
        [distance] | type = mse | input_layers = net
    """).graph
    sources = [graph[end.inputs[0].node].type for end in graph.ends()]
    assert sources == ["fully_connected", "activation"]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (f"[Model] | loss = dice | {DENSE}", "needs a softmax or a sigmoid"),
        (
            f"[Model] | loss = focal | {DENSE} | activation = sigmoid | flatten = true",
            "needs a softmax or a sigmoid",
        ),
        (
            f"{DENSE} | activation = sigmoid | [end] | type = focal | predicts = softmax",
            "predicts a softmax, but reads a sigmoid",
        ),
        (f"{DENSE} | [end] | type = dice | input_layers = net, net", "takes one input"),
    ],
)
def test_mistakes(mistakes, config, message):
    assert message in mistakes(config)


@pytest.mark.parametrize("loss", ["focal", "dice"])
@pytest.mark.parametrize(
    "between",
    [
        "flatten = true",
        "distribute = true",
        "distribute = true | flatten = true",
        "dropout = 0.1",
        "[moved] | type = permute | direction = 1, 3, 2",
        "[both] | type = concat | input_layers = net, net",
    ],
)
def test_probabilities_are_not_read_as_logits(mistakes, blueprint, loss, between):
    end = f"{between} | [end] | type = {loss}"
    squashed, message = f"{DENSE} | activation = softmax | {end}", 'over the softmax of "net"'
    assert message in mistakes(squashed)
    with pytest.warns(TrainerWarning, match=message):
        blueprint(f"{squashed} | predicts = softmax")
    assert not blueprint(f"{DENSE} | {end}").warnings


def test_a_sigmoid_further_back_is_no_mistake(blueprint):
    head = "[head] | type = fully_connected | unit = 2 | flatten = true | [end] | type = focal"
    assert not blueprint(f"{DENSE} | activation = sigmoid | {head}").warnings

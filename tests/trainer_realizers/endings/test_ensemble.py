import copy

import numpy as np
import pytest
import torch
from torch.nn import functional

from trainer.api import AddsLoss, Loss, PureLayer
from trainer.realize.passes.order import plan_passes

SETTINGS = """
[model] | batch_size = 8 | epochs = 3
[optimizer] | type = sgd | learning_rate = 0.5
[x] | type = input | input_shape = 4
"""
DENSE = "type = fully_connected | unit = 3"
CLASSIFIER = f"""{SETTINGS.replace("epochs = 3", "epochs = 3 | loss = cross")}
[hidden] | {DENSE} | activation = tanh | ensemble = 3
[out] | {DENSE} | activation = softmax"""
X = np.random.default_rng(0).normal(size=(8, 4)).astype("float32")
CLASSES, VALUES = np.arange(8) % 3, X[:, :3] * 2


def dense(x, w, name):
    return functional.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])


def trained_by_hand(model, loss_of):
    w = {name: weight.requires_grad_() for name, weight in copy.deepcopy(model.weights).items()}
    optimizer = torch.optim.SGD(w.values(), 0.5)
    for _ in range(3):
        optimizer.zero_grad()
        loss_of(w).backward()
        optimizer.step()
    return w


@pytest.mark.parametrize("head", ["out", "out/member{}"])
@pytest.mark.parametrize("class_weight", [None, [1.0, 2.0, 5.0]])
def test_each_member_has_its_own_loss_and_probabilities_are_averaged(head, class_weight, load):
    overrides = {"model.class_weight": class_weight} if class_weight else {}
    model = load(CLASSIFIER + ("" if head == "out" else " | ensemble = 3"), overrides=overrides)
    assert not torch.equal(*(model.weights[f"hidden/member{i}.weight"] for i in (0, 1)))

    def logits(w):
        hidden = [dense(torch.tensor(X), w, f"hidden/member{i}").tanh() for i in range(3)]
        return [dense(hidden[i], w, head.format(i)) for i in range(3)]

    def loss(w):
        weight = class_weight and torch.tensor(class_weight)
        return (
            sum(functional.cross_entropy(y, torch.tensor(CLASSES), weight) for y in logits(w)) / 3
        )

    w = trained_by_hand(model, loss)
    model.fit(X, CLASSES, quiet=True)
    torch.testing.assert_close(model.weights, w)
    torch.testing.assert_close(
        torch.tensor(model.predict(X)), torch.stack(logits(w)).softmax(-1).mean(0)
    )


def test_several_heads_a_plugins_loss_and_a_label_from_the_graph(load):
    class Cubic(Loss):
        name = "cubic"

        def loss(self, outputs, labels):
            return (outputs - labels).abs().pow(3).mean()

    text = f"""{SETTINGS}[code] | {DENSE} | ensemble = 2
        [far] | type = cubic | loss_weight = 0.01
        [back] | type = fully_connected | unit = 4 | input_layers = code
        [rebuilt] | type = mse | input_layers = back, x
        [wave] | type = sin | input_layers = code"""
    model, x = load(text, plugins=[Cubic]), torch.tensor(X)

    def codes(w):
        return torch.stack([dense(x, w, f"code/member{i}") for i in range(2)])

    def loss(w):
        far = (codes(w) - torch.tensor(VALUES)).abs().pow(3).mean()
        return 0.01 * far + (dense(codes(w), w, "back") - x).square().mean()

    w = trained_by_hand(model, loss)
    model.fit(X, VALUES, quiet=True)
    torch.testing.assert_close(model.weights, w)
    torch.testing.assert_close(torch.tensor(model.predict(X)["wave"]), codes(w).sin().mean(0))


@pytest.mark.parametrize(
    "keys",
    [
        "repeat = 2",
        "distribute = true",
        "loop_for = 2 | recurrent_input = h | recurrent_output = fc",
    ],
)
def test_a_block_is_the_mean_of_its_members(keys, load, write):
    write(f"[h] | type = input\n[fc] | {DENSE} | norm = layer | residual = true", "part.ini")
    text = f"[b] | type = block | source = part.ini | input_shape = 1:2:3 | {keys}"
    model, single, x = load(f"{text} | ensemble = 2"), load(text), torch.randn(4, 2, 3)
    predictions = []
    for member in ("/member0.", "/member1."):
        single.layers.assign({n: model.weights[n.replace(".", member)] for n in single.weights})
        predictions.append(single.predict(x))
    assert not np.allclose(*predictions)
    np.testing.assert_allclose(model.predict(x), np.mean(predictions, 0), atol=1e-6)


def test_a_term_that_a_layer_adds_is_averaged_too(load):
    class Small(PureLayer):
        name = "small"

        def forward(self, x):
            return x, x.square()

        def declared_traits(self, inputs):
            return [AddsLoss("size", 1)]

    text = f"{SETTINGS}[code] | {DENSE} | ensemble = 2\n[s] | type = small\n[error] | type = mse"
    model = load(text, plugins=[Small])
    codes = torch.stack([dense(torch.tensor(X), model.weights, f"code/member{i}") for i in (0, 1)])
    expected = codes.square().mean() + (codes - torch.tensor(VALUES)).square().mean()
    assert model.evaluate(X, VALUES)["loss"] == pytest.approx(expected.item())


def test_members_are_made_last(registry):
    assert plan_passes(registry)["expand"][-1].name == "wire_members"


def test_it_resumes_and_exports(assert_resumes, assert_exports, load):
    text = CLASSIFIER.replace("ensemble", "norm = batch | dropout = 0.2 | ensemble")
    assert_resumes(text, X, CLASSES)
    assert_exports(load(text), X)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (
            f"{DENSE} | ensemble = 2 | [b] | {DENSE} | ensemble = 3",
            "[b] a model has one set of members",
        ),
        ("type = sin | ensemble = 2", "[a] has no weights for members to differ in"),
        (
            f"{DENSE} | ensemble = 2 | [b] | {DENSE} | input_layers = x | shared_from = a",
            "[b] shares weights with a",
        ),
        (
            f"{DENSE} | ensemble = 2 | [b] | type = centroid_knn | num_class = 2",
            "[b] a loss that learns",
        ),
    ],
)
def test_what_cannot_work_is_refused(sections, message, mistakes):
    assert message in mistakes(f"{SETTINGS}[a] | {sections}")


@pytest.mark.parametrize("hidden", [f"{DENSE} | norm = batch", "type = block | source = part.ini"])
def test_a_block_loads_the_members_of_its_own_run(hidden, write, load, tmp_path):
    write(f"[inner] | {DENSE}", "part.ini")
    text = CLASSIFIER.replace(f"[hidden] | {DENSE}", f"[hidden] | {hidden}")
    trained = load(text, "members.ini")
    trained.fit(X, CLASSES, out=tmp_path / "run", quiet=True)
    model = load(f"{SETTINGS}[b] | type = block | source = members.ini | weights = run")
    np.testing.assert_allclose(model.predict(X), trained.predict(X), atol=1e-6)


def test_members_of_a_whole_block_start_from_its_one_set_of_weights(load, tmp_path):
    trained = load(CLASSIFIER.replace(" | ensemble = 3", ""), "one.ini")
    trained.fit(X, CLASSES, out=tmp_path / "run", quiet=True)
    model = load(f"{SETTINGS}[b] | type = block | source = one.ini | weights = run | ensemble = 2")
    np.testing.assert_allclose(model.predict(X), trained.predict(X), atol=1e-6)

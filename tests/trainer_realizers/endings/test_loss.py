import numpy as np
import pytest
import torch
from torch.nn import functional

FC = "[x] | type = input | input_shape = 1:2:3\n[fc] | type = fully_connected | unit = 4 | "


@pytest.mark.parametrize(
    "ending",
    [
        "activation = softmax",
        "activation = softmax | distribute = true",
        "activation = softmax | distribute = true | flatten = true",
        "[last] | type = activation | activation = softmax",
        "[last] | type = activation | activation = softmax | distribute = true",
    ],
)
def test_softmax_is_fused_and_predict_gives_probabilities(ending, load):
    model = load(f"[model] | loss = cross\n{FC}{ending}")
    x, classes = 1000 * torch.randn(5, 2, 3), torch.randint(4, (5, 2))
    logits = functional.linear(x, model.weights["fc.weight"])
    expected = (
        functional.cross_entropy(logits.flatten(0, 1), classes.flatten(), reduction="sum") / 5
    )
    assert "activation" not in [node.type for node in model.blueprint.graph.walk()]
    assert model.evaluate(x, classes)["loss"] == pytest.approx(float(expected), rel=1e-4)
    np.testing.assert_allclose(model.predict(x), logits.softmax(-1), atol=1e-3)


def test_each_end_gets_its_own_loss(blueprint):
    graph = blueprint(f"""
        [model] | loss = cross
        {FC} activation = sigmoid
        [b] | type = sin | input_layers = x | activation = softmax
        [c] | type = mse | input_layers = x
    """).graph
    assert [graph[ref.node].type for ref in graph.outputs] == [
        "cross_sigmoid",
        "cross_softmax",
        "mse",
    ]


@pytest.mark.parametrize(
    "ending", ["", "activation = relu", "activation = softmax | flatten = true"]
)
def test_cross_needs_softmax_or_sigmoid(ending, mistakes):
    assert "[fc] loss = cross needs a softmax" in mistakes(f"[model] | loss = cross\n{FC}{ending}")


def test_an_unknown_loss_has_a_suggestion(mistakes):
    assert 'model.ini:2: [model] unknown loss "crss". Did you mean "cross"?' in mistakes(
        f"[model] | loss = crss\n{FC}"
    )


def test_a_mistake_before_the_softmax_is_the_only_one(mistakes):
    ending = (
        "uint = 1\n[last] | type = sinn | activation = softmax | distribute = true | flatten = on"
    )
    assert "loss = cross" not in mistakes(f"[model] | loss = cross\n{FC}{ending}")

import pytest
import torch
from torch.nn import functional

from trainer.api import Realizer

ROW = "[x] | type = input | input_shape = 8\n"
DENSE = "[a] | type = fully_connected | unit = 8"
ALL = "norm = layer | activation = tanh | dropout = 0.2 | drop_path = 0.3 | residual = true"
CHAIN = ["fully_connected", "layer_normalization", "activation", "dropout", "drop_path", "addition"]


def test_the_keys_stand_in_their_order_in_each_copy_and_each_step(blueprint):
    made = blueprint(f"""{DENSE} | {ALL} | input_shape = 1:3:8
        repeat = 2 | flatten = true | distribute = true""")
    body = made.graph["a/distribute"].body
    assert [node.type for node in body.in_order()] == [*CHAIN, *CHAIN, "flatten"]
    assert body["a/1/residual"].inputs[1].node == "a/0/residual"
    assert {"a/0.weight", "a/1/norm.weight"} <= set(made.weight_shapes)


def test_a_section_equals_its_formula_in_training(load):
    model, x = load(f"{ROW}{DENSE} | {ALL}"), torch.randn(16, 8)
    w = model.weights
    torch.manual_seed(1)
    found = model.module.train()(x)
    torch.manual_seed(1)
    y = functional.layer_norm(functional.linear(x, w["a.weight"], w["a.bias"]), [8], eps=1e-3)
    y = functional.dropout(y.tanh(), 0.2) * functional.dropout(torch.ones(16, 1), 0.3)
    torch.testing.assert_close(found, x + y)
    assert 0 < (found == x).all(1).sum() < 16


@pytest.mark.parametrize(
    ("shape", "section", "axis"),
    [
        ("8", "fully_connected | unit = 6", 3),
        ("1:5:8", "fully_connected | unit = 6", 3),
        ("3:5:8", "fully_connected | unit = 6", 3),
        ("1:5:8", "lstm | unit = 6 | return_sequences = true", 3),
        ("3:6:6", "conv2d | filters = 4 | kernel_size = 3", 1),
        ("3:6:6", "conv2d | filters = 1 | kernel_size = 3", 1),
        ("3:1:6", "conv1d | filters = 1 | kernel_size = 3", 1),
        ("3:6:6", "block | source = part.ini", 1),
        ("3:6:6", "pooling2d | pooling = max | pool_size = 2", 1),
        ("3:6:6", "input", 1),
    ],
)
def test_batch_norm_is_per_feature(shape, section, axis, load, write):
    write("[c] | type = conv2d | filters = 1 | kernel_size = 3 | activation = tanh", "part.ini")
    text = f"[a] | input_shape = {shape} | type = {section}"
    plain, model = load(text), load(f"{text} | norm = batch")
    x = torch.randn(4, *model.blueprint.inputs[0].shape)
    y = plain.module(x).reshape(4, *model.blueprint.outputs[0].spec.shape).movedim(axis, 1)
    expected = functional.batch_norm(y, None, None, training=True, eps=1e-3).movedim(1, axis)
    torch.testing.assert_close(model.module.train()(x).flatten(), expected.flatten())


@pytest.mark.parametrize(
    ("keys", "reference"),
    [
        ("layer", lambda y: functional.layer_norm(y.movedim(1, 3), [8], eps=1e-3).movedim(3, 1)),
        ("rms", lambda y: functional.rms_norm(y.movedim(1, 3), [8], eps=1e-3).movedim(3, 1)),
        ("group", lambda y: functional.group_norm(y, 2, eps=1e-3)),
        ("group | norm_groups = 4", lambda y: functional.group_norm(y, 4, eps=1e-3)),
    ],
)
def test_the_other_norms_of_an_image_are_over_its_channels(keys, reference, load):
    x = torch.randn(2, 8, 3, 5)
    module = load(f"[a] | type = sin | input_shape = 8:3:5 | norm = {keys}").module
    torch.testing.assert_close(module(x), reference(x.sin()))


def test_a_block_keeps_the_names_of_its_weights(blueprint, write):
    write(f"{DENSE}\n[norm] | type = fully_connected | unit = 8", "part.ini")
    block = f"{ROW}[b] | type = block | source = part.ini"
    plain, made = blueprint(block), blueprint(f"{block} | {ALL}")
    assert made.weight_shapes == {
        **plain.weight_shapes,
        "b/norm_.weight": (8,),
        "b/norm_.bias": (8,),
    }
    assert made.graph["b/residual"].inputs[1].node == "x"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            "unit = 1 | residual = true",
            ":7: [a] residual cannot add the input, 1:1:8, to the output, 1:1:1.",
        ),
        ("unit = 1 | norm = layer", ":7: [a] norm = layer needs more than one feature."),
        ("unit = 2 | norm_groups = 2", ":7: [a] norm_groups needs norm = group."),
        ("unit = 2 | dropout = 1", ":7: [a] dropout = 1: must be less than 1."),
        ("unit = x | norm = batch", ":6: [a] unit = x: expected a whole number."),
    ],
)
def test_mistakes_are_reported_once_by_line(keys, message, mistakes):
    (line,) = mistakes(f"{ROW}[a] | type = fully_connected | {keys}").splitlines()
    assert line.endswith(message)


def test_a_residual_needs_an_input(mistakes):
    assert "needs an input to add" in mistakes(ROW + "residual = true")


@pytest.mark.parametrize("key", ["residual", "dropout", "norm", "lora", "ensemble", "loss_weight"])
def test_a_plugin_that_owns_the_key_keeps_it(key, load):
    def realize(self, node, context):
        return [node, node.then("sin")]

    members = {"__annotations__": {key: str}, "__module__": __name__, "realize": realize}
    theirs = type("Theirs", (Realizer,), {**members, "name": key, "before": ("activation",)})
    model = load(f"{ROW}{DENSE} | activation = relu | {key} = theirs", plugins=[theirs])
    types = [node.type for node in model.blueprint.graph.in_order()]
    assert types == ["input", "fully_connected", "activation", "sin"]


def test_the_released_example_keeps_its_key(load, repository):
    theirs = repository / "tests/promises/releases/0.1.0/plugins/examples/residual.py"
    text = f"{ROW}[a] | type = fully_connected | unit = 8 | residual = true | drop_path = 0.1"
    with pytest.warns(match="zeroes the sum of a plugin's residual"):
        graph = load(text, plugins=[theirs]).blueprint.graph
    assert "residual_sum" not in graph["a/residual"].origin.realizers


@pytest.mark.parametrize(
    ("constraint", "behind"),
    [
        ((), "fully_connected"),
        (("activation",), "activation"),
        (("residual",), "addition"),
        (("flatten",), "flatten"),
    ],
)
def test_a_plugins_node_keeps_its_place_among_the_keys(constraint, behind, load):
    class Mark(Realizer):
        name = "aaa"
        before = constraint

        marked: bool

        def realize(self, node, context):
            return [node, node.then("sin")]

    text = f"{ROW}{DENSE} | {ALL} | flatten = true | marked = true"
    graph = load(text, plugins=[Mark]).blueprint.graph
    assert graph[graph["a/sin"].inputs[0].node].type == behind

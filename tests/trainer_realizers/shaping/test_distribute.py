import pytest
import torch
from torch.nn import functional

import trainer
from trainer.api import Layer, PureLayer

ROWS = "[x] | type = input | input_shape = 1:5:6\n"
FILM = "[x] | type = input | input_shape = 2:6:6 | time_steps = 3\n"


def test_the_sequence_model_equals_a_loop_over_time(repository, assert_same_function):
    model = trainer.load(repository / "configs/sequence.ini")
    w = dict(model.module.named_parameters())

    def by_hand(images):
        h = c = torch.zeros(len(images), 48)
        for row in (images[:, 0] / 16).unbind(1):
            features = functional.conv1d(
                row[:, None], w["features.weight"][:, :, 0], w["features.bias"]
            )
            weights = (
                w[f"memory.{name}"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
            )
            h, c = torch.lstm_cell(features.relu().flatten(1), (h, c), *weights)
        return functional.linear(h, w["classes.weight"], w["classes.bias"]).softmax(-1)

    assert_same_function(16 * torch.rand(4, 1, 8, 8), model.module, w.values(), by_hand, w.values())


def test_batch_norm_sees_all_steps_and_updates_its_statistics(load):
    model = load(FILM + "[bn] | type = batch_normalization | momentum = 0.5 | distribute = true")
    x = torch.randn(4, 3, 2, 6, 6) + 3
    frames = x.flatten(0, 1)
    expected = functional.batch_norm(frames, None, None, training=True, eps=0.001)
    torch.testing.assert_close(model.module.train()(x), expected.view_as(x))
    torch.testing.assert_close(model.weights["bn.running_mean"], frames.mean((0, 2, 3)) / 2)


def test_a_plugins_layer_gets_one_step_at_a_time(load):
    class Centre(Layer):
        name = "centre"

        def forward(self, x):
            return x - x.mean((1, 2, 3), keepdim=True)

    model, x = (
        load(ROWS + "[c] | type = centre | distribute = true", plugins=[Centre]),
        torch.rand(2, 5, 6),
    )
    torch.testing.assert_close(model.module(x), x - x.mean(-1, keepdim=True))


@pytest.mark.parametrize(
    ("source", "section", "shapes"),
    [
        (ROWS, "conv1d | filters = 2 | kernel_size = 3", ["5:2:1:4"]),
        (ROWS, "conv1d | filters = 2 | kernel_size = 3 | flatten = true", ["1:5:8"]),
        (ROWS, "split | axis = 3 | split_number = 2", ["1:5:3", "1:5:3"]),
        (ROWS, "concat | input_layers = x, x | axis = 3", ["1:5:12"]),
        (FILM, "conv2d | filters = 4 | kernel_size = 3", ["3:4:4:4"]),
        (FILM, "flatten", ["1:3:72"]),
    ],
)
def test_steps_stack_to_rows_or_images(source, section, shapes, blueprint):
    graph = blueprint(f"{source}[a] | distribute = true | type = {section}").graph
    assert list(map(str, graph["a/distribute"].output_specs)) == shapes


@pytest.mark.parametrize(("source", "time_axis"), [(ROWS, 2), (FILM, 1)])
@pytest.mark.parametrize("flatten", [False, True])
def test_it_takes_fewer_steps_than_its_spec_has(source, time_axis, flatten, load):
    model = load(f"""{source}[a] | type = conv2d | filters = 2 | kernel_size = 1
        distribute = true | flatten = {flatten}""")
    node = model.blueprint.graph["a/distribute"]
    module, x = model.layers.module_for(node), torch.rand(4, *node.input_specs[0].shape)
    (whole,), (trimmed,) = module(x), module(x.narrow(time_axis, 0, 2))
    torch.testing.assert_close(trimmed, whole.narrow(2 if flatten else 1, 0, 2))


def test_flatten_gets_a_note(blueprint):
    made = blueprint(ROWS + "[a] | type = sin | distribute = true | flatten = true")
    assert "time axis stays" in str(made.notes[0])


def test_what_is_no_sequence_is_refused(mistakes):
    text = "[x] | type = input | input_shape = 3:4:4\n[a] | type = sin | distribute = true"
    assert "[a] needs a sequence of 1:T:F or T:C:H:W, not 3:4:4" in mistakes(text)
    assert "set distribute = true" in mistakes(
        FILM + "[a] | type = conv2d | filters = 1 | kernel_size = 1"
    )


def test_a_step_may_give_fewer_than_three_axes(load):
    class Flat(PureLayer):
        name = "flat"

        def forward(self, x):
            return x.flatten(1)

    text = "[f] | type = flat | input_shape = 2:1:2 | time_steps = 3 | distribute = true"
    x = torch.arange(24.0).reshape(2, 3, 2, 1, 2)
    assert torch.equal(load(text, plugins=[Flat]).module(x), x.flatten(2))

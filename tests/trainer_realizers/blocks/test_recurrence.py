import pytest
import torch
from torch.nn import functional

BOTH_FORMS = pytest.mark.parametrize("form", ["unroll_for", "loop_for"])
X = "[x] | type = input | input_shape = 3\n"
SECTIONS = "[x] | type = input\n[h] | type = input\n[c] | type = input\n"
CELL = "[cell] | type = lstmcell | unit = 4"


@BOTH_FORMS
@pytest.mark.parametrize("steps", [1, 2, 7])
@pytest.mark.parametrize("collect", [False, True])
def test_a_cell_over_time_is_an_lstm(form, steps, collect, load, write, assert_same_function):
    write(f"{SECTIONS}{CELL} | input_layers = x, h, c", "cell.ini")
    rows = f"[rows] | type = input | input_shape = 1:{steps}:3\n[rnn] | "
    block = load(f"""{rows} type = block | source = cell.ini | {form} = {steps}
        input_is_sequence = rows | recurrent_input = h, c | recurrent_output = cell, cell(1)
        {"as_sequence = cell" * collect}
    """)
    lstm = load(f"{rows} type = lstm | unit = 4 | return_sequences = {collect}")
    for name, weight in lstm.weights.items():
        block.weights[name.replace("rnn", "rnn/cell")].copy_(weight.normal_())
    x, modules = torch.randn(3, steps, 3), (block.module, lstm.module)
    assert block.module(x).shape == lstm.module(x).shape
    assert_same_function(
        x, modules[0], modules[0].parameters(), modules[1], modules[1].parameters()
    )


@BOTH_FORMS
@pytest.mark.parametrize(
    ("cell", "inputs", "starts_from_given"),
    [
        (f"{SECTIONS}{CELL} | input_layers = x, h, c", "rows, given, given", True),
        (f"{SECTIONS}{CELL} | input_layers = x, h, c", "rows", False),
        (CELL, "rows, given, given", True),
        (CELL, "rows", False),
        (f"[x] | type = input\n{CELL} | input_layers = x, given, given", "rows", True),
        (
            f"[x] | type = input\n[k] | type = constant | shape = 4\n"
            f"{CELL} | input_layers = x, k, k",
            "rows",
            False,
        ),
    ],
)
def test_ways_to_give_a_first_state(form, cell, inputs, starts_from_given, load, write):
    write(cell, "cell.ini")
    model = load(f"""
        [rows] | type = input | input_shape = 2:3
        [given] | type = constant | value = 1, 2, 3, 4
        [rnn] | type = block | source = cell.ini | {form} = 2 | input_layers = {inputs}
        input_is_sequence = rows | recurrent_input = cell(1), cell(2)
        recurrent_output = cell(0), cell(1)
        [out] | type = addition | input_layers = rnn/cell(1), given
    """)
    x, given = torch.randn(5, 2, 3), torch.arange(1.0, 5).expand(5, 4)
    state = (given * starts_from_given,) * 2
    for row in x.unbind(1):
        state = torch.lstm_cell(row, state, *model.weights.values())
    torch.testing.assert_close(model.module(x), state[1] + given)


@BOTH_FORMS
def test_images_in_and_out_with_a_state_of_unstated_shape(form, load, write):
    write(
        """
        [x] | type = input
        [h] | type = input
        [both] | type = concat | input_layers = x, h | axis = 1
        [new] | type = conv2d | filters = 3 | kernel_size = 1 | activation = tanh
    """,
        "cell.ini",
    )
    model = load(f"""
        [film] | type = input | input_shape = 2:4:4 | time_steps = 2
        [rnn] | type = block | source = cell.ini | {form} = 2 | input_is_sequence = x
        recurrent_input = h | recurrent_output = new | as_sequence = new
    """)
    film, states = torch.randn(5, 2, 2, 4, 4), [torch.zeros(5, 3, 4, 4)]
    for frame in film.unbind(1):
        states.append(
            functional.conv2d(torch.cat([frame, states[-1]], 1), *model.weights.values()).tanh()
        )
    torch.testing.assert_close(model.module(film), torch.stack(states[1:], 1))


@BOTH_FORMS
@pytest.mark.parametrize("inner_form", ["unroll_for", "loop_for"])
def test_loops_nest_and_read_outer_names_and_their_own_counter(form, inner_form, load, write):
    recur = "type = block | recurrent_input = s | recurrent_output = sum"
    write(
        "[s] | type = input\n[j] | type = step\n"
        "[sum] | type = addition | input_layers = s, i, j, x",
        "in.ini",
    )
    write(
        f"""
        [s] | type = input
        [i] | type = step
        [sum] | {recur} | source = in.ini | {inner_form} = 4 | input_layers = s
    """,
        "out.ini",
    )
    model, x = load(f"{X}[all] | {recur} | source = out.ini | {form} = 3"), torch.rand(2, 3)
    torch.testing.assert_close(
        model.module(x), x + sum(i + j + x for i in range(3) for j in range(4))
    )


HALTING = """
    [h] | type = input
    [new] | type = fully_connected | unit = 3 | activation = tanh
    [going] | type = fully_connected | unit = 1 | activation = sigmoid
"""


@pytest.mark.parametrize("collect", [False, True])
def test_each_sample_stops_by_itself(collect, load, write, assert_same_function):
    write(HALTING, "think.ini")
    model = load(f"""{X}
        [t] | type = block | source = think.ini | loop_for = 6 | keep_going = going
        recurrent_input = h | recurrent_output = new | {"as_sequence = new" * collect}
    """)
    for weight in model.weights.values():
        weight.normal_()
    model.weights["t/going.bias"].fill_(0.5)
    weight, bias, gate_weight, gate_bias = model.module.parameters()
    lengths = set()

    def one_sample(h):
        history = []
        while len(history) < 6:
            history.append(h := (weight @ h + bias).tanh())
            if (gate_weight @ h + gate_bias).sigmoid() <= 0.5:
                break
        lengths.add(len(history))
        return torch.stack(history + [h] * (6 - len(history))) if collect else h

    by_hand = lambda x: torch.stack([one_sample(h) for h in x])  # noqa: E731
    assert_same_function(
        3 * torch.randn(40, 3), model.module, [weight, bias], by_hand, [weight, bias]
    )
    assert len(lengths) > 2


def test_a_loop_does_not_grow_with_its_length(blueprint, write):
    write(HALTING, "think.ini")
    text = X + "[t] | type = block | source = think.ini | keep_going = going | loop_for = "
    assert len(list(blueprint(text + "2").graph.walk())) == len(
        list(blueprint(text + "999999").graph.walk())
    )


@BOTH_FORMS
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (
            "recurrent_input = h | recurrent_output = going",
            "state going changes its shape from 1:1:3 to 1:1:1",
        ),
        ("recurrent_input = h", "must be equally long"),
        ("recurrent_input = h | recurrent_output = neww", 'no layer "neww". Did you mean "new"?'),
        ("input_is_sequence = x", "has 1 steps, and the block runs for 2"),
        ("input_is_sequence = y", '"y" is not an input of the block'),
    ],
)
def test_mistakes(form, keys, expected, mistakes, write):
    write(HALTING, "think.ini")
    message = mistakes(f"{X}[t] | type = block | source = think.ini | {form} = 2 | {keys}")
    assert expected in message
    assert len(message.splitlines()) == 1


def test_a_step_layer_needs_a_loop(mistakes, write):
    write("[i] | type = step", "part.ini")
    assert "belongs in a block with loop_for" in mistakes(X + "[i] | type = step")
    assert "needs loop_for or unroll_for" in mistakes(X + "[b] | type = block | source = part.ini")


@BOTH_FORMS
@pytest.mark.parametrize("keys", ["", "as_sequence = out", "as_sequence = out | distribute = true"])
@pytest.mark.parametrize("state", ["new", "out"])
def test_the_loss_takes_over_a_softmax_in_the_last_step(form, keys, state, load, write):
    write(
        "[new] | type = fully_connected | unit = 3\n[out] | type = sin | activation = softmax",
        "cell.ini",
    )
    text = f"""{X}
        [t] | type = block | source = cell.ini | {form} = 2 | recurrent_input = new
        recurrent_output = {state} | {keys}
    """
    x, plain = torch.randn(5, 3), load(text)
    fused = load("[model] | loss = cross\n" + text)
    expected = torch.as_tensor(plain.predict(x))
    torch.testing.assert_close(torch.as_tensor(fused.predict(x)), expected)
    labels = torch.eye(3)[0].expand_as(expected)
    loss = -expected[..., 0].log().sum() / 5
    assert fused.evaluate(x, labels)["loss"] == pytest.approx(float(loss), rel=1e-4)


@BOTH_FORMS
def test_a_step_may_reach_into_and_share_with_a_nested_block(form, blueprint, write):
    dense = "type = fully_connected | unit = 3"
    write(f"[tied] | {dense} | shared_from = first\n[own] | {dense}\n[rest] | {dense}", "in.ini")
    write(f"[first] | {dense}\n[in] | type = block | source = in.ini", "cell.ini")
    made = blueprint(f"""{X}
        [t] | type = block | source = cell.ini | {form} = 2 | end_layers = in/own
        recurrent_input = first | recurrent_output = in/own
    """)
    assert {name.partition(".")[0] for name in made.weight_shapes} == {"t/first", "t/in/own"}
    assert len(made.outputs) == 1

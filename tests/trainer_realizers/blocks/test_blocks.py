import numpy as np
import pytest
import torch
from torch.nn import functional

import trainer

X = "[x] | type = input | input_shape = 3\n"
FC = "type = fully_connected | unit = 3"
PART = f"[params] | unit = 3\n[a] | {FC}\n[b] | type = fully_connected | unit = ${{unit}}"


@pytest.fixture(autouse=True)
def part(write):
    write(PART, "part.ini")


def wiring(blueprint):
    return {node.name: " ".join(map(str, node.inputs)) for node in blueprint.graph}


def test_layers_get_the_blocks_name_and_its_common_keys(blueprint):
    made = blueprint(
        X + "[s] | type = block | source = part.ini | params.unit = 5 | activation = relu"
    )
    assert wiring(made) == {"x": "", "s/a": "x", "s/b": "s/a", "s/activation": "s/b"}
    assert (made.outputs[0].name, made.outputs[0].shape) == ("s", (5,))


def test_set_reaches_a_blocks_params(blueprint):
    made = blueprint(X + "[s] | type = block | source = part.ini", overrides={"s.params.unit": 7})
    assert made.weight_shapes["s/b.weight"] == (7, 3)


def test_inputs_are_bound_in_order_and_ends_are_outputs(load, write):
    write(
        """
        [layers]
        p = { type = "input" }
        q = { type = "input" }
        less = { type = "subtract", input_layers = ["p", "q"] }
        more = { type = "add", input_layers = ["p", "q"] }
    """,
        "two.toml",
    )
    model = load(f"""{X}
        [y] | type = pow | exponent = 2
        [s] | type = block | source = two.toml | input_layers = y, x
        [out] | type = divide | input_layers = s, s(1)
    """)
    x = torch.rand(2, 3)
    torch.testing.assert_close(model.module(x), (x**2 - x) / (x**2 + x))


def test_names_are_looked_up_from_the_inside_out(blueprint, write):
    write("[y] | type = sin\n[sum] | type = addition | input_layers = y, z, later", "inner.ini")
    write(
        "[in] | type = block | source = inner.ini\n[z] | type = cos | input_layers = y", "outer.ini"
    )
    made = blueprint(f"""{X}
        [y] | type = tan
        [o] | type = block | source = outer.ini | input_layers = x
        [later] | type = sqrt | input_layers = x
        [tap] | type = sin | input_layers = o/in/y
    """)
    assert (
        wiring(made).items()
        >= {
            "o/in/y": "x",
            "o/z": "y",
            "o/in/sum": "o/in/y o/z later",
            "tap": "o/in/y",
        }.items()
    )


def test_a_block_can_be_the_models_input(blueprint, write):
    write(X + PART, "whole.ini")
    for section in ("source = whole.ini", "source = part.ini | input_shape = 3"):
        made = blueprint(f"[s] | type = block | {section}")
        assert [(port.name, port.shape) for port in made.inputs] == [("s", (3,))]


def test_start_and_end_layers_cut_with_the_skip_connection(blueprint, write):
    write(
        f"""{X}
        [stem] | {FC}
        [a] | {FC}
        [sum] | type = addition | input_layers = a, stem
        [head] | {FC}
        [loss] | type = mse
    """,
        "whole.ini",
    )
    made = blueprint(
        X + "[s] | type = block | source = whole.ini | start_layers = a | end_layers = sum"
    )
    assert wiring(made) == {"x": "", "s/a": "x", "s/sum": "s/a x"}


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        (f"{FC} | repeat = 2", ["s/0", "s/1"]),
        (f"{FC} | repeat = 2 | share_weights = true", ["s"]),
        ("type = block | source = part.ini | repeat = 2", ["s/0/a", "s/0/b", "s/1/a", "s/1/b"]),
        ("type = block | source = part.ini | repeat = 3 | share_weights = true", ["s/a", "s/b"]),
        ("type = block | source = part.ini | distribute = true", ["s/a", "s/b"]),
    ],
)
def test_weight_names(keys, names, blueprint):
    shapes = blueprint(f"{X}[s] | {keys}").weight_shapes
    assert [name.removesuffix(".bias") for name in shapes if "bias" in name] == names


def test_each_copy_has_the_activation_and_only_the_last_is_flattened(blueprint):
    graph = blueprint(f"{X}[s] | {FC} | repeat = 2 | activation = relu | flatten = true").graph
    assert [n.name for n in graph][1:] == [
        "s/0",
        "s/0/activation",
        "s/1",
        "s/1/activation",
        "s/flatten",
    ]


def test_shared_from_looks_inside_first_and_then_outside(blueprint, write):
    write(f"[a] | {FC}\n[b] | {FC} | shared_from = a\n[c] | {FC} | shared_from = top", "tied.ini")
    graph = blueprint(f"""{X}
        [a] | {FC}
        [top] | {FC}
        [s] | type = block | source = tied.ini
        [t] | type = block | source = tied.ini | shared_from = s
    """).graph
    assert [node.weight_key for node in graph][3:] == ["s/a", "s/a", "top"] * 2


def test_a_distributed_block_turns_a_film_into_rows(load, write):
    write("[conv] | type = conv2d | filters = 2 | kernel_size = 3 | flatten = true", "frame.ini")
    model = load("""
        [film] | type = input | input_shape = 1:4:4 | time_steps = 5
        [each] | type = block | source = frame.ini | distribute = true
    """)
    film = torch.rand(3, 5, 1, 4, 4)
    frames = [
        functional.conv2d(frame, model.weights["each/conv.weight"]) for frame in film.unbind(1)
    ]
    torch.testing.assert_close(model.module(film), torch.stack(frames, 1).flatten(2))


@pytest.mark.parametrize("stored", ["run", "run/weights.safetensors", "trained.bin"])
def test_a_block_starts_from_trained_weights(stored, load, tmp_path):
    source = load(f"[model] | loss = mse\n[optimizer] | type = adam\n{X}{PART}", "whole.ini")
    source.fit(np.ones((2, 3)), np.ones((2, 3)), out=tmp_path / "run", quiet=True)
    source.export(tmp_path / "trained.bin")
    model = load(
        f"{X}[s] | type = block | source = whole.ini | end_layers = a | weights = {stored}"
    )
    assert list(model.weights) == ["s/a.weight", "s/a.bias"]
    assert torch.equal(model.weights["s/a.weight"], source.weights["a.weight"])
    with pytest.raises(trainer.ConfigError, match=r"b\.weight is \[3, 3\], not \[4, 3\]"):
        load(f"{X}[s] | type = block | source = whole.ini | params.unit = 4 | weights = {stored}")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("source = absent.ini", "model.ini:4: [s] cannot read"),
        ("source = part.ini | params.units = 2", 'use the param "units". Did you mean "unit"?'),
        ("source = part.ini | params.unit = no", "model.ini:7: [s/b] unit = no"),
        ("source = part.ini | end_layers = c", 'model.ini:7: [s] part.ini has no layer "c"'),
        ("source = part.ini | input_layers = x, x", "takes 1 input, not 2"),
        ("source = part.ini | start_layers = b | end_layers = a", 'no path leads from "b"'),
        ("source = part.ini | repeat = 1000000000", "limit of 100,000 nodes"),
        ("source = part.ini | unroll_for = 1000000000", "limit of 100,000 nodes"),
        ("source = model.ini", "a file includes itself"),
        ("sorce = part.ini", 'Did you mean "source"?'),
    ],
)
def test_mistakes_on_the_section(keys, expected, mistakes):
    assert expected in mistakes(f"{X}[s] | type = block | {keys}")


def test_a_mistake_inside_shows_the_chain_of_files(mistakes, write):
    write("[first] | type = sin\n[second] | type = cos | input_layers = frist", "inner.ini")
    write("[in] | type = block | source = inner.ini", "outer.ini")
    lines = mistakes(X + "[o] | type = block | source = outer.ini").splitlines()
    assert 'inner.ini:5: [second] unknown layer "frist". Did you mean "first"?' in lines[0]
    assert ["outer.ini:1" in lines[1], "model.ini:4" in lines[2]] == [True, True]


def test_blocks_that_double_at_each_level_are_refused(mistakes, write):
    write("[a] | type = sin", "level0.ini")
    for level in range(1, 31):
        section = f"type = block | source = level{level - 1}.ini"
        write(f"[a] | {section}\n[b] | {section}", f"level{level}.ini")
    message = mistakes(X + "[s] | type = block | source = level30.ini")
    assert "limit of 100,000 nodes" in message
    assert "included from" in message


@pytest.mark.parametrize(
    ("end", "kept"), [("in/a", ["s/in/a"]), ("many/0", ["s/in/a", "s/in/b", "s/many/0"])]
)
def test_an_end_that_reaches_in_cuts_there(end, kept, blueprint, mistakes, write):
    write(f"[in] | type = block | source = part.ini\n[many] | {FC} | repeat = 3", "outer.ini")
    text = f"{X}[s] | type = block | source = outer.ini | end_layers = {end}\n"
    made = blueprint(text)
    assert list(wiring(made)) == ["x", *kept]
    assert [port.ref.node for port in made.outputs] == kept[-1:]
    reader = f"[y] | type = sin | input_layers = s/{end.partition('/')[0]}"
    assert "which is left out" in mistakes(text + reader)


def test_ends_that_no_start_layer_leads_to_are_left_out(blueprint, write):
    write(f"{X}{PART}\n[other] | {FC} | input_layers = x", "whole.ini")
    made = blueprint(X + "[s] | type = block | source = whole.ini | start_layers = b")
    assert wiring(made) == {"x": "", "s/b": "x"}


def test_a_path_in_a_param_starts_from_the_file_that_sets_it(blueprint, write):
    write("[params] | file = none.ini\n[in] | type = block | source = ${file}", "any.ini")
    for folder, layer in (("one", "sin"), ("two", "cos")):
        write(f"[leaf] | type = {layer}", f"{folder}/leaf.ini")
        write(
            "[in] | type = block | source = ../any.ini | params.file = leaf.ini", f"{folder}/a.ini"
        )
    made = blueprint(
        X + "[p] | type = block | source = one/a.ini\n[q] | type = block | source = two/a.ini"
    )
    assert [node.type for node in made.graph] == ["input", "sin", "cos"]


def test_a_param_that_is_part_of_a_file_name_does_not_move_it(blueprint, write):
    write("[leaf] | type = sin", "kinds/wave.ini")
    write("[params] | kind = none\n[in] | type = block | source = ${kind}.ini", "kinds/any.ini")
    made = blueprint(X + "[s] | type = block | source = kinds/any.ini | params.kind = wave")
    assert "s/in/leaf" in made.graph


def test_includes_that_no_count_of_nodes_foresees_are_limited(mistakes, write, monkeypatch):
    monkeypatch.setattr("trainer.realize.passes.stages.MAX_INCLUDES", 50)
    write("[a] | type = sin", "level0.ini")
    for level in range(1, 31):
        section = f"backbone = level{level - 1}.ini"
        write(f"[a] | {section}\n[b] | {section}", f"level{level}.ini")
    assert "included more than the limit of 50" in mistakes(X + "[s] | backbone = level30.ini")


def test_a_block_cannot_read_a_name_that_it_makes(mistakes):
    message = mistakes(f"{X}[s/a] | {FC}\n[s] | type = block | source = part.ini")
    assert '[s] reads "s/a", and makes a node of that name too' in message


def test_weights_are_found_by_the_sources_names_or_else_by_those_here(load, tmp_path):
    whole = load(f"{X}[s] | type = block | source = part.ini\n[a] | {FC}", "whole.ini")
    whole.export(tmp_path / "w.safetensors")
    block = f"[model] | seed = 1\n{X}[s] | type = block | weights = w.safetensors | source = "
    of_the_block = load(block + "part.ini").weights
    assert torch.equal(of_the_block["s/a.weight"], whole.weights["s/a.weight"])
    of_the_whole = load(block + "whole.ini").weights
    assert torch.equal(of_the_whole["s/a.weight"], whole.weights["a.weight"])

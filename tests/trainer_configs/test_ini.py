import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trainer
from trainer.runs.opening import load_blueprint

CLEAN = """\
[model]
loss = mse
[image]
type = input
input_shape = 1:6:6
[conv]
type = conv2d
filters = 2
kernel_size = 3,3
flatten = true
"""


def meaning(blueprint):
    return [(n.name, n.layer, n.inputs, n.output_specs) for n in blueprint.graph]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        CLEAN.upper(),
        CLEAN.replace("\n", "  # a comment\n"),
        CLEAN.replace("\n", ";another\n\n\t"),
        CLEAN.replace("true", "Yes"),
        CLEAN.replace("3,3", "3"),
        CLEAN.replace("3,3", "[3, 3]"),
        CLEAN.replace("3,3", "3,\\\n3"),
        CLEAN.replace("1:6:6", '"1 : 6 : 6"'),
        CLEAN.replace("[conv]", "[ con v ]"),
    ],
)
def test_spellings_give_the_same_graph(text, blueprint, registry, tmp_path):
    path = tmp_path / "spelt.ini"
    path.write_bytes(text.encode())
    assert meaning(load_blueprint(path, registry, strict=True)) == meaning(blueprint(CLEAN))


@pytest.mark.parametrize("value", ["2x", "2.7", "1 2", "-1", "0", "nan"])
def test_a_doubtful_number_is_an_error_at_its_line(value, mistakes):
    message = mistakes(CLEAN.replace("filters = 2", f"filters = {value}"))
    assert f"model.ini:8: [conv] filters = {value}:" in message


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("filters : 2", 'expected "[section]" or "key = value"'),
        ("filters =", '"filters" has no value'),
        ('filters = "2', "no closing quote"),
        ("[conv2", 'expected "[section]"'),
    ],
)
def test_a_malformed_line_is_named(line, expected, mistakes):
    message = mistakes(CLEAN + line)
    assert "model.ini:11: [conv] " in message
    assert expected in message


@pytest.mark.parametrize(
    ("text", "expected", "filters"),
    [
        (CLEAN + "filters = 5", "on line 8 and on line 11", 5),
        (CLEAN + "[model]\nepochs = 2", "line 11 is merged into the one on line 1", 2),
        ("epochs = 2\n" + CLEAN, "before the first section", 2),
    ],
)
def test_what_is_tolerated_warns_and_fails_when_strict(
    text, expected, filters, blueprint, mistakes
):
    with pytest.warns(trainer.TrainerWarning, match=expected):
        assert blueprint(text).graph["conv"].layer.filters == filters
    assert expected in mistakes(text, strict=True)


def test_a_path_keeps_its_spaces_and_case_and_starts_from_the_file(blueprint, tmp_path):
    made = blueprint(CLEAN + "[train_set] | type = npz | path = My Data/A.npz", "sub/model.ini")
    assert made.settings.data_sets["train_set"].path == tmp_path / "sub" / "My Data" / "A.npz"


def test_another_encoding_is_named(tmp_path, registry):
    (tmp_path / "wide.ini").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(trainer.ConfigError, match="not UTF-8"):
        load_blueprint(tmp_path / "wide.ini", registry)


def test_a_huge_file_is_refused(mistakes):
    assert "larger than the limit" in mistakes("#" * 10_000_001)


def any_text_gives_a_graph_or_an_error(text, path, registry):
    path.write_text(text, encoding="utf-8")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            assert load_blueprint(path, registry).inputs
        except trainer.ConfigError as error:
            assert str(error) and "failed with" not in str(error)


@given(text=st.text(st.sampled_from("[]=#;\"'\\\n ${}.,:a1") | st.characters(codec="utf-8")))
@pytest.mark.parametrize("suffix", ["ini", "toml"])
def test_any_text(text, suffix, tmp_path, registry):
    any_text_gives_a_graph_or_an_error(text, tmp_path / f"any.{suffix}", registry)


_VALUES = """
    0 1 2 3 -1 0.5 1e99 99999999999 true x a b a(1) a,b a,a,a 2:3 1:2:3:4 1,2 3,1,2 same relu
    softmax max [] ${p} any.ini cross mse
"""
VALUES = st.sampled_from(_VALUES.split())


@settings(max_examples=400)
@given(data=st.data())
def test_any_sections_of_known_types_and_keys(data, tmp_path, registry):
    common = [*registry.names("property"), "input_layers"]
    types = [name for name in registry.names("section type") if name != "pretrained"]
    lines = ["[model]", data.draw(st.sampled_from(["", "loss = mse", "loss = cross"]))]
    lines += [
        "[x]",
        "type = input",
        f"input_shape = {data.draw(st.sampled_from(['4', '2:4', '2:4:4']))}",
    ]
    for name in "ab":
        kind = data.draw(st.sampled_from(types))
        own = registry.owner("section type", kind).declared_keys()
        keys = [key for key in own if own[key].field.is_required()]
        keys += data.draw(st.lists(st.sampled_from([*own, *common]), max_size=2))
        lines += [f"[{name}]", f"type = {kind}", *(f"{key} = {data.draw(VALUES)}" for key in keys)]
    any_text_gives_a_graph_or_an_error("\n".join(lines), tmp_path / "any.ini", registry)


def test_one_number_may_stand_in_brackets(blueprint):
    made = blueprint("[fc] | type = fully_connected | input_shape = 2 | unit = [3]")
    assert made.weight_shapes["fc.bias"] == (3,)

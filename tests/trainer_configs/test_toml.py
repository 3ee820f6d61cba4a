import pytest

from trainer.runs.opening import load_blueprint

TOML = """\
[model]
loss = "mse"  # [layers.not_a_table]

[layers."in.put"]
type = "input"
input_shape = [
    1, 6, 6,
]

[layers.conv]
type = "conv2d"
filters = 2
kernel_size = [3, 3]
"""


def test_the_digits_twins_are_the_same_model(repository, registry):
    ini, toml = (
        load_blueprint(repository / f"configs/digits.{s}", registry) for s in ("ini", "toml")
    )
    assert [(n.name, n.layer, n.inputs) for n in ini.graph] == [
        (n.name, n.layer, n.inputs) for n in toml.graph
    ]
    assert ini.settings == toml.settings


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("filters = 2", "filtres = 2", 'model.toml:12: [conv] unknown key "filtres". Did you mean'),
        ("filters = 2", "filters = 2.7", "model.toml:12: [conv] filters = 2.7"),
        ("filters = 2", "filters = true", "model.toml:12: [conv] filters = true"),
        ("filters = 2", "filters = ", "model.toml:12: not valid TOML"),
        ("1, 6, 6,", "1, 0, 6,", "model.toml:6: [in.put] input_shape"),
        ("[layers.conv]", "[conv]", "model.toml:10: unknown table [conv]"),
        ("[model]", "[modle]", 'Did you mean "model"'),
    ],
)
def test_a_mistake_has_its_line(old, new, expected, mistakes):
    assert expected in mistakes(TOML.replace(old, new), "model.toml")


def test_an_inline_table_has_its_line(mistakes):
    text = '[layers]\nx = { type = "input", input_shape = 4 }\ny = { type = "pow", exponent = "a" }'
    assert "model.toml:3: [y] exponent = a" in mistakes(text, "model.toml")

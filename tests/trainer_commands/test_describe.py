import pytest

from trainer.api import Command, Component
from trainer.cli.main import with_commands
from trainer.plugin.discovery import discover


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("Conv2D", ["filters (whole number > 0; required)", "default 1, 1)", "with 1 input."]),
        ("dropout", ["dropout_rate (number >= 0 and < 1; default 0)"]),
        ("pooling2d", ["one of max, average, global_max, global_average"]),
        ("flatten", ["flatten: layer", "flatten: realizer"]),
        ("adam", ["`type = adam` in `[optimizer]`"]),
        ("callbacks.early_stopping", ["patience"]),
        ("augment.mixup", ["mixup: transform", "`[augment.mixup]`"]),
        ("epochs", ["model: section"]),
        ("scheduler", ["exponential: scheduler", "step: scheduler"]),
    ],
)
def test_describe(cli, word, expected):
    out = cli("describe", word).out
    assert [text for text in expected if text not in out] == []


def test_describe_lists_or_suggests(cli):
    assert "fully_connected" in cli("describe").out
    result = cli("describe", "fully_conected")
    assert result.status == 2
    assert 'Did you mean "fully_connected"?' in result.err


def test_every_component_and_key_of_ours_has_help(cli):
    for component in with_commands(discover(first_party_only=True)).components(Component):
        assert component.summary(), component
        for key in () if component.internal else component.declared_keys().values():
            assert key.field.description, (component, key.name)
        if issubclass(component, Command):
            assert cli(component.name, "--help").status == 0


def test_a_plugins_translation_is_described(cli, write):
    plugin = """
    from trainer.api import Translation, hookimpl

    class Sine(Translation):
        name = "onnx.sin"

        def translate(self, node, target):
            return None

    @hookimpl
    def trainer_components():
        return [Sine]
    """
    out = cli("describe", "onnx.sin", "--plugin", write(plugin, "sine.py")).out
    assert "An export to `.onnx` uses it for each layer of the type `sin`." in out

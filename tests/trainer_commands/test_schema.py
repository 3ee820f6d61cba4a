import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from trainer.config.sections import SETTINGS_SECTIONS
from trainer.realize.settings import NAMED_SECTIONS
from trainer.testing import isolated_registry
from trainer_commands.schema import config_schema

ROOT = Path(__file__).parents[2]
CONFIGS = sorted(path for path in (ROOT / "configs").rglob("*") if path.suffix in (".ini", ".toml"))


@pytest.fixture(scope="module")
def validator():
    return Draft7Validator(config_schema(isolated_registry(ROOT / "examples/squeeze_excite.py")))


def test_it_is_a_schema(validator):
    Draft7Validator.check_schema(validator.schema)


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.name)
def test_our_configs_are_valid(cli, validator, config):
    if config.suffix == ".ini":
        cli("convert", config, config := Path("converted.toml"))
    validator.validate(tomllib.loads(config.read_text()))


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ('layers.a = {type = "conv2d", kernel_size = 3, filters = "${n}", flatten = true}', True),
        ('layers.a = {type = "input", input_shape = "1:8:8"}', True),
        ('layers.a = {type = "squeeze_excite", reduction = 2}', True),
        ("callbacks.early_stopping.patience = 3", True),
        ("augment.mixup = {}", True),
        ("augment.mixup.patience = 3", False),
        ('layers.a = {type = "conv3d"}', False),
        ('layers.a = {type = "conv2d", unit = 3}', False),
        ('layers.a = {type = "conv2d", filters = 0}', False),
        ('layers.a = {type = "conv2d", activation = "rleu"}', False),
        ('optimizer = {type = "sgd", beta1 = 0.9}', False),
        ("model.epochs = 2.5", False),
        ("modle.epochs = 2", False),
    ],
)
def test_it_tells_right_from_wrong(validator, text, valid):
    assert validator.is_valid(tomllib.loads(text)) == valid


def test_it_has_each_section_that_the_core_reads(validator):
    assert set(validator.schema["properties"]) == {*SETTINGS_SECTIONS, *NAMED_SECTIONS, "layers"}

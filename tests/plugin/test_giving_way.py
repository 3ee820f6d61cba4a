"""A name that was added after a release never breaks a user's plugin that has it."""

import numpy as np
import pytest

from trainer import api
from trainer.plugin.discovery import discover
from trainer.plugin.registry import Registry

INPUT = "[x] | type = input | input_shape = 2\n"


class Exp(api.PureLayer):
    name = "exp"

    def forward(self, x):
        return 10**x


class Dtype(api.Realizer):
    name = "channels_last"
    dtype: str

    def realize(self, node, context):
        return [node, node.then("negative")]


class Steps(api.Extension):
    name = "steps"
    steps_per_epoch: str = ""


def test_a_users_layer_key_and_setting_win(load):
    text = f"[model] | steps_per_epoch = many\n{INPUT}dtype = odd | [e] | type = exp"
    model = load(text, plugins=[Exp, Dtype, Steps])
    np.testing.assert_allclose(model.predict([[1, 2]]), [[0.1, 0.01]], rtol=1e-6)
    assert model.blueprint.settings.extension(Steps).steps_per_epoch == "many"
    assert model.blueprint.specialize("train").graph == model.blueprint.graph


def test_the_registry_says_so():
    registry = Registry(discover([Exp], first_party_only=True))
    assert registry.overridden == ['the section type "exp" is that of the plugin "Exp", not ours.']
    assert registry.clashes() == []


@pytest.mark.parametrize("keys", ["type = negative", "backbone = part.ini"])
def test_a_layer_may_be_called_augment_something(load, write, keys):
    write("[inner] | type = negative", "part.ini")
    assert load(f"{INPUT}[augment.flip] | {keys}").predict([[1, 2]]).tolist() == [[-1, -2]]

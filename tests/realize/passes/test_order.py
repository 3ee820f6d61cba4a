import pytest

import trainer
from trainer.api import GraphRealizer, Realizer

MODEL = "[x] | type = input | input_shape = 2\n[fc] | type = fully_connected | unit = 2 | "


def appender(key, layer, **order):
    def realize(self, node, context):
        return [node, node.then(layer)]

    namespace = {"name": key, "realize": realize, "__annotations__": {key: bool}, **order}
    return type(key, (Realizer,), {"__module__": __name__, **namespace})


def types(model):
    return [node.type for node in model.blueprint.graph][2:]


def test_ties_go_by_name_and_the_earlier_wraps_the_later(load):
    plugins = [appender("bbb", "cos"), appender("aaa", "sin")]
    assert types(load(MODEL + "aaa = 1 | bbb = 1", plugins=plugins)) == ["cos", "sin"]


def test_before_and_after_decide(load):
    plugins = [
        appender("aaa", "sin", after=["activation"]),
        appender("zzz", "cos", before=["flatten"]),
    ]
    text = MODEL + "aaa = 1 | zzz = 1 | flatten = true | activation = relu"
    assert types(load(text, plugins=plugins)) == ["sin", "activation", "flatten", "cos"]


def test_a_cycle_lists_its_members(load):
    plugins = [appender("aaa", "sin", before=["flatten"], after=["activation"])]
    with pytest.raises(trainer.ConfigError, match=r"cycle: (?=.*aaa)(?=.*flatten)(?=.*activation)"):
        load(MODEL + "aaa = 1", plugins=plugins)


class Idle(GraphRealizer):
    name = "idle"
    before = ("activation",)

    def realize(self, graph, context):
        return graph


@pytest.mark.parametrize(
    "unused",
    [
        appender("unused", "cos"),
        appender("unused", "cos", before=["activation"]),
        appender("unused", "cos", before=["flatten"], after=["negate"]),
        appender("unused", "cos", before=["flatten"], after=["activation"]),
        appender("unused", "cos", before=["previous_input"]),
        appender("unused", "cos", name="activation"),
        Idle,
    ],
    ids=["free", "delays", "links", "cycle", "stages", "namesake", "idle"],
)
def test_a_plugin_that_the_config_does_not_use_changes_nothing(load, unused):
    text, negate = MODEL + "negate = 1 | activation = relu", appender("negate", "negative")
    model = load(text, plugins=[negate, unused])
    assert types(model) == ["negative", "activation"]
    assert model.blueprint.specialize("train").graph == model.blueprint.graph


def test_a_name_that_we_took_later_binds_only_where_ours_is_used(load):
    plugins = [appender("aaa", "sin", before=["residual"])]
    text = MODEL + "aaa = 1 | activation = relu"
    assert types(load(text, plugins=plugins)) == ["sin", "activation"]
    assert types(load(text + " | residual = true", plugins=plugins))[-1] == "sin"


def test_a_realizer_that_never_ends_is_stopped(load):
    class Again(Realizer):
        name = "again"
        again: bool

        def realize(self, node, context):
            return [node.with_properties(again=True)]

    with pytest.raises(trainer.ConfigError, match='Does "again" return the key'):
        load(MODEL + "again = true", plugins=[Again])

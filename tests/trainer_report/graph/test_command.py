import json
from pathlib import Path
from xml.etree import ElementTree

SEQUENCE = """
[steps]
type = input
input_shape = 1:3:4
[first]
type = fully_connected
unit = 4
distribute = true
[second]
type = fully_connected
unit = 4
shared_from = first
[drop]
type = dropout
dropout_rate = 0.5
"""


def rows(text):
    return {line.split()[0]: line.split()[1:] for line in text.splitlines() if line}


def test_the_table_counts_parameters_and_flops(cli, model):
    table = rows(cli("graph", "model.ini").out)
    assert table["hidden"] == ["fully_connected", "features", "1:1:3", "9", "12"]
    assert table["total"][0] == "17"
    assert "MB" in table["Training"]


def test_json(cli, model):
    document = json.loads(cli("graph", "model.ini", "--json").out)
    assert document.keys() == {"nodes", "weights"}
    assert document["weights"] == 17
    assert document["nodes"][1].pop("settings").items() >= {
        ("unit", 3),
        ("disable_bias", False),
        ("lora_rank", None),
    }
    assert document["nodes"][1] == {
        "name": "hidden",
        "type": "fully_connected",
        "inputs": ["features"],
        "shapes": [[1, 1, 3]],
    }


def test_nodes_with_the_same_settings_share_a_paragraph(cli):
    Path("model.ini").write_text(SEQUENCE)
    settings = cli("graph", "model.ini").out.partition("Settings")[2]
    assert "\nfully_connected: first, second\n      unit=4  " in settings
    assert {"disable_bias=false", "lora_rank=-", "dropout_rate=0.5"} <= set(settings.split())
    assert max(map(len, settings.splitlines())) <= 100


def test_a_huge_setting_gives_only_its_length(cli, write):
    plugin = """
    from trainer.api import Layer, hookimpl

    class Noted(Layer):
        name = "noted"
        note: str = "x" * 5000

        def forward(self, x):
            return x

    @hookimpl
    def trainer_components():
        return [Noted]
    """
    write("[a] | type = noted | input_shape = 2")
    words = "graph", "model.ini", "--plugin", write(plugin, "noted.py")
    assert "note=<5,000 characters>" in cli(*words).out
    last = json.loads(cli(*words, "--json").out)["nodes"][-1]
    assert last["settings"] == {"note": "<5,000 characters>"}


def test_bodies_are_shown_and_a_shared_weight_counts_once(cli):
    Path("model.ini").write_text(SEQUENCE)
    table = rows(cli("graph", "model.ini").out)
    assert "20" in table["first"]
    assert "shared" in table["second"]
    assert table["total"][0] == "20"
    nodes = json.loads(cli("graph", "model.ini", "--json").out)["nodes"]
    assert [inner["name"] for inner in nodes[1]["body"]] == ["first"]


def test_explain_says_what_each_realizer_did(cli, model):
    text = " ".join(cli("graph", "model.ini", "--explain").out.split())
    assert "activation hidden/activation model.ini:20 new activation, reads hidden" in text
    assert "loss kind/activation model.ini:25 removed" in text
    changes = json.loads(cli("graph", "model.ini", "--explain", "--json").out)["changes"]
    assert {"activation", "loss"} <= {change["realizer"] for change in changes}


def test_the_export_stage_is_shown_on_request(cli):
    Path("model.ini").write_text(SEQUENCE)
    assert "drop" in rows(cli("graph", "model.ini", "--stage", "train").out)
    assert "drop" not in rows(cli("graph", "model.ini", "--stage", "export").out)


def test_the_picture_is_svg_only(cli, model):
    assert cli("graph", "model.ini", "--output", "graph.svg").status == 0
    assert "hidden" in "".join(ElementTree.parse("graph.svg").getroot().itertext())
    assert cli("graph", "model.ini", "--output", "graph.png").status == 2


def test_a_budget_out_of_reach_still_shows_the_graph(cli, model):
    result = cli("graph", "model.ini", "--set", "model.memory_budget=1MB")
    assert "hidden" in rows(result.out)
    assert "memory_budget" in result.err


def test_what_a_realizer_sets_on_a_node_is_shown(cli, write):
    plugin = """
    from trainer.api import Realizer, Reparametrization, hookimpl

    class Scaled(Reparametrization):
        name = "scaled"
        factor: int

        def additions(self, weight, shape):
            return {}

        def apply(self, weight, additions, training):
            return self.factor * weight

    class Tuned(Realizer):
        name = "tuned"
        tuned: bool

        def realize(self, node, context):
            changes = {"rate_scale": 0.1, "first_epoch": 3, "frozen_statistics": True}
            return [node.replace(**changes, reparametrizations=(Scaled(factor=2),))]

    @hookimpl
    def trainer_components():
        return [Tuned]
    """
    dense = "type = fully_connected | unit = 2"
    write(f"[a] | {dense} | input_shape = 2 | tuned = true | [b] | {dense}")
    words = "graph", "model.ini", "--plugin", write(plugin, "tuned.py")

    changes, _, settings = cli(*words, "--explain").out.partition("Settings")

    tuned, _, plain = settings.partition("fully_connected: b")
    expected = ["rate_scale=0.1", "first_epoch=3", "frozen_statistics=true"]
    for setting in (*expected, "reparametrizations=scaled(factor=2)"):
        assert setting in tuned.split()
        assert setting.replace("=", " = ", 1) in changes
    assert "rate_scale" not in plain

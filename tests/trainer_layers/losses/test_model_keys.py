import pytest

INPUT = "[x] | type = input | input_shape = 3"


def test_each_loss_that_can_takes_the_keys_unless_it_has_its_own(blueprint):
    graph = blueprint(f"""
        [Model] | label_smoothing = 0.1 | ignore_label = -1 | {INPUT}
        [plain] | type = cross_softmax
        [own] | type = cross_sigmoid | input_layers = x | label_smoothing = 0 | ignore_label = 7
        [taught] | type = cross_softmax | input_layers = x, x
        [values] | type = mse | input_layers = x
    """).graph

    assert [graph[n].layer.label_smoothing for n in ("plain", "own", "taught")] == [0.1, 0, 0.1]
    assert [node.layer.ignore_label for node in graph.ends()] == [-1, 7, None, -1]


@pytest.mark.parametrize("key", ["label_smoothing", "ignore_label"])
def test_a_key_that_no_loss_takes_is_refused(mistakes, key):
    message = mistakes(f"[Model] | {key} = 0 | {INPUT} | [end] | type = mse | input_layers = x, x")
    assert "model.ini:2" in message
    assert f"no loss of this model can take {key}" in message

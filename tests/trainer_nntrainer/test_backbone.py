import numpy as np
import pytest

import trainer

INPUT = "[x] | type = input | input_shape = 3\n"
DENSE = "type = fully_connected | unit = 3"


@pytest.fixture(autouse=True)
def body(write):
    write(f"[b1] | {DENSE} | trainable = false\n[b2] | {DENSE} | input_layers = b1", "parts/b.ini")
    write(f"[c1] | {DENSE}\n[c2] | {DENSE}", "parts/c.ini")


def wiring(graph):
    return {node.name: ",".join(map(str, node.inputs)) for node in graph if node.inputs}


def test_taken_names_get_one_running_number_and_references_reach_the_first_copy(doubts):
    text = f"{INPUT}[one] | backbone = parts/b.ini\n[two] | backbone = parts/b.ini\n[b2] | {DENSE}"
    assert wiring(doubts(text)[0].graph) == {
        "b1": "x",
        "b2": "b1",
        "b10": "b2",
        "b21": "b1",
        "b22": "b21",
    }


def test_the_sections_own_name_vanishes(mistakes):
    text = f"{INPUT}[base] | backbone = parts/c.ini\n[out] | {DENSE} | input_layers = base"
    assert 'unknown layer "base"' in mistakes(text)


def test_what_is_ignored_warns(doubts):
    result, said = doubts(f"{INPUT}[base] | backbone = parts/b.ini | type = lstm | scalesize = 2")
    assert '"type" is ignored on a backbone' in said
    assert ':7: [base] "scalesize" is ignored' in said
    assert '"trainable" is ignored in [b1]' in said
    assert result.graph["b1"].trainable


def test_nested_paths_start_from_the_top_and_a_run_needs_none_of_the_files(write, tmp_path):
    write("[inner] | backbone = parts/c.ini | trainable = true", "parts/deep/inner.ini")
    write("[middle] | backbone = parts/deep/inner.ini", "parts/middle.ini")
    config = write(
        f"[model] | loss = mse\n[optimizer] | type = sgd\n{INPUT}"
        f"[base] | backbone = parts/middle.ini | trainable = false\n[out] | {DENSE}"
    )
    model, x = trainer.load(config), np.eye(3)
    assert [node.name for node in model.blueprint.graph if not node.trainable] == ["c1", "c2"]
    model.fit(x, x, out=tmp_path / "run", quiet=True)
    (tmp_path / "parts").rename(tmp_path / "gone")
    np.testing.assert_array_equal(trainer.load(tmp_path / "run").predict(x), model.predict(x))


def test_inside_a_block_the_path_starts_from_the_blocks_file(blueprint, write):
    write("[base] | backbone = c.ini", "parts/block.ini")
    graph = blueprint(f"{INPUT}[stage] | type = block | source = parts/block.ini").graph
    assert wiring(graph) == {"stage/c1": "x", "stage/c2": "stage/c1"}


def test_a_file_that_includes_itself_shows_the_chain(mistakes, write):
    write("[again] | backbone = model.ini", "parts/loop.ini")
    message = mistakes(f"{INPUT}[base] | backbone = parts/loop.ini")
    assert "includes itself" in message
    assert message.count(" -> ") == 2
    assert "loop.ini:1" in message


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("net.pb", "net.pb is not supported"),
        ("no.ini", "cannot read"),
        ("no.tflite", "cannot read"),
    ],
)
def test_an_unusable_file_is_the_only_mistake(mistakes, path, message):
    said = mistakes(f"{INPUT}[base] | backbone = {path}\n[out] | {DENSE}")
    assert message in said
    assert "\n" not in said

from pathlib import Path

import pytest

import trainer

CONFIG = """
[model]
batch_size = 16
{model}
[optimizer]
type = adam
learning_rate = 0.05
[in]
type = input
input_shape = {shape}
[flat]
type = flatten
[dense]
type = fully_connected
unit = {units}
[out]
type = {loss}
[train_set]
{keys}
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def linear():
    """Writes and loads `model.ini`: one dense layer, with these keys in `[train_set]`."""

    def load(shape, units, loss="cross_softmax", *, model="", more="", **keys):
        lines = "".join(f"{key} = {value}\n" for key, value in keys.items())
        text = CONFIG.format(shape=shape, units=units, loss=loss, model=model, keys=lines + more)
        Path("model.ini").write_text(text, encoding="utf-8")
        return trainer.load("model.ini")

    return load


@pytest.fixture
def rows_of():
    """The inputs and the labels of all rows of a feed, as arrays."""
    return lambda feed: [side[0].numpy() for side in next(feed.batches(len(feed)))]


@pytest.fixture
def run(cli):
    """Runs a command that must end with `status`, and gives all that it printed."""

    def run(*words, status=0):
        result = cli(*words)
        assert result.status == status, result.err
        return result.out + result.err

    return run

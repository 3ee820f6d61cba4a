from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import trainer
from trainer import DataError, TrainerWarning

MODEL = """
[model] | loss = mse | epochs = {epochs} | batch_size = 8
[optimizer] | type = adam | learning_rate = 0.02
[train_set] | type = csv | path = data/rows.csv | label = y | standardize = true | {keys}
[photo] | type = image | input_shape = 1:2:2 | flatten = true | {photo}
{more}
[out] | type = fully_connected | unit = 1
"""
BESIDE = """
[rest] | type = columns | unit = 4
[both] | type = concat | axis = 3 | input_layers = photo, rest
"""


@pytest.fixture
def rows():
    Path("data/pictures").mkdir(parents=True)
    levels = np.arange(40) * 6
    for level in levels:
        Image.new("L", (3, 3), int(level)).save(f"data/pictures/{level}.png")
    frame = pd.DataFrame({"file": [f"pictures/{n}.png" for n in levels], "kind": ["a", "b"] * 20})
    frame["y"] = levels + 100 * (frame.kind == "a")
    frame.to_csv("data/rows.csv", index=False)
    return frame


@pytest.fixture
def model(load, rows):
    return lambda keys="", photo="", more="", epochs=1: load(MODEL.format(**locals()))


def levels_of(model, source):
    return model.data.given(source, labelled=False)[:].inputs["photo"].mean((1, 2, 3)).tolist()


def test_an_image_beside_other_columns_learns_from_both(model, rows, run):
    model(more=BESIDE, epochs=30).fit(out="run", quiet=True)
    run("predict", "run", "data/rows.csv", "--output", "out.csv")
    predicted = pd.read_csv("out.csv")
    assert_allclose(predicted.prediction, rows.y, atol=8)
    assert predicted["sample"].tolist() == rows.file.tolist()
    assert_allclose(trainer.load("run").predict(rows).ravel(), predicted.prediction, rtol=1e-5)


def test_a_table_a_folder_a_file_and_a_list_of_paths_are_read_alike(model, rows):
    trained = model()
    trained.fit(quiet=True)
    expected = list(range(0, 240, 6))
    assert levels_of(trained, "data/rows.csv") == levels_of(trained, "data/pictures") == expected
    assert levels_of(trained, "data/pictures/6.png") == [6]
    assert levels_of(trained, ["data/pictures/12.png", "data\\pictures\\6.png"]) == [12, 6]


def test_files_in_names_the_folder(model, rows):
    rows.assign(file=rows.file.str.removeprefix("pictures/")).to_csv("data/rows.csv", index=False)
    with pytest.raises(DataError, match=r"rows\.csv:2: .*data/0\.png.*skip_broken"):
        model().fit()
    assert levels_of(model("files_in = data/pictures"), "data/rows.csv")[:2] == [0, 6]


def test_a_skipped_row_takes_its_label_and_its_id_along(model, rows, run):
    rows.assign(key=rows.y + 1000).to_csv("data/rows.csv", index=False)
    Path("data/pictures/6.png").unlink()
    trained = model("skip_broken = true | id = key")
    with pytest.warns(TrainerWarning, match=r"rows\.csv:3"):
        labels = trained.data.for_training()[0][:].labels["out"]
        trained.fit(out="run", quiet=True)
    run("predict", "run", "data/rows.csv", "--output", "out.csv")
    assert labels.ravel().tolist() == rows.y.drop(1).tolist()
    assert pd.read_csv("out.csv").key.tolist() == (rows.y.drop(1) + 1000).tolist()


def test_two_columns_of_paths_must_be_told_apart(model, rows):
    rows.assign(other=rows.file.to_numpy()[::-1]).to_csv("data/rows.csv", index=False)
    with pytest.raises(DataError, match=r"key column .* file, other"):
        model().fit()
    assert levels_of(model(photo="column = OTHER"), "data/rows.csv")[0] == 234


@pytest.mark.parametrize(
    ("keys", "photo", "message"),
    [
        ("features = kind", "", '"kind" needs a section of type = columns'),
        ("ignore = file", "column = file", "which is ignored"),
        ("window = 2", "", "takes single rows"),
        ("scale = 0.5", "raw = true", "unscaled"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(model, keys, photo, message):
    with pytest.raises(trainer.ConfigError, match=message):
        model(keys, photo).fit()


@pytest.mark.parametrize("folder", ["new", "new/pictures"])
def test_another_table_means_its_own_files_and_not_their_namesakes(model, rows, folder):
    rows.assign(file=rows.file.str.removeprefix("pictures/")).to_csv("data/rows.csv", index=False)
    trained = model("files_in = data/pictures")
    Path(folder).mkdir(parents=True)
    Path("new/rows.csv").write_text("file,kind\n6.png,a\n")
    assert levels_of(trained, "new/rows.csv") == [6]
    Image.new("L", (3, 3), 99).save(f"{folder}/6.png")
    assert levels_of(trained, "new/rows.csv") == [99]

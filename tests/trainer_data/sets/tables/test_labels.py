"""Tables and other files for models with several labels or none, and with sample weights."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import trainer
from trainer import ConfigError, DataError, TrainerWarning

pytestmark = pytest.mark.filterwarnings("error::trainer.TrainerWarning")

TABLE = "a,size,kind,b,price\n1,big,cat,2,10\n3,small,dog,4,20\n5,big,eel,6,40\n"
THREE_TASKS = """
    [optimizer] | type = sgd | learning_rate = 0.001
    [train_set] | type = csv | path = t.csv | label = {label}
    [x] | type = input | input_shape = 2
    [d0] | type = fully_connected | unit = 1 | input_layers = x
    [cost] | type = mse
    [d1] | type = fully_connected | unit = 3 | input_layers = x
    [kind] | type = cross_softmax
    [d2] | type = fully_connected | unit = 1 | input_layers = x
    [small] | type = cross_sigmoid
"""
AUTOENCODER = """
    [optimizer] | type = sgd | learning_rate = 0.000001
    [train_set] | {keys}
    [x] | type = input | input_shape = {shape}
    [same] | type = fully_connected | unit = 2
    [rebuilt] | type = mse | input_layers = same, x
"""


def whole(feed):
    return [[x.numpy() for x in side] for side in next(feed.batches(len(feed)))]


@pytest.mark.parametrize("label", ["price, kind, size", "kind, price, size", "price, size, Kind"])
def test_a_column_goes_to_its_namesake_and_the_rest_in_order(label, load):
    Path("t.csv").write_text(TABLE)
    (x,), labels = whole(load(THREE_TASKS.format(label=label)).data.for_training()[0])
    assert x.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert [y.ravel().tolist() for y in labels] == [[10, 20, 40], [0, 1, 2], [0, 1, 0]]


def test_every_output_keeps_its_class_names(load, run):
    Path("t.csv").write_text(TABLE)
    load(THREE_TASKS.format(label="price, kind, size")).fit(out="run", quiet=True)
    Path("t.csv").unlink()
    Path("one.csv").write_text("a,size,kind,b,price\n5,small,eel,6,40\n")
    model, y = trainer.load("run"), {"cost": [40.0], "kind": [2], "small": [1]}
    assert model.evaluate("one.csv") == model.evaluate(np.array([[5, 6]]), y)
    run("predict", "run", "one.csv", "--output", "out.csv")
    assert list(pd.read_csv("out.csv")) == [
        "cost/prediction",
        *("kind/prediction", "kind/probability_cat", "kind/probability_dog"),
        "kind/probability_eel",
        *("small/prediction", "small/probability_big", "small/probability_small"),
    ]


def test_each_output_needs_a_column(load):
    Path("t.csv").write_text(TABLE)
    with pytest.raises(ConfigError, match=r"one column for each of the outputs cost.* names 2"):
        load(THREE_TASKS.format(label="price, kind")).fit()


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("a,b\n1,2\n3,4\n", ""),
        ("a,y,b\n1,,2\n3,7,4\n", "| label = y"),
        ("a,w,b\n1,1,2\n3,2,4\n", "| weight = w"),
        ("a,b\n1,2\n0,\n3,4\n", "| missing = drop"),
    ],
)
def test_an_autoencoder_reads_a_table_without_labels(text, keys, load):
    warnings.filterwarnings("ignore", ".*1 of 3 samples are left out")
    Path("t.csv").write_text(text)
    model = load(AUTOENCODER.format(keys=f"type = csv | path = t.csv {keys}", shape=2))
    (x,), labels = whole(model.data.for_training()[0])
    assert (x.tolist(), labels) == ([[1, 2], [3, 4]], [])
    assert_array_equal(model.predict(pd.DataFrame({"b": [2, 4], "a": [1, 3]})), model.predict(x))


def test_without_labels_every_window_counts(load):
    Path("t.csv").write_text("a,b\n1,2\n3,4\n5,6\n")
    keys = "type = csv | path = t.csv | window = 2"
    assert len(load(AUTOENCODER.format(keys=keys, shape="1:2:2")).data.for_training()[0]) == 2
    with pytest.raises(ConfigError, match="horizon needs a label"):
        load(AUTOENCODER.format(keys=f"{keys} | horizon = 2", shape="1:2:2")).fit()


@pytest.mark.parametrize(
    "keys",
    ["npz | path = d.npz", "npy | path = d.npy", "idx | images = d.idx", "dir | path = images"],
)
def test_an_autoencoder_reads_other_files_without_labels(keys, load, run):
    x = np.arange(8, dtype=np.uint8).reshape(2, 2, 2)
    np.savez("d.npz", x=x)
    np.save("d.npy", x)
    Path("d.idx").write_bytes(
        bytes([0, 0, 8, 3]) + np.array(x.shape, ">u4").tobytes() + x.tobytes()
    )
    Path("images").mkdir()
    for number, image in enumerate(x):
        Image.fromarray(image).save(f"images/{number}.png")
    model = load(AUTOENCODER.format(keys=f"type = {keys}", shape="1:2:2"))
    model.fit(out="run", quiet=True)
    run("predict", "run", keys.split()[-1], "--output", "out.npy")
    assert_array_equal(np.load("out.npy"), model.predict(x))


X, Y, WEIGHTS = np.array([[1.0], [2], [4]]), np.array([1.0, 0, 3]), np.array([1, 0, 3.0])


@pytest.mark.parametrize(
    "keys",
    [
        {"type": "csv", "path": "t.csv", "label": "y", "weight": "w"},
        {"type": "npz", "path": "d.npz", "weights": "weights"},
        {"type": "npy", "path": "x.npy", "labels": "y.npy", "weights": "w.npy"},
    ],
)
def test_sample_weights_come_from_files_as_from_arrays(keys, linear):
    pd.DataFrame({"w": WEIGHTS, "x": X[:, 0], "y": Y}).to_csv("t.csv", index=False)
    np.savez("d.npz", x=X, y=Y, weights=WEIGHTS)
    for name, array in {"x": X, "y": Y, "w": WEIGHTS}.items():
        np.save(name, array)
    model = linear(1, 1, "mse", **keys)
    expected = np.average((model.predict(X)[:, 0] - Y) ** 2, weights=WEIGHTS)
    assert_allclose(model.fit(quiet=True).train_loss[0], expected, rtol=1e-5)


def test_the_weight_column_is_checked_only_where_it_counts(linear):
    Path("t.csv").write_text("x,w,y\n1,1,1\n2,0,0\n4,3,3\n")
    model = linear(1, 1, "mse", type="csv", path="t.csv", label="y", weight="w")
    frame = pd.read_csv("t.csv")
    assert model.evaluate(frame[["w", "x"]], Y) == model.evaluate(X, Y, sample_weight=WEIGHTS)
    for same in (frame[["x"]], frame.assign(w=["?", "heavy", "-1"])):
        assert_array_equal(model.predict(same), model.predict(X))
    with pytest.raises(DataError, match='row 2: "-1" in the column "w" is no weight'):
        model.evaluate(frame.assign(w=[1, -1, 1]))
    with pytest.warns(TrainerWarning, match='no column "w"'):
        assert model.evaluate(frame[["x", "y"]]) == model.evaluate(X, Y)


def test_an_archives_weights_count_only_if_the_key_names_them(linear):
    np.savez("d.npz", x=X, y=Y, weights=WEIGHTS)
    model = linear(1, 1, "mse", type="npz", path="d.npz")
    assert model.evaluate("d.npz") == model.evaluate(X, Y)
    with pytest.warns(TrainerWarning, match='no array "other"'):
        linear(1, 1, "mse", type="npz", path="d.npz", weights="other").evaluate("d.npz")


IDS = "[train_set] | type = csv | path = {} | [x] | type = input | input_shape = 2 | dtype = int64"


@pytest.mark.parametrize("path", ["t.csv", "t.parquet"])
def test_an_int64_input_gets_its_integers_exactly(path, load):
    ids = {"a": [2**24 + 1, -(2**53) - 1], "b": [2**63 - 1, 0]}
    pd.DataFrame(ids).to_csv("t.csv", index=False)
    pd.DataFrame(ids).to_parquet("t.parquet")
    (x,), _ = whole(load(IDS.format(path)).data.for_training()[0])
    assert x.T.tolist() == list(ids.values())


@pytest.mark.parametrize(
    ("cell", "problem"),
    [("1.5", "is not a whole number"), (2**63, "cannot be read exactly"), ("", "a mean cannot")],
)
def test_an_int64_input_takes_nothing_else(cell, problem, load):
    Path("t.csv").write_text(f"a,b\n1,2\n{cell},3\n")
    with pytest.raises(DataError, match=f"t.csv:3: .*{problem}"):
        load(IDS.format("t.csv | missing = mean")).data.for_training()


@pytest.mark.parametrize(
    ("dtype", "cell", "value"),
    [("int32", 2**24 + 1, 2**24 + 1), ("float64", 0.1, 0.1), ("bool", 1, True)],
)
def test_other_types_lose_nothing(dtype, cell, value, load):
    Path("t.csv").write_text(f"a,b\n0,{cell}\n")
    (x,), _ = whole(load(IDS.format("t.csv").replace("int64", dtype)).data.for_training()[0])
    assert (x.dtype, x.tolist()) == (dtype, [[0, value]])

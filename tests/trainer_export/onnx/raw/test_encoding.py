import json
import runpy

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch

import trainer
from trainer.api import ColumnType
from trainer_export.onnx.raw import encoding

pytestmark = pytest.mark.filterwarnings("ignore::trainer.TrainerWarning")

LEVELS = onnxruntime.GraphOptimizationLevel
TYPED = """
    [model] | loss = cross | epochs = 1 | [optimizer] | type = sgd
    [train_set] | type = csv | path = t.csv | label = sold
    [table] | type = columns | unit = 8 | activation = relu
    [answer] | type = fully_connected | unit = 2 | activation = softmax
"""
ENSEMBLE = TYPED.replace("| activation", "| ensemble = 3 | activation")
CITY_ALONE = TYPED.replace("unit = 8", "unit = 8 | features = city")
ONE_HOT = """
    [model] | loss = mse | {model}
    [train_set] | type = csv | path = t.csv | label = price | features = size, city, rooms | {keys}
    [row] | type = input | {row}
    [flat] | type = flatten
    [price] | type = fully_connected | unit = 1
"""


@pytest.fixture(autouse=True)
def frame(tmp_path):
    generator, rows = np.random.default_rng(0), 60
    frame = pd.DataFrame(
        {
            "size": generator.normal(80, 20, rows).round(1),
            "city": generator.choice(["Oslo", "São Paulo", "rome", "Bern"], rows),
            "rooms": generator.integers(1, 6, rows),
            "listed": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(generator.integers(0, 10**8, rows), "s"),
            "price": generator.normal(300, 50, rows).round(),
            "sold": generator.choice(["no", "yes"], rows),
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    return frame


@pytest.fixture
def odd_rows(frame):
    cities = ["", "Oslo S", "OSLO  ", " Rome", "Sa\N{COMBINING TILDE}o   Paulo ", " ", "NaN"]
    dates = [None, "1969-12-31 23:59:59", "1700-02-28 01:00:00", "2400-02-29 12:00:00"]
    rows = frame.head(7).assign(city=cities)
    rows["listed"] = np.array([*dates, *rows.listed[4:]], "datetime64[s]")
    rows.loc[[1, 4, 5], "size"] = np.nan, -1e6, 1e9
    return rows


def by_hand(cells):
    if cells.dtype.kind == "M":
        return cells.to_numpy("datetime64[s]").astype(np.int64)
    if cells.dtype.kind in "if":
        return cells.to_numpy(np.float32)
    return cells.fillna("").to_numpy(object)


def assert_agrees(model, path, frame, tolerance=1e-4):
    onnx.checker.check_model(path, full_check=True)
    expected = model.predict(frame)
    expected = list(expected.values()) if isinstance(expected, dict) else [expected]
    for level in (LEVELS.ORT_ENABLE_ALL, LEVELS.ORT_DISABLE_ALL):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = level
        session = onnxruntime.InferenceSession(path, options)
        for size in (len(frame), 1):
            feed = {given.name: by_hand(frame[given.name])[:size] for given in session.get_inputs()}
            for found, wanted in zip(session.run(None, feed), expected, strict=True):
                np.testing.assert_allclose(found, wanted[:size], 1e-4, tolerance, strict=True)


def metadata(path, key):
    return json.loads({entry.key: entry.value for entry in onnx.load(path).metadata_props}[key])


def test_typed_columns_with_an_ensemble(shuffled, odd_rows, tmp_path):
    model = shuffled(ENSEMBLE)
    model.export(path := tmp_path / "raw.onnx", raw=True)
    odd_rows.loc[[2, 3], "size"] = np.inf, -np.inf
    assert_agrees(model, path, odd_rows)
    inputs = onnxruntime.InferenceSession(path).get_inputs()
    assert {given.name: (given.type, given.shape) for given in inputs} == {
        "size": ("tensor(float)", ["batch"]),
        "city": ("tensor(string)", ["batch"]),
        "rooms": ("tensor(float)", ["batch"]),
        "listed": ("tensor(int64)", ["batch"]),
        "price": ("tensor(float)", ["batch"]),
    }
    columns = {column.pop("name"): column for column in metadata(path, "trainer.columns")}
    assert columns["listed"]["form"] == "dates"
    assert "local clock time" in columns["listed"]["unit"]
    assert columns["city"] == {"form": "text", "categories": ["Bern", "Oslo", "São Paulo", "rome"]}


def test_sections_that_share_a_column_and_outputs_with_a_label_each(shuffled, odd_rows, tmp_path):
    model = shuffled("""
        [train_set] | type = csv | path = t.csv | label = sold, price | standardize = true
        [home] | type = columns | unit = 3 | features = size, city
        [place] | type = columns | unit = 3 | features = rooms, city
        [both] | type = concat | axis = 3 | input_layers = home, place
        [value] | type = fully_connected | unit = 1
        [price] | type = mse
        [score] | type = fully_connected | unit = 2 | input_layers = both
        [sold] | type = cross_softmax
    """)
    model.export(path := tmp_path / "raw.onnx", raw=True)
    assert_agrees(model, path, odd_rows)
    assert metadata(path, "trainer.outputs") == [
        {"name": "price", "task": "values", "labels": ["price"], "classes": []},
        {"name": "sold", "task": "classes", "labels": ["sold"], "classes": ["no", "yes"]},
    ]


@pytest.mark.parametrize(
    ("settings", "keys", "row", "options"),
    [
        ("", "standardize = true", "input_shape = 6", {}),
        ("", "scale = 0.01", "input_shape = 1:2:3", {}),
        ("tensor_format = NHWC", "scale = 0.01", "input_shape = 3:1:2", {"layout": "nchw"}),
    ],
)
def test_one_hot_rows(shuffled, odd_rows, tmp_path, settings, keys, row, options):
    model = shuffled(ONE_HOT.format(model=settings, keys=f"missing = mean | {keys}", row=row))
    model.export(path := tmp_path / "raw.onnx", raw=True, **options)
    assert_agrees(model, path, odd_rows)


def test_missing_values_are_missing(shuffled, frame, tmp_path):
    keys = "label = sold | features = size, city | missing_values = -999.9, Refused"
    model = shuffled(TYPED.replace("label = sold", keys))
    model.export(path := tmp_path / "raw.onnx", raw=True)
    assert_agrees(model, path, pd.DataFrame({"size": [-999.9, 1], "city": ["Oslo", "refused"]}))


def test_dates_are_local_clock_times_and_heed_markers(shuffled, tmp_path):
    keys = "label = sold | features = listed | missing_values = 1900-01-01"
    model = shuffled(TYPED.replace("label = sold", keys))
    model.export(path := tmp_path / "raw.onnx", raw=True)
    clock = np.array(["2021-03-01T23:30", "1900-01-01", "NaT"], "datetime64[s]")
    (found,) = onnxruntime.InferenceSession(path).run(None, {"listed": clock.astype(np.int64)})
    expected = model.predict({"listed": ["2021-03-01T23:30-08:00", "", ""]})
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_whole_numbers_as_ids_and_as_categories(shuffled, frame, tmp_path):
    head = "[model] | loss = mse | [train_set] | type = csv | path = t.csv | label = price"
    ids = shuffled(f"""
        {head} | features = rooms
        [row] | type = input | input_shape = 1 | dtype = int64
        [out] | type = embedding | in_dim = 6 | out_dim = 1
    """)
    ids.export(path := tmp_path / "raw.onnx", raw=True)
    assert_agrees(ids, path, frame)

    codes = shuffled(f"""
        {head} | features = rooms | categorical = rooms
        [rooms] | type = columns | unit = 1
    """)
    codes.export(path, raw=True)
    assert_agrees(codes, path, pd.DataFrame({"rooms": ["3", "3.0", "1.00", "2,0", "9", ""]}))


def test_columns_may_have_any_name(shuffled, frame, cli, tmp_path):
    names = {"size": "answer", "city": "Größe (m²) / x", "rooms": "table", "price": "answer.weight"}
    frame = frame.rename(columns=names).drop(columns="listed")
    frame["table/number"] = frame["table"] ** 2
    frame.to_csv(tmp_path / "t.csv", index=False)
    model = shuffled(TYPED)
    model.export(path := tmp_path / "raw.onnx", raw=True)
    assert_agrees(model, path, frame)
    assert [output["name"] for output in metadata(path, "trainer.outputs")] == ["answer/output"]

    model.export("weights.safetensors")
    result = cli("verify", "model.ini", path, "--weights", "weights.safetensors", "--json")
    statuses = {layer["name"]: layer["status"] for layer in json.loads(result.out)["layers"]}
    assert result.status == 0
    assert statuses["table"] == statuses["table/number"] == statuses["answer"] == "ok"


def test_a_run_exports_without_its_data(write, frame, odd_rows, cli, tmp_path):
    config = write(ENSEMBLE)
    assert cli("train", config, "--out", "run").status == 0
    (tmp_path / "t.csv").unlink()
    for words in (["raw.onnx", "--raw"], ["net.py"], ["weights.safetensors"]):
        assert cli("export", "run", *words).status == 0
    assert cli("verify", "run", "raw.onnx").status == 0
    model = trainer.load("run")
    assert_agrees(model, "raw.onnx", odd_rows)
    inputs = model.data.given(odd_rows, labelled=False)[:].inputs
    with torch.no_grad():
        found = runpy.run_path("net.py")["Model"]()(*inputs.values())
    np.testing.assert_allclose(found, model.predict(odd_rows), atol=1e-5)


def test_int8_keeps_missing_cells_and_dates(shuffled, odd_rows, tmp_path):
    model = shuffled(TYPED.replace("unit = 8", "unit = 64"))
    model.weights["table.weight"].mul_(0.1)
    model.weights["answer.weight"].mul_(0.2)
    model.export(path := tmp_path / "raw.onnx", raw=True, int8=True)
    assert "DequantizeLinear" in {node.op_type for node in onnx.load(path).graph.node}
    assert_agrees(model, path, odd_rows, tolerance=0.05)


def test_verify_finds_a_category_that_was_changed(write, cli):
    config = write(CITY_ALONE)
    assert cli("export", config, "raw.onnx", "--raw").status == 0
    file = onnx.load("raw.onnx")
    (lookup,) = (node for node in file.graph.node if node.op_type == "LabelEncoder")
    next(key for key in lookup.attribute if key.name == "default_int64").i = 3
    onnx.save(file, "raw.onnx")
    result = cli("verify", config, "raw.onnx", "--json")
    assert result.status == 1
    assert "table/category" in str(json.loads(result.out)["first_divergence"])


def test_a_file_that_misreads_cells_is_not_written(shuffled, monkeypatch, tmp_path):
    monkeypatch.setattr(encoding, "with_variants", lambda ids: {**ids, "": 2})
    with pytest.raises(trainer.RunError, match="nothing was written"):
        shuffled(CITY_ALONE).export(tmp_path / "raw.onnx", raw=True)
    assert not (tmp_path / "raw.onnx").exists()


class Length(ColumnType):
    name = "length"
    reads = "text"

    def encode(self, values, learnt):
        return np.array([len(word) for word in values], np.float32)


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ("[x] | type = fully_connected | unit = 1 | input_shape = 2", "not trained on a table"),
        (ONE_HOT.format(model="", keys="window = 3", row="input_shape = 1:3:6"), "window of 3"),
        (f"{TYPED}    [columns.length] | of = city", '"city" is encoded by its type'),
    ],
)
def test_what_cannot_be_raw(load, tmp_path, config, reason):
    with pytest.raises(trainer.ConfigError, match=reason):
        load(config, plugins=[Length]).export(tmp_path / "raw.onnx", raw=True)

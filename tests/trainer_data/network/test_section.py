import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trainer
from trainer import api

TABLE = "[train_set] | type = csv | path = absent.csv | label = y"
ROW = "\n[row] | type = columns | unit = 8"


def test_check_needs_neither_the_data_nor_a_heavy_library(write):
    config = write(f"{TABLE}\n[columns.number] | bins = 4{ROW} | ensemble = 2 | activation = relu")
    code = (
        "import sys; from trainer.cli.main import main; status = main(['check', sys.argv[1]]);"
        "assert not {'torch', 'numpy', 'pyarrow'} & sys.modules.keys(); sys.exit(status)"
    )
    assert subprocess.run([sys.executable, "-c", code, config], check=False).returncode == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROW, "needs a table as [train_set]"),
        ("[train_set] | type = npz | path = a.npz" + ROW, "takes a table"),
        (f"{TABLE} | window = 3{ROW}", "takes single rows"),
        (f"{TABLE} | scale = 2{ROW}", "scales by itself"),
        (f"{TABLE}{ROW} | input_shape = 3", "takes no input_shape"),
        (f"{TABLE}{ROW}\n[b] | type = columns | unit = 2 | input_layers = row", "no input_layers"),
        (f"{TABLE} | dates = day\n[in] | type = input | input_shape = 3", "dates needs a section"),
        ("[columns.number]\n[in] | type = input | input_shape = 3", "needs a section of type"),
        (f"{TABLE}\n[columns.nubmer]{ROW}", 'Did you mean "number"'),
        ("[train_set] | type = csv\n[in] | type = input | input_shape = 3", 'needs the key "path"'),
        (f"{TABLE}\n[test_set] | type = csv{ROW}", 'needs the key "path"'),
        (f"{TABLE} | time = day{ROW}", "time needs a validation_split"),
    ],
)
def test_check_names_what_cannot_work(mistakes, text, message):
    assert message in mistakes(text)


def test_a_run_opens_without_its_table_and_has_the_true_shapes(shop, typed, run):
    model = typed(epochs=2)
    assert model.blueprint.awaits_data
    model.fit(out="run", quiet=True)
    Path("shop.csv").unlink()
    stored = trainer.load("run", strict=True)
    assert stored.blueprint.weight_shapes == model.blueprint.weight_shapes
    np.testing.assert_array_equal(stored.predict(shop), model.predict(shop))
    assert "row/category/embedding" in run("graph", "run")


def test_the_weights_of_a_run_bring_its_categories(shop, typed):
    model = typed(epochs=2)
    model.fit(out="run", quiet=True)
    shop.replace({"Lima": "Zug"}).assign(price=shop.price * 2).to_csv("shop.csv", index=False)
    np.testing.assert_array_equal(typed(weights="run").predict(shop), model.predict(shop))


def test_a_weight_file_fits_a_config_that_has_yet_to_read_its_table(shop, typed):
    model = typed(epochs=2)
    model.fit(quiet=True)
    model.export("weights.safetensors")
    again = typed(weights="weights.safetensors")
    np.testing.assert_array_equal(again.predict(shop), model.predict(shop))


def test_weights_that_were_set_before_the_table_was_read_stay(shop, typed):
    model = typed()
    model.layers.weights()["out.bias"].detach().fill_(7)
    assert model.weights["out.bias"] == 7
    assert not model.blueprint.awaits_data


@pytest.mark.parametrize("source", ["model.ini", "run"])
def test_a_run_resumes_exactly(shop, typed, run, source):
    keys = {"keys": "validation_split = 0.2", "row": "dropout = 0.1 | ensemble = 2"}
    whole = typed(**keys, epochs=3)
    whole.fit(quiet=True)
    typed(**keys, epochs=1).fit(out="run", quiet=True)
    run("train", source, "--out", "run", "--resume", "--set", "model.epochs=3")
    for name, weight in trainer.load("run").weights.items():
        np.testing.assert_array_equal(weight.cpu(), whole.weights[name].cpu())


def test_the_split_changes_no_config(shop, typed):
    shop.assign(town=[f"t{row // 2}" for row in range(400)]).to_csv("shop.csv", index=False)
    models = [typed(f"validation_split = {share}") for share in (0.1, 0.5)]
    assert all(np.isfinite(m.fit(quiet=True)["valid_loss"][-1]) for m in models)
    first, second = (m.weights["row/category/embedding.weight"].shape for m in models)
    assert first != second


def test_two_sections_make_a_recommender(load):
    random = np.random.default_rng(0)
    users, films = random.normal(size=(2, 30, 2))
    frame = pd.DataFrame(random.integers(0, 30, (3000, 2)), columns=["userId", "film id"])
    frame["rating"] = (users[frame["userId"]] * films[frame["film id"]]).sum(1)
    frame.assign(note="unused").to_csv("ratings.csv", index=False)
    model = load("""
        [model] | loss = mse | batch_size = 128 | epochs = 12
        [optimizer] | type = adam | learning_rate = 0.02
        [train_set] | type = csv | path = ratings.csv | label = rating | validation_split = 0.2
        categorical = userId, film id
        [user] | type = columns | features = userid | unit = 4
        [film] | type = columns | features = Film_ID | unit = 4
        [both] | type = multiply | input_layers = user, film
        [rating] | type = fully_connected | unit = 1
    """)
    assert model.fit(quiet=True)["valid_rmse"][-1] < 0.1 * frame.rating.std()
    assert [(c.name, c.input) for c in model.data.table_columns()] == [
        ("userId", "user"),
        ("film id", "film"),
    ]


def test_one_table_feeds_several_labels(shop, load, run):
    load("""
        [model] | batch_size = 32 | epochs = 8
        [optimizer] | type = adam | learning_rate = 0.01
        [train_set] | type = csv | path = shop.csv | label = sold, town | id = key
        standardize = true
        [row] | type = columns | unit = 16 | activation = relu
        [amount] | type = fully_connected | unit = 1
        [sold] | type = mse
        [scores] | type = fully_connected | unit = 3 | input_layers = row
        [town] | type = cross_softmax
    """).fit(out="run", quiet=True)
    run("predict", "run", "shop.csv", "--output", "out.csv")
    written = pd.read_csv("out.csv", dtype={"key": str})
    assert list(written.key) == list(shop.key)
    assert set(written["town/prediction"]) <= set(shop.town)
    assert ">Lima<" in Path("run/report.html").read_text(encoding="utf-8")
    assert np.corrcoef(written["sold/prediction"], shop.sold)[0, 1] > 0.8


class Length(api.ColumnType):
    """The length of a text, over that of the longest."""

    name = "length"
    reads = "text"

    def recognizes(self, name, cells):
        return all(cell.startswith("#") for cell in cells)

    def fit(self, values):
        return max(map(len, values))

    def encode(self, values, learnt):
        return np.array([[len(value) / learnt, value.count("a")] for value in values])


@pytest.mark.parametrize(("start", "more"), [("#", ""), ("x", "[columns.length] | of = town")])
def test_a_plugin_adds_a_column_type(shop, typed, start, more):
    shop["town"] = [start + "a" * (row % 4) for row in range(400)]
    shop.to_csv("shop.csv", index=False)
    model = typed(more=more, plugins=[Length])
    model.fit(out="run", quiet=True)
    inputs = model.data.read_file(Path("shop.csv"), labelled=False).inputs
    assert inputs["row/length"][:4].tolist() == [[0.25, 0], [0.5, 1], [0.75, 2], [1, 3]]
    assert {column.name: column.form for column in model.data.table_columns()}["town"] is None
    stored = trainer.load("run", plugins=[Length])
    np.testing.assert_array_equal(stored.predict(shop), model.predict(shop))
    assert len(json.loads(Path("run/manifest.json").read_text())["plugins"]) > 1
    with pytest.raises(trainer.ConfigError, match="this run needs the plugin"):
        trainer.load("run")

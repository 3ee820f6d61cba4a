"""`trainer init`, from the data to a config that trains."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn import datasets

import trainer

MOSTLY_UNKNOWN = "age,y\n" + "".join(f"{n},a\nunknown,b\nunknown,a\n" for n in range(30))


def write_table(name, header, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def column_of(path, name):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return [row[name] for row in csv.DictReader(file)]


def train_set_of(config):
    return trainer.load(config).blueprint.settings.data_sets["train_set"]


def save_stripes(folder, count):
    for name, axis in (("across", 0), ("down", 1)):
        Path(folder, name).mkdir(parents=True)
        for number in range(count):
            stripes = (np.indices((12, 16))[axis] + number) // 2 % 2 * 200
            Image.fromarray(stripes.astype(np.uint8)).save(Path(folder, name, f"{number}.png"))


def test_wine_reaches_90_percent_on_rows_that_it_never_saw(run):
    wine = datasets.load_wine()
    names = wine.target_names[wine.target]
    rows = [[*values, name] for values, name in zip(wine.data, names, strict=True)]
    write_table("new.csv", wine.feature_names, wine.data[::4])
    del rows[::4]
    write_table("wine.csv", [*wine.feature_names, "cultivar"], rows)
    run("init", "wine.csv", "--label", "cultivar", "--output", "wine.ini")
    run("train", "wine.ini", "--out", "run", "--strict")
    run("predict", "run", "new.csv", "--output", "p.csv")
    assert np.mean(column_of("p.csv", "prediction") == names[::4]) > 0.9


def test_a_folder_of_images_trains_and_predicts(run):
    save_stripes("stripes", 10)
    assert "20 samples of image data, 2 classes" in run("init", "stripes", "--output", "s.toml")
    run("train", "s.toml", "--out", "run", "--set", "model.epochs=8")
    run("predict", "run", "stripes", "--output", "p.csv")
    assert column_of("p.csv", "sample")[:2] == ["across/0.png", "across/1.png"]
    assert column_of("p.csv", "prediction") == ["across"] * 10 + ["down"] * 10


def test_train_and_test_folders_are_not_classes(run):
    save_stripes("data/train", 3)
    save_stripes("data/test", 2)
    run("init", "data", "--output", "s.ini")
    model = trainer.load("s.ini")
    assert (model.classes, model.evaluate()["samples"]) == (["across", "down"], 4)


@pytest.mark.filterwarnings("ignore:.*is not in the training rows")
def test_identifiers_are_no_features_and_codes_are_declared(run):
    header = ["n", "CustomerID", "name", "empty", "shop_id", "doors", "city", "age", "price"]
    rows = [
        [
            n,
            7 * n,
            f"N{n}x",
            "",
            n % 2,
            ["2", "4", "5more"][n % 3],
            max(n, 22) * "a",
            n % 7 or "",
            n / 3,
        ]
        for n in range(30)
    ]
    write_table("t.csv", header, rows)
    assert "regression" in run("init", "t.csv", "--label", "PRICE", "--output", "sub/t.toml")
    train_set = train_set_of("sub/t.toml")
    assert (train_set.id, train_set.ignore) == ("CustomerID", ("n", "name", "empty"))
    assert train_set.categorical == ("shop_id", "doors")
    assert len(trainer.load("sub/t.toml", overrides={"model.epochs": 1}).fit().train_loss) == 1


@pytest.mark.parametrize(
    ("labels", "options", "found"),
    [
        ([1, 2, 3] * 10, [], "3 classes"),
        ([1, 2, 3] * 10, ["--task", "regression"], "regression"),
        ([*range(30)] * 2, [], "regression"),
        ([*range(30)] * 2, ["--task", "classification"], "30 classes"),
        ([*range(30)], ["--set", "train_set.window=4"], "26 samples of 1:4:2"),
        ([1, 2, "3+"] * 10, ["--set", "train_set.window=4"], "26 samples of 1:4:4, 3 classes"),
    ],
)
def test_the_label_decides_the_task(run, labels, options, found):
    write_table("t.csv", ["x", "y"], [[0.5, label] for label in labels])
    assert found in run("init", "t.csv", "--label", "y", "--output", "t.ini", *options)
    assert trainer.load("t.ini", strict=True).evaluate()["samples"] > 0


@pytest.mark.parametrize("config", ["t.ini", "t.toml"])
@pytest.mark.parametrize(
    "name", ["a; b # c", 'x, "y"', "[z]", "${x}", "end\\", "a\n[model]\nepochs = 0", "Größe's"]
)
def test_column_names_stay_text(run, config, name):
    rows = [[f"t{n}", n / 2, "ab"[n % 2]] for n in range(10)]
    write_table("my #1; data.csv", [f"ignored {name}", "x", name], rows)
    run("init", "my #1; data.csv", "--label", name, "--output", config)
    model = trainer.load(config, strict=True)
    assert (model.classes, model.blueprint.settings.model.epochs) == (["a", "b"], 200)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y\n1,a\n", [], "--label: one of x, y"),
        ("x,y\n1,a\nn.a.,b\n3,a\n4,b\n", ["--label", "y"], '"n.a." in the column "x" is not a'),
        ("x,y\n1,0\n2,1\n3,l\n", ["--label", "y"], '"l" in the column "y" is not a number'),
        ("x,y\n" + "1.5,a\n2.5-,b\n" * 9, ["--label", "y"], 't.csv:3: "2.5-" in the column'),
        (MOSTLY_UNKNOWN, ["--label", "y"], '"unknown" in the column "age" is not a number'),
        ("x,y\n1,a\n2,a\n", ["--label", "y"], "is no label to learn"),
        ("x,y\n,a\n,b\n", ["--label", "y"], 'could be a feature: "x" is empty'),
        ("x,y\n1,a\n", ["--label", "y", "--set", "train_set.windw=2"], 'Did you mean "window"'),
    ],
)
def test_data_that_would_not_train_gets_no_config(run, text, options, message):
    Path("t.csv").write_text(text)
    assert message in run("init", "t.csv", "--output", "t.ini", *options, status=2)
    assert not Path("t.ini").exists()


def test_a_config_is_replaced_only_by_force(run):
    Path("t.csv").write_text("x,y\n1,a\n2,b\n3,a\n4,b\n")
    Path("t.ini").write_text("mine")
    command = ["init", "t.csv", "--label", "y", "--output", "t.ini"]
    assert "--force" in run(*command, status=2)
    assert Path("t.ini").read_text() == "mine"
    run(*command, "--force")
    assert train_set_of("t.ini").label == ("y",)

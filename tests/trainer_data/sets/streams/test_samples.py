import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trainer
from trainer import api
from trainer_data.sets.streams import parts, survey
from trainer_data.sets.streams.shuffling import shuffled

ROWS = 600
CONFIG = """
[model] | loss = cross | batch_size = 50 | epochs = 2
[optimizer] | type = adam | learning_rate = 0.01
[train_set] | type = csv | path = {} | label = kind | weight = number | validation_split = 0.1
[row] | type = columns | unit = 8 | activation = relu
[out] | type = fully_connected | unit = 3 | activation = softmax
"""
seen = []


class Note(api.Transform):
    name = "note"

    def transform(self, batch):
        seen.extend(batch.weights["out"].flatten().int().tolist())
        return batch


@pytest.fixture
def table(tmp_path, monkeypatch):
    """It is sorted by its label, and one class and one colour have a single row."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"size": np.sort(random.normal(size=ROWS)).round(4), "number": range(ROWS)})
    rows["colour"] = ["red", "blue"] * (ROWS // 2 - 1) + ["red", "teal"]
    rows["kind"] = ["small"] * 300 + ["large"] * 299 + ["huge"]
    rows.to_csv(tmp_path / "whole.csv", index=False)
    (tmp_path / "parts").mkdir()
    for number in range(3):
        part, name = rows[200 * number :][:200], tmp_path / "parts" / f"part{number + 9}"
        part.to_parquet(f"{name}.parquet", row_group_size=30, index=False)
        part = part.rename(columns=str.upper).iloc[:, ::-1] if number == 1 else part
        part.to_csv(f"{name}.csv", index=False, sep=";", decimal=",")
    monkeypatch.setattr(parts, "_CELLS", 200)
    return rows


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_parts_teach_what_the_whole_table_does(table, load, suffix):
    whole, streamed = (load(CONFIG.format(path)) for path in ("whole.csv", f"parts/*.{suffix}"))
    expected, found = (model.data.preprocessing() for model in (whole, streamed))
    assert (found.classes, found.validation_rows) == (expected.classes, expected.validation_rows)
    assert found.fitted["columns"] == expected.fitted["columns"]
    assert streamed.evaluate()["loss"] == pytest.approx(whole.evaluate()["loss"])


def test_each_pass_has_every_training_row_once(table, load, monkeypatch):
    monkeypatch.setattr(survey, "MOST_ROWS", 40)
    overrides = {"train_set.shuffle_buffer": 100, "train_set.features": "size, colour"}
    text = CONFIG.format("parts/*.parquet") + "[augment.note]"
    model = load(text, plugins=[Note], overrides=overrides)
    seen.clear()
    model.fit(quiet=True)
    held = model.data.for_evaluation()[:].weights["out"].flatten().int().tolist()
    first, second = seen[: len(seen) // 2], seen[len(seen) // 2 :]
    assert list(model.classes) == ["huge", "large", "small"]
    assert sorted(first + held) == sorted(second + held) == list(range(ROWS))
    assert len(held) == 20
    assert first != second
    assert np.std(first[:50]) > 50


def test_a_run_resumes_within_a_pass(table, load, tmp_path):
    text, steps = CONFIG.format("parts/*.parquet"), {"model.steps_per_epoch": 7}
    unbroken = load(text, overrides=steps)
    unbroken.fit(quiet=True)
    load(text, overrides=steps | {"model.epochs": 1}).fit(out=tmp_path / "run", quiet=True)
    resumed = trainer.load(tmp_path / "run", overrides={"model.epochs": 2})
    resumed.fit(out=tmp_path / "run", resume=True, quiet=True)
    assert all(resumed.weights[name].equal(weight) for name, weight in unbroken.weights.items())


def test_a_test_set_in_parts_is_scored_whole(table, load, tmp_path):
    model = load(CONFIG.format("whole.csv") + "[test_set] | type = csv | path = parts/*.csv")
    assert model.evaluate() == pytest.approx(model.evaluate(tmp_path / "whole.csv"))


def test_what_is_wrong_with_the_parts_is_named(table, load, mistakes, tmp_path):
    with pytest.raises(trainer.DataError, match="no file matches"):
        load(CONFIG.format("parts/*.tsv")).fit()
    table.drop(columns="colour").to_parquet(tmp_path / "parts/part12.parquet")
    with pytest.raises(trainer.DataError, match=r'part12.parquet has no column "colour"'):
        load(CONFIG.format("parts/*.parquet")).fit()
    (tmp_path / "parts/part12.parquet").write_bytes(b"PAR1")
    with pytest.raises(trainer.DataError, match=r"part12.parquet is not a whole Parquet"):
        load(CONFIG.format("parts/*.parquet")).fit()
    assert "needs the whole table" in mistakes(CONFIG.format("parts/*.csv | group = colour"))
    assert "is a pattern" in mistakes(CONFIG.format("whole.csv | shuffle_buffer = 5"))


def test_odd_parts_are_pointed_out_and_do_not_end_the_run(table, load, tmp_path):
    folders = [tmp_path / "years" / f"year={year}" for year in (2023, 2024, 2025)]
    odd = table[:2].assign(kind=None), table[:0]
    for folder, part in zip(folders, (table, *odd), strict=True):
        folder.mkdir(parents=True)
        part.to_csv(folder / "part.csv", index=False)
    table[:5].assign(more=1, colour=np.nan).to_parquet(tmp_path / "parts/part12.parquet")
    with pytest.warns(trainer.TrainerWarning, match=r"part12.parquet has more, which the first"):
        load(CONFIG.format("parts/*.parquet")).fit(quiet=True)
    model = load(CONFIG.format("years/*/*.csv"))
    with pytest.warns(trainer.TrainerWarning, match="left out"):
        model.fit(quiet=True)
    assert [column.name for column in model.data.table_columns()] == ["size", "year", "colour"]


@given(st.lists(st.integers(1, 30), max_size=6), st.integers(1, 40))
def test_the_buffer_loses_no_row_and_keeps_each_together(sizes, buffer):
    numbers = np.split(np.arange(sum(sizes)), np.cumsum(sizes))[:-1]
    pieces = list(shuffled(([x, -x[:, None]] for x in numbers), buffer, np.random.RandomState(0)))
    assert sorted(n for x, _ in pieces for n in x) == list(range(sum(sizes)))
    assert all((x == -y[:, 0]).all() for x, y in pieces)

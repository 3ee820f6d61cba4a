import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import trainer


@pytest.fixture
def trained(shop, typed):
    model = typed("validation_split = 0.2", epochs=15)
    model.fit(quiet=True)
    return model


def encoded(model, path="shop.csv"):
    return model.data.read_file(Path(path), labelled=False).inputs


def test_numbers_categories_and_weekdays_are_learnt(shop, trained):
    complete = shop.dropna()
    assert np.abs(trained.predict(complete)[:, 0] - complete.sold).mean() < 0.2 * shop.sold.std()


def test_each_type_has_an_input(shop, typed):
    inputs = encoded(typed())
    np.testing.assert_array_equal(inputs["row/number"][:, 0], shop.price.astype("float32"))
    ids = shop.town.map({"Lima": 2, "Oslo": 3, "Pune": 4})
    np.testing.assert_array_equal(inputs["row/category"][:, 0], ids)
    seconds = shop.day.astype("datetime64[s]").astype("int64")
    np.testing.assert_array_equal(inputs["row/date"][:, 0], seconds)


FORMS = {
    "pandas": lambda frame: frame[frame.columns[::-1]],
    "arrow": pa.Table.from_pandas,
    "records": lambda frame: frame.to_dict("records"),
    "columns": lambda frame: {name: list(column) for name, column in frame.items()},
    "structured": lambda frame: frame.to_records(index=False),
    "index": lambda frame: frame.set_index("day"),
}


@pytest.mark.parametrize("form", FORMS)
def test_rows_in_any_form_are_as_the_file(shop, typed, form):
    keys = "features = price, town, day"
    from_file, from_rows, rows = typed(keys), typed(keys), FORMS[form](shop)
    from_file.fit(quiet=True)
    from_rows.fit(rows, quiet=True)
    np.testing.assert_array_equal(from_rows.predict(rows), from_file.predict("shop.csv"))
    assert from_rows.evaluate(rows) == from_file.evaluate("shop.csv")


def test_one_record_needs_only_the_features(shop, trained):
    record = {"Price": None, "town": "lima", "day": "2024-03-02"}
    row = pd.DataFrame({"price": [np.nan], "town": ["Lima"], "day": [pd.Timestamp("2024-03-02")]})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        np.testing.assert_array_equal(trained.predict([record]), trained.predict(row))


def test_labels_may_come_apart(shop, typed):
    whole, apart = typed(), typed()
    whole.fit(shop, quiet=True)
    apart.fit(shop.drop(columns="sold"), shop.sold, quiet=True)
    np.testing.assert_array_equal(apart.predict(shop), whole.predict(shop))


def test_class_names_may_come_apart(shop, load):
    config = """
        [model] | loss = cross | batch_size = 32
        [optimizer] | type = adam
        [train_set] | type = csv | validation_split = 0.2 | {}
        [row] | type = columns | unit = 3 | activation = softmax
    """
    whole, apart, x = load(config.format("label = town")), load(config.format("")), shop[["sold"]]
    whole.fit(x.assign(town=shop.town), quiet=True)
    apart.fit(x, shop.town, quiet=True)
    assert apart.classes == ["Lima", "Oslo", "Pune"]
    assert apart.evaluate(x, list(shop.town)) == whole.evaluate(shop)


def test_arrays_cannot_shape_it(shop, typed):
    with pytest.raises(trainer.DataError, match="shaped by a table's columns"):
        typed().fit(np.zeros((4, 3)), np.zeros(4))


def test_rare_unseen_and_missing_categories(shop, typed):
    shop.loc[:2, "town"] = ["Once", "NA", ""]
    shop.to_csv("shop.csv", index=False)
    model = typed(more="[columns.category] | min_count = 2")
    Path("new.csv").write_text(
        "key,price,day,town\n"
        + "".join(f"1,1,2024-01-01,{town}\n" for town in ("Once", "Never", "", "n/a", "OSLO"))
    )
    with pytest.warns(trainer.TrainerWarning, match=r'new.csv:2: "Once".*Such cells: 2'):
        assert encoded(model, "new.csv")["row/category"][:, 0].tolist() == [1, 1, 0, 0, 3]


@pytest.mark.parametrize(("other", "none"), [("Oslo", 0), ("", 3)])
def test_none_is_an_answer_only_beside_empty_cells(shop, typed, other, none):
    shop.assign(town=["None", "Lima", other, "Lima"] * 100).to_csv("shop.csv", index=False)
    assert encoded(typed())["row/category"][0, 0] == none


def test_only_the_training_rows_are_learnt(shop, typed):
    late = shop.day > shop.day.quantile(0.85)
    shop.loc[late, ["price", "town"]] = 1000, "Late"
    shop.to_csv("shop.csv", index=False)
    fitted = typed("validation_split = 0.2 | time = day").data.preprocessing().fitted
    assert "Late" not in str(fitted)
    assert "1000.0" not in str(fitted["columns"][0])


def test_the_order_of_dates_is_remembered(shop, typed):
    shop.to_csv("shop.csv", index=False, date_format="%m/%d/%Y")
    Path("one.csv").write_text("key,price,town,day\n1,2,Oslo,03/04/2024\n")
    assert encoded(typed(), "one.csv")["row/date"][0, 0] == pd.Timestamp("2024-03-04").timestamp()


def test_the_decimal_mark_is_remembered_for_files_of_the_same_kind(shop, typed):
    shop.to_csv("shop.csv", index=False, sep=";", decimal=",")
    Path("same.csv").write_text("price;town;day\n1.234;Oslo;2024-01-01\n")
    Path("other.csv").write_text("price,town,day\n1.234,Oslo,2024-01-01\n")
    model = typed()
    assert encoded(model, "same.csv")["row/number"][0, 0] == 1234
    assert encoded(model, "other.csv")["row/number"][0, 0] == pytest.approx(1.234)


def test_markers_hold_for_frames_too(shop, typed):
    model = typed("missing_values = -200")
    np.testing.assert_array_equal(model.predict(shop.fillna({"price": -200})), model.predict(shop))


def test_missing_is_heeded_where_it_is_set(shop, typed):
    with pytest.raises(trainer.DataError, match=r'shop.csv:2: the column "price" has no value'):
        typed("missing = error").fit()
    with pytest.warns(trainer.TrainerWarning, match="40 of 400 samples are left out"):
        assert len(typed("missing = drop").data.for_training()[0]) == 360
    filled = encoded(typed("missing = mean"))["row/number"][0, 0]
    assert filled == pytest.approx(shop.price.mean())


@pytest.mark.parametrize(
    ("keys", "row", "message"),
    [
        ("", "features = sold", "not among the table's features"),
        ("", "features = key", "not among the table's features"),
        ("ignore = town", "features = town", "not among the table's features"),
        ("features = town, price", "features = town", 'takes "price"'),
        ("", "features = twon", 'Did you mean "town"'),
        ("categorical = day | dates = day", "", "two types"),
        ("dates = day", "features = town", "is not a feature"),
    ],
)
def test_keys_that_disagree_are_named(shop, typed, keys, row, message):
    with pytest.raises(trainer.TrainerError, match=message):
        typed(keys, row).fit()


def test_predictions_carry_the_id_as_text(shop, typed, run):
    typed().fit(out="run", quiet=True)
    shop[:3].assign(key=["007", "=1+1", "a,b"]).to_csv("new.csv", index=False)
    run("predict", "run", "new.csv", "--output", "out.csv")
    written = pd.read_csv("out.csv", dtype=str)
    assert list(written.columns) == ["key", "prediction"]
    assert list(written.key) == ["007", "'=1+1", "a,b"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("keys", ["", "decimal = comma"])
def test_records_have_real_numbers_and_the_text_of_the_training_file(shop, typed, keys):
    shop.to_csv("shop.csv", index=False, sep=";", decimal=",")
    model = typed(keys)

    def prices(*cells):
        records = [{"price": cell, "town": "Oslo", "day": "2024-01-01"} for cell in cells]
        return model.data.given(records, labelled=False)[:].inputs["row/number"][:, 0].tolist()

    assert prices(1.5, "2,5", 1.125, np.float32(-0.25), 3) == [1.5, 2.5, 1.125, -0.25, 3]
    assert prices("2.500") == [2500]


@pytest.mark.parametrize(("column", "cell"), [("town", "NA"), ("day", "NaT"), ("day", "1/1/1900")])
def test_drop_heeds_every_spelling_of_a_gap(shop, typed, column, cell):
    rows = shop.dropna().astype(str)
    rows.iloc[:7, rows.columns.get_loc(column)] = cell
    rows.to_csv("shop.csv", index=False)
    with pytest.warns(trainer.TrainerWarning, match="7 of 360 samples are left out"):
        typed("missing = drop | missing_values = 1900-01-01").data.for_training()


@pytest.mark.parametrize("ids", [["-200", "12345678901234", "0.0000001"], ["-200", "gone", "NA"]])
def test_ids_come_out_as_they_were_given(shop, typed, run, ids):
    typed("missing_values = -200, gone").fit(out="run", quiet=True)
    shop[:3].assign(key=ids if "NA" in ids else list(map(float, ids))).to_parquet("new.parquet")
    run("predict", "run", "new.parquet", "--output", "out.csv")
    assert list(pd.read_csv("out.csv", dtype=str, na_filter=False).key) == ids

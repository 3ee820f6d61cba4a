import numpy as np
import pandas as pd
import pytest

import trainer

NET = """
[model] | loss = mse | batch_size = 4
[optimizer] | type = sgd
[x] | type = input | input_shape = 3
[out] | type = fully_connected | unit = 2
"""
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 5)), columns=list("abcyz"))
X, Y = TABLE[["a", "b", "c"]], TABLE[["y", "z"]]


@pytest.mark.parametrize("trained_on", [(X, Y), ({"x": X}, {"out": Y}), ((X, Y),)])
def test_a_run_finds_the_columns_that_it_was_fitted_on(load, tmp_path, trained_on):
    load(NET).fit(*trained_on, out=tmp_path / "run", quiet=True)
    model = trainer.load(tmp_path / "run")
    expected = model.predict(X.to_numpy())

    for given in (TABLE[["z", "c", "a", "b"]], {"x": X.iloc[:, ::-1]}, pd.DataFrame(X.to_numpy())):
        assert np.array_equal(model.predict(given), expected)
    assert model.evaluate(X.iloc[:, ::-1], Y.iloc[:, ::-1]) == model.evaluate(X, Y)
    with pytest.raises(trainer.DataError, match="lacks columns that were trained on: c"):
        model.predict(TABLE[["a", "b", "y"]])


def test_a_model_of_a_table_evaluates_a_frame_by_name(load, tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    model = load(NET + "[train_set] | type = csv | path = table.csv | label = y, z")
    model.fit(quiet=True)
    assert model.evaluate(X.iloc[:, ::-1], Y) == pytest.approx(model.evaluate(TABLE))

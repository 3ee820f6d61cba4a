from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from trainer import DataError
from trainer.executor.data import columns

X, Y = np.arange(12.0).reshape(4, 3), np.array([0, 1, 1, 0])


class Trap:
    def __reduce__(self):
        return Path("unpickled").touch, ()


@pytest.mark.parametrize("arrays", [{"x": X, "y": Y}, {"IN": X, "out": Y, "x": -X, "note": Y}])
def test_arrays_are_named_after_layers_or_x_and_y(linear, rows_of, arrays):
    np.savez_compressed("d.npz", **arrays)
    inputs, labels = rows_of(linear(3, 2, type="npz", path="d.npz").data.for_training()[0])
    assert_array_equal(inputs, X)
    assert_array_equal(labels.ravel(), Y)


def test_a_missing_array_is_named_beside_those_that_are_there(linear):
    np.savez("d.npz", X)
    model = linear(3, 2, type="npz", path="d.npz")
    assert_array_equal(model.predict("d.npz"), model.predict(X))
    with pytest.raises(DataError, match=r'no array "out" or "y". It holds: arr_0'):
        model.fit()


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_nothing_is_unpickled(linear, save):
    save("d", np.array([Trap()]))
    with pytest.raises(DataError, match="holds Python objects"):
        linear(3, 2, type="npz", path="d.npz").predict(next(Path().glob("d.np?")))
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_file_cut_anywhere_is_a_data_error(linear, save):
    save("d", X)
    path = next(Path().glob("d.np?"))
    model, content = linear(3, 2, type="npz", path="d.npz"), path.read_bytes()
    for length in range(0, len(content), 7):
        path.write_bytes(content[:length])
        with pytest.raises(DataError, match="is not a whole"):
            model.predict(path)


def test_a_large_file_stays_mapped_and_trains_alike(linear, monkeypatch):
    np.save("x.npy", X)
    np.save("y.npy", Y)
    keys = {"type": "npy", "path": "x.npy", "labels": "y.npy", "standardize": "true"}
    in_memory = linear(3, 2, model="epochs = 2", **keys).fit(quiet=True)
    monkeypatch.setattr(columns, "RESIDENT_BYTES", 0)
    model = linear(3, 2, model="epochs = 2", **keys)
    assert model.data.for_training()[0].inputs["in"].tensor is None
    assert model.fit(quiet=True).train_loss == in_memory.train_loss


def test_another_file_never_gets_the_training_labels(linear):
    np.save("x.npy", X)
    np.save("y.npy", Y)
    with pytest.raises(DataError, match="has no labels"):
        linear(3, 2, type="npy", path="x.npy", labels="y.npy").evaluate("x.npy")

"""Arrays are checked against the model, whichever way they arrive."""

import numpy as np
import pytest
import torch
from torch.utils.data import ChainDataset, DataLoader, Subset, TensorDataset

from trainer import DataError
from trainer.api import TrainerWarning

MODEL = """
[model] | loss = cross
[in] | type = input | input_shape = 1:1:3
[out] | type = fully_connected | unit = 4 | activation = softmax
"""
TWO_INPUTS = """
[a] | type = input | input_shape = 2
[b] | type = input | input_shape = 2
[both] | type = concat | input_layers = a, b | axis = 3
"""
X, Y = np.arange(15, dtype=np.float32).reshape(5, 3), np.array([0, 3, 1, 2, 3])
PAIRS = TensorDataset(torch.tensor(X), torch.tensor(Y))
RECORDS = np.array(list(zip(Y, X, strict=True)), [("y", "u1"), ("x", "f4", 3)])


def items(inputs):
    return Subset(list(zip(inputs, Y, strict=True)), range(5))


@pytest.mark.parametrize(
    "given",
    [
        (X.reshape(5, 1, 1, 3), Y[:, None]),
        (X.astype(np.uint8), Y.astype(np.uint8)),
        (X.astype(">f8"), Y.astype(float)),
        (X[::-1], Y[::-1]),
        (np.asfortranarray(X), Y),
        (RECORDS["x"], RECORDS["y"]),
        (torch.tensor(X).to_sparse(), Y),
        (items(X.tolist()),),
        (items({"in": x} for x in X),),
        (X.tolist(), np.eye(4)[Y]),
        (torch.tensor(X, requires_grad=True), torch.tensor(Y)),
        ({"IN": X}, {"out": Y}),
        ((X, Y),),
        (PAIRS,),
        (Subset(PAIRS, range(5)),),
    ],
)
def test_every_form_of_the_same_samples_scores_the_same(load, given):
    model = load(MODEL)
    assert model.evaluate(*given) == pytest.approx(model.evaluate(X, Y))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((X[:, :2], Y), r"expects an array of \[N, 1, 1, 3\], and found \[5, 2\]"),
        ((X, Y[:4]), "in has 5, out has 4"),
        ((X, Y + 1), "a class from 0 to 3, .* and found 4"),
        ((X, Y / 2), "and found 1.5"),
        ((X, np.eye(5)), r"\[N, 4\], or class numbers of \[N\], and found \[5, 5\]"),
        ((X * np.nan, Y), "holds NaN"),
        ((X.astype(str), Y), "must be numbers"),
        (([[1, 2, 3], [4]], Y), "expected an array"),
        ((X[:0], Y[:0]), "no samples"),
        ((X,), "expected labels for out, and found none"),
        (({"inn": X}, Y), 'no input "inn"'),
        ((np.ma.masked_equal(X, 4), Y), "has masked values"),
        ((PAIRS, Y), "holds its own labels"),
        ((None, Y), "y goes with arrays"),
        ((ChainDataset([]),), "stream has no samples"),
        ((iter(PAIRS),), "read only once"),
        ((items([*X[:4], X[4, :2]]),), r"differ in shape: \[2\] and \[3\]"),
        ((DataLoader(PAIRS),), "pass the DataLoader's dataset"),
    ],
)
def test_a_misfit_says_what_was_expected_and_found(load, given, message):
    with pytest.raises(DataError, match=message):
        load(MODEL).evaluate(*given)


def test_one_sample_may_have_a_negative_stride(load):
    model = load(MODEL)
    assert (model.predict(X[::-1][:1]) == model.predict(X[4:])).all()


def test_a_softmax_over_one_unit_is_pointed_out(load):
    with pytest.warns(TrainerWarning, match="cannot learn"):
        load(MODEL, overrides={"out.unit": 1}).evaluate(X, Y > 0)


def test_inputs_are_bound_by_name(load):
    model = load(TWO_INPUTS)
    assert model.predict({"b": [[3, 4]], "a": [[1, 2]]}).tolist() == [[1, 2, 3, 4]]
    with pytest.raises(DataError, match='the input "b" is missing'):
        model.predict({"a": [[1, 2]]})

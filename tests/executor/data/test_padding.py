import numpy as np
import pytest

import trainer

TAGGER = """
[model] | loss = cross | batch_size = 2
[optimizer] | type = sgd
[x] | type = input | input_shape = 1:4:1 | pad_value = 0
[memory] | type = lstm | unit = 3 | return_sequences = true
[tag] | type = fully_connected | unit = 2 | activation = softmax
"""
X = [[1, 3], [3, 2, 1], [2]]


def test_ragged_lists_are_the_same_as_padded_arrays(load):
    model, labels = load(TAGGER), [[0, 1], [1, 1, 0], [1]]
    arrays = ([sample + [0] * (4 - len(sample)) for sample in side] for side in (X, labels))
    assert model.evaluate(X, labels) == model.evaluate(*arrays)


@pytest.mark.parametrize(
    ("x", "labels", "message"),
    [
        (X, [[0, 1], [1, 1], [1]], 'sample 1 has 3 steps in "x", and 2 in the label'),
        (X, [[0, 1, 1], [1, 1, 0], [1]], 'sample 0 has 2 steps in "x", and 3 in the label'),
        ([[1], [1] * 5], [[0], [0] * 4], "has room for 4 steps, and found 5"),
    ],
)
def test_lengths_that_do_not_fit_are_named(load, x, labels, message):
    with pytest.raises(trainer.DataError, match=message):
        load(TAGGER).evaluate(x, labels)


def test_standardizing_leaves_out_the_padding_and_makes_none(load):
    text = TAGGER.replace(" | return_sequences = true", "")
    model = load(text + "[train_set] | type = npz | path = unused.npz | standardize = true")
    model.fit(X, [0, 1, 0], quiet=True)
    assert np.ravel(model.data.preprocessing().inputs["x"].mean) == pytest.approx([2])
    short, ending_in_the_mean = model.predict([[1, 3], [1, 3, 2]])
    assert not np.allclose(short, ending_in_the_mean)

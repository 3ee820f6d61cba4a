import itertools

import numpy as np
import pytest
import torch
from torch.utils.data import IterableDataset

import trainer
from trainer import api

NET = """
[model] | loss = mse | batch_size = 4 | epochs = 2
[optimizer] | type = sgd | learning_rate = 0.001
[x] | type = input | input_shape = 1
[seen] | type = seen
[out] | type = fully_connected | unit = 1
"""
batches = []


class Seen(api.Layer):
    name = "seen"

    def output_specs(self, inputs):
        return inputs

    def forward(self, x):
        batches.append(x.flatten().tolist())
        return x


class Counting(IterableDataset):
    def __init__(self, stop):
        self.stop = stop

    def __iter__(self):
        return ((float(n), 2.0 * n) for n in itertools.islice(itertools.count(), self.stop))


@pytest.fixture
def net(load):
    batches.clear()
    return lambda text="", *more, **keys: load(
        NET + text, plugins=[Seen, *more], overrides={f"model.{k}": v for k, v in keys.items()}
    )


@pytest.mark.parametrize(
    ("stop", "keys", "firsts"),
    [
        (10, {}, [0, 4, 8, 0, 4, 8]),
        (10, {"drop_last": True}, [0, 4, 0, 4]),
        (10, {"steps_per_epoch": 2}, [0, 4, 8, 0]),
        (None, {"steps_per_epoch": 3}, [0, 4, 8, 12, 16, 20]),
    ],
)
def test_a_stream_is_read_in_order(net, stop, keys, firsts):
    net(**keys).fit(Counting(stop), quiet=True)
    assert batches == [list(range(first, min(first + 4, stop or 99))) for first in firsts]


def test_all_of_a_long_stream_is_evaluated_and_predicted(net):
    model, x = net(batch_size=500), np.arange(4500.0)
    assert model.evaluate(Counting(4500)) == pytest.approx(model.evaluate(x, 2 * x), 1e-5)
    np.testing.assert_allclose(model.predict(Counting(4500)), model.predict(x))


class Pieces(api.DataSet):
    name = "pieces"

    def read(self, request):
        def pieces(number):
            for size in (3, 1, 7):
                x = 100 + torch.randn(size, 1).numpy()
                yield api.Samples(x, 2 * x)

        return api.Stream(pieces)


def test_a_data_set_may_be_a_stream_and_is_standardized_by_its_start(net):
    net("[train_set] | type = pieces | standardize = true", Pieces).fit(quiet=True)
    assert list(map(len, batches)) == [4, 4, 3] * 2
    first_pass = np.concatenate(batches[:3])
    assert (first_pass.mean(), first_pass.std()) == pytest.approx((0, 1), abs=1e-4)
    assert batches[:3] != batches[3:]


def test_a_stream_cannot_be_split(net):
    with pytest.raises(trainer.DataError, match="no validation_split"):
        net("[train_set] | type = pieces | validation_split = 0.2", Pieces).fit()

import numpy as np
import pytest
import torch

import trainer
from trainer import api

NET = """
[model] | loss = mse | batch_size = 6 | epochs = 3
[optimizer] | type = sgd | learning_rate = 0.1
[norm] | type = batch_normalization | input_shape = 2
[out] | type = fully_connected | unit = 1
"""
X = np.random.default_rng(0).normal(size=(6, 2))


class Repeat(api.Transform):
    name = "repeat"

    times: int

    def transform(self, batch):
        return batch[torch.arange(len(batch)).repeat_interleave(self.times)]


def test_a_batch_that_a_transform_enlarges_stays_whole(load):
    models = [load(NET + more, plugins=[Repeat]) for more in ("", "[augment.repeat] | times = 2")]
    plain, doubled = (model.fit(X, X.sum(1), quiet=True).train_loss for model in models)
    assert doubled == pytest.approx(plain, 1e-5)


def test_an_emptied_batch_is_named(load):
    with pytest.raises(trainer.DataError, match="left no sample"):
        load(NET + "[augment.repeat] | times = 0", plugins=[Repeat]).fit(X, X.sum(1))

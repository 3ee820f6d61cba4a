import re

import numpy as np
import pytest
import torch

import trainer
from trainer.api import Layer

# Activations of megabytes, since budgets are that coarse. The tail keeps all that is hard to
# repeat out of the last segment, which is never run again.
NET = """
[model] | loss = cross | batch_size = 64
[optimizer] | type = adam | learning_rate = 0.01
[x] | type = input | input_shape = 1:4:8
[memory] | type = lstm | unit = 8 | return_sequences = true
[wide] | type = conv2d | filters = 512 | kernel_size = 1
[first] | type = fully_connected | unit = 8
[norm] | type = batch_normalization
[drop] | type = dropout | dropout_rate = 0.3
[again] | type = fully_connected | unit = 8 | shared_from = first
[norm_again] | type = batch_normalization | shared_from = norm
[count] | type = counter
[tail] | type = sin | repeat = 6
[narrow] | type = conv2d | filters = 1 | kernel_size = 1 | flatten = true
[out] | type = fully_connected | unit = 3 | activation = softmax
"""
X, Y = np.random.default_rng(0).normal(size=(128, 4, 8)), np.arange(128) % 3


@pytest.fixture
def fit(load):
    """Trains, and gives the weights and how often a sample passed the counter on average."""
    batches = []

    class Counter(Layer):
        name = "counter"

        def output_specs(self, inputs):
            return inputs

        def forward(self, x):
            batches.append(len(x))
            return x.sin()

    def train(**keys):
        overrides = {f"model.{key}": value for key, value in keys.items()}
        model = load(NET, plugins=[Counter], overrides=overrides)
        batches.clear()
        model.fit(X, Y, quiet=True)
        return model.weights, sum(batches) / len(X)

    return train


def smallest_budget(fit, **keys):
    with pytest.raises(trainer.ConfigError, match="does not fit") as refusal:
        fit(memory_budget="1MB", **keys)
    return re.search(r"smallest that will do is (\d+MB)", str(refusal.value))[1]


@pytest.mark.parametrize("keys", [{}, {"precision": "bf16"}, {"micro_batch": 24}], ids=str)
def test_a_tight_budget_runs_layers_twice_and_changes_no_bit(keys, fit):
    kept, passes = fit(**keys)
    recomputed, tight_passes = fit(memory_budget=smallest_budget(fit, **keys), **keys)

    assert (passes, tight_passes) == (1, 2)
    torch.testing.assert_close(recomputed, kept, rtol=0, atol=0)


def test_an_ample_budget_runs_nothing_twice(fit):
    _, passes = fit(memory_budget="1GB")

    assert passes == 1


def test_compiling_is_refused(fit):
    with pytest.raises(trainer.ConfigError, match="memory_budget that recomputes"):
        fit(memory_budget=smallest_budget(fit), compile=True)

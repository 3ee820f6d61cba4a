"""Slicing and recomputing: when they are chosen, and that they leave the results alone."""

import re

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import trainer
from trainer.api import Layer
from trainer.plan import costs, memory

# No ReLU: a rounding error that moves a value across its kink would change the gradient.
NET = """
[model] | loss = cross | batch_size = 30 | epochs = 2
[optimizer] | type = sgd | learning_rate = 0.1 | momentum = 0.5
[x] | type = input | input_shape = 2:12:12
[a] | type = conv2d | filters = 8 | kernel_size = 3 | activation = tanh
weight_regularizer = l2norm | weight_regularizer_constant = 0.01 | clip_grad_by_norm = 0.1
[b] | type = conv2d | filters = 8 | kernel_size = 3 | padding = same | repeat = 3
[middle] | type = {}
[c] | type = conv2d | filters = 8 | kernel_size = 3 | padding = same | repeat = 3
activation = tanh
[sum] | type = addition | input_layers = c, a | flatten = true
[out] | type = fully_connected | unit = 3 | activation = softmax
"""
IMAGES, LABELS = np.random.default_rng(0).normal(size=(50, 2, 12, 12)), np.arange(50) % 3


class Undeclared(Layer):
    name = "undeclared"

    def forward(self, x):
        return x


def plan(model):
    return memory.plan_step(model.blueprint.specialize("train"), 30)


def with_budget(load, middle, share):
    """A budget that leaves the activations that share of what they would like."""
    text = NET.format(middle)
    free = load(text, plugins=[Undeclared])
    activations = 30 * costs.activation_bytes(free.blueprint.specialize("train").graph)
    fixed = plan(free).memory - activations * (memory.MARGIN + memory.HEAP_HOLES)
    budget = int(fixed + share * activations)
    return free, load(text, plugins=[Undeclared], overrides={"model.memory_budget": budget})


def assert_same_training(first, second):
    losses = [model.fit(IMAGES, LABELS, quiet=True).train_loss for model in (first, second)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)
    torch.testing.assert_close(first.weights, second.weights)


def test_a_budget_slices_where_the_gradient_stays_the_same(load):
    free, tight = with_budget(load, "sin", 0.3)
    assert (plan(tight).slice_size < 10, len(plan(tight).segments)) == (True, 1)
    assert_same_training(free, tight)


@pytest.mark.parametrize(
    "middle", ["batch_normalization | momentum = 0.5", "undeclared", "dropout | dropout_rate = 0.5"]
)
def test_a_budget_recomputes_where_slices_would_change_the_result(middle, load):
    free, tight = with_budget(load, middle, 0.85)
    assert (plan(tight).slice_size, len(plan(tight).segments) > 1) == (30, True)
    assert_same_training(free, tight)


def test_dropout_is_sliced_only_as_a_last_resort(load):
    assert plan(with_budget(load, "dropout | dropout_rate = 0.5", 0.1)[1]).slice_size < 30


def test_micro_batch_forces_slices(load):
    text = NET.format("sin")
    assert_same_training(load(text), load(text, overrides={"model.micro_batch": 7}))
    with_norm = load(NET.format("batch_normalization"), overrides={"model.micro_batch": 7})
    assert plan(with_norm).slice_size == 7


def test_a_large_batch_runs_in_slices_that_fit_the_cache(load, monkeypatch):
    whole, sliced = load(NET.format("sin")), load(NET.format("sin"))
    whole.fit(IMAGES, LABELS, quiet=True)
    monkeypatch.setattr(memory, "CACHE_BYTES", 1)
    monkeypatch.setattr(memory, "SMALLEST_FAST_SLICE", 4)
    assert plan(sliced).slice_size < 30
    assert plan(load(NET.format("batch_normalization"))).slice_size == 30
    sliced.fit(IMAGES, LABELS, quiet=True)
    torch.testing.assert_close(whole.weights, sliced.weights)


@pytest.mark.parametrize("middle", ["sin", "batch_normalization"])
def test_an_impossible_budget_names_the_smallest_that_works(middle, load, tmp_path):
    model = load(NET.format(middle), overrides={"model.memory_budget": "1MB"})
    with pytest.raises(trainer.ConfigError, match="smallest") as caught:
        model.fit(IMAGES, LABELS, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    smallest = re.search(r"is (\d+MB)", str(caught.value))[1]
    model = load(NET.format(middle), overrides={"model.memory_budget": smallest})
    assert len(model.fit(IMAGES, LABELS, quiet=True).train_loss) == 2


def test_flops_are_those_that_torch_counts(load):
    model = load(NET.format("sin"))
    with FlopCounterMode(display=False) as counter:
        model.module(torch.zeros(1, 2, 12, 12))
    with_weights = [node for node in model.blueprint.graph if node.weight_shapes]
    assert sum(map(costs.flops, with_weights)) == counter.get_total_flops()

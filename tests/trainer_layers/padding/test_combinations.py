"""Padding together with other features, against each sample on its own."""

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, f1_score
from torch.nn import functional

import trainer
from trainer.api import Callback

LENGTHS = (3, 6, 2, 4, 5, 2)
RANDOM = np.random.default_rng(0)
SAMPLES = [RANDOM.normal(size=(length, 4)).astype("f4") for length in LENGTHS]
TAGS = [RANDOM.integers(3, size=length) for length in LENGTHS]
LSTM = "type = lstm | unit = 3 | return_sequences = true"
HEAD = "[out] | type = fully_connected | unit = 3 | activation = softmax"
TAGGERS = {
    "ensemble": f"[a] | {LSTM} | bidirectional = true | ensemble = 2 | {HEAD} | ensemble = 2",
    "block": f"[a] | type = block | source = part.ini | repeat = 2 | {HEAD}",
}
PART = """
[in] | type = input
[mixed] | type = multi_head_attention | input_layers = in, in, in | num_heads = 2 | residual = true
[dense] | type = fully_connected | unit = 4 | norm = batch
"""


def config(layers, model="loss = cross", steps=8, pad="pad_value = -1"):
    return f"""
    [model] | epochs = 2 | batch_size = 2 | {model}
    [optimizer] | type = sgd | learning_rate = 0.1 | momentum = 0.5
    [x] | type = input | input_shape = {steps}:4 | {pad}
    {layers}
    """


def real_predictions(model):
    rows = torch.from_numpy(model.predict(SAMPLES))
    return [row[:length] for row, length in zip(rows, LENGTHS, strict=True)]


@pytest.mark.parametrize("ensemble", [1, 2])
def test_ctc_is_the_mean_of_the_samples_losses(load, ensemble):
    layers = f"[a] | {LSTM} | ensemble = {ensemble} | [end] | type = ctc"
    model = load(config(layers, ""))
    for name, weight in model.weights.items():  # So that the prediction is each member's too.
        weight.copy_(model.weights[name.replace("member1", "member0")])
    labels = [np.array([1, 2][: length // 2]) for length in LENGTHS]
    each = [
        functional.ctc_loss(p.log(), torch.from_numpy(label), [len(p)], [len(label)])
        for p, label in zip(real_predictions(model), labels, strict=True)
    ]
    assert model.evaluate(SAMPLES, labels)["loss"] == pytest.approx(np.mean(each), rel=1e-5)


def test_dice_weighs_each_samples_loss_by_its_length(load):
    model, each = load(config(HEAD, "loss = dice")), []
    for p, tags in zip(real_predictions(model), TAGS, strict=True):
        true = torch.eye(3)[tags]
        each.append(1 - ((2 * (p * true).sum(0) + 1) / ((p + true).sum(0) + 1)).mean())
    expected = np.average(each, weights=LENGTHS)
    assert model.evaluate(SAMPLES, TAGS)["loss"] == pytest.approx(expected, rel=1e-5)


def test_metrics_count_real_steps_only(load):
    model = load(config(HEAD, "loss = cross | metrics = accuracy, macro_f1"))
    pair = np.concatenate(TAGS), torch.cat(real_predictions(model)).argmax(1)
    found = model.evaluate(SAMPLES, TAGS)
    assert found["accuracy"] == pytest.approx(accuracy_score(*pair))
    assert found["macro_f1"] == pytest.approx(f1_score(*pair, average="macro"))


@pytest.mark.parametrize("name", TAGGERS)
def test_padding_changes_neither_weights_nor_predictions(write, load, name):
    write(PART, "part.ini")
    model, longer = (load(config(TAGGERS[name], steps=steps)) for steps in (6, 11))
    for each in (model, longer):
        each.fit(SAMPLES, TAGS, quiet=True)
    torch.testing.assert_close(longer.weights, model.weights)
    for sample, found in zip(SAMPLES[:3], real_predictions(model), strict=False):
        alone = load(config(TAGGERS[name], steps=len(sample), pad=""))
        for key, weight in alone.weights.items():
            weight.copy_(model.weights[key])
        np.testing.assert_allclose(found, alone.predict(sample[None])[0], atol=1e-5)


def test_it_resumes_in_the_middle_of_an_epoch(write, tmp_path):
    steps = []

    class Interrupt(Callback):
        name = "interrupt"

        def on_step(self, run, step):
            steps.append(step.index)
            if len(steps) == 5:
                raise KeyboardInterrupt

    write(PART, "part.ini")
    text = config(TAGGERS["block"], "loss = cross | checkpoint_seconds = 0")
    path = write(f"{text}[callbacks.interrupt]")

    def fit(**options):
        model = trainer.load(path, plugins=[Interrupt])
        model.fit(SAMPLES, TAGS, quiet=True, **options)
        return model.weights

    with pytest.raises(KeyboardInterrupt):
        fit(out=tmp_path / "run")
    resumed = fit(out=tmp_path / "run", resume=True)
    assert steps[5] in (4, 5)  # The second epoch has the steps 3 to 5.
    torch.testing.assert_close(resumed, fit(), rtol=0, atol=0)

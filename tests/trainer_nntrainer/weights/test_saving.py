import struct
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import trainer
from trainer_nntrainer.weights.saving import SaveBest, SaveLast

MODEL = """
[model] | loss = mse | batch_size = 2 | epochs = 2 | save_path = out/last.bin
[optimizer] | type = adam | learning_rate = 0.05
[x] | type = input | input_shape = 3:2
[memory] | type = gru | unit = 2
[frozen] | type = fully_connected | unit = 2 | trainable = false
[norm] | type = batch_normalization
[out] | type = fully_connected | unit = 2 | lora_rank = 1
"""
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(6, 3, 2)), RANDOM.normal(size=(6, 2))


def test_training_goes_on_exactly_from_save_path(load, tmp_path):
    load(MODEL).fit(X, Y, quiet=True)
    saved = (tmp_path / "out/last.bin").read_bytes()
    weights, trainable = 36 + 6 + 8 + 10, 36 + 4 + 10
    assert len(saved) == 4 * weights + 4 + 8 * trainable + 8
    assert saved[4 * weights :].startswith(b"adam")
    assert struct.unpack("<II", saved[-8:]) == (2, 6)

    overrides = {"model.epochs": 4, "model.continue_train": True}
    resumed = load(MODEL, weights=tmp_path / "out/last.bin", overrides=overrides)
    rest = resumed.fit(X, Y, quiet=True).train_loss
    whole = load(MODEL, overrides={"model.epochs": 4}).fit(X, Y, quiet=True).train_loss
    assert rest == pytest.approx(whole[2:], rel=1e-6)


def test_continue_train_says_when_there_is_nothing_to_continue(load, tmp_path):
    overrides = {"model.continue_train": True}
    with pytest.warns(trainer.TrainerWarning, match="starts afresh"):
        load(MODEL, overrides=overrides).fit(X, Y, quiet=True)
    model = load(MODEL, weights=tmp_path / "out/last.bin", overrides=overrides)
    with pytest.warns(trainer.TrainerWarning, match="nothing is trained.*epoch 2 of 2"):
        assert not model.fit(X, Y, quiet=True).train_loss


def test_the_best_is_by_accuracy_and_then_by_loss(monkeypatch, tmp_path):
    saved, history = [], []
    monkeypatch.setattr(SaveLast, "on_epoch_end", lambda _, run: saved.append(len(run.history)))
    for accuracy, loss in [(0.5, 1), (0.4, 0.1), (0.5, 0.9), (0.5, 0.9), (0.6, 2)]:
        history.append({"valid_accuracy": accuracy, "valid_loss": loss})
        SaveBest(path=tmp_path / "best.bin").on_epoch_end(SimpleNamespace(history=history))
    assert saved == [1, 3, 5]


def test_save_best_path_needs_validation(load, tmp_path):
    best = tmp_path / "best.bin"
    model = load(MODEL, overrides={"model.save_best_path": best, "model.epochs": 1})
    with pytest.warns(trainer.TrainerWarning, match="never written"):
        model.fit(X, Y, quiet=True)
    assert not best.exists()
    model.fit(X, Y, validation=(X, Y), quiet=True)
    np.testing.assert_array_equal(load(MODEL, weights=best).predict(X), model.predict(X))


def test_an_impossible_save_path_is_refused_before_training(load, tmp_path):
    (tmp_path / "out").write_text("a file")
    with pytest.raises(trainer.ConfigError, match=r":5: \[model\] .*cannot be written"):
        load(MODEL).fit(X, Y, quiet=True)


def test_a_file_saved_in_training_has_merged_weights_and_says_what_it_lacks(load, tmp_path):
    config = """
    [Model] | loss = mse | save_path = last.bin
    [Optimizer] | type = sgd | momentum = 0.5 | learning_rate = 0.1
    [y] | type = fully_connected | input_shape = 3 | unit = 3"""
    model, x = load(config + " | spectral_norm = true"), torch.eye(3)

    with pytest.warns(trainer.TrainerWarning, match="cannot hold the state of sgd"):
        model.fit(x, x, quiet=True)

    again = load(config, weights=tmp_path / "last.bin")
    torch.testing.assert_close(again.predict(x), model.predict(x))

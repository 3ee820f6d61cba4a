import shutil
import sys

import pytest

import trainer
from trainer.api import TrainerWarning

SECTION = "[callbacks.tensorboard]\n"


def test_tensorboard_reads_each_epoch_once(fit, tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    losses = fit("", epochs=2)[1].train_loss
    losses += fit(SECTION, epochs=3, resume=True)[1].train_loss
    losses += fit(SECTION, epochs=5, resume=True)[1].train_loss

    log = reader.EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload()

    assert [event.step for event in log.Scalars("valid_mae")] == [1, 2, 3, 4, 5]
    assert [event.value for event in log.Scalars("train_loss")] == pytest.approx(losses)


def test_each_step_is_logged_once_though_the_run_was_killed(fit, tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    section, run = SECTION + "steps = true\n", tmp_path / "run"
    losses = fit(section, epochs=2)[1].train_loss
    shutil.copy(run / "checkpoint.safetensors", tmp_path)
    fit(section, epochs=4, resume=True)
    shutil.copy(tmp_path / "checkpoint.safetensors", run)
    losses += fit(section, epochs=5, resume=True)[1].train_loss

    log = reader.EventAccumulator(str(run / "tensorboard" / "steps")).Reload()

    assert [event.step for event in log.Scalars("step_loss")] == [0, 1, 2, 3, 4]
    assert [event.value for event in log.Scalars("step_loss")] == pytest.approx(losses)
    assert [event.value for event in log.Scalars("learning_rate")] == pytest.approx([0.05] * 5)


def test_it_asks_for_step_events_only_on_request(blueprint):
    model = blueprint(SECTION + "[x] | type = input | input_shape = 1")
    assert not model.settings.callbacks[0].follows_steps


def test_without_a_run_folder_it_warns(fit):
    pytest.importorskip("tensorboard")

    with pytest.warns(TrainerWarning, match="writes nothing"):
        fit(SECTION, out=None)


def test_the_missing_extra_is_named(fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)

    with pytest.raises(trainer.ConfigError, match=r'pip install ".\[tensorboard\]"'):
        fit(SECTION)

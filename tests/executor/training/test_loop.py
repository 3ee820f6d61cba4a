import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import trainer

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.mark.parametrize("call", range(1, 19))
def test_a_run_interrupted_in_any_batch_ends_with_the_same_bits(job, unbroken, monkeypatch, call):
    name, status = [("SIGINT", 130), ("SIGTERM", 143)][call % 2]
    monkeypatch.setenv("TRIPWIRE", f"{call} {name}")

    assert job.train() == status
    assert len(job.result()[1]) == (call - 1) // 6
    assert job.train("--resume") == 0
    assert job.result() == unbroken


@posix_only
def test_real_signals_lose_nothing_and_a_second_process_is_refused(job, unbroken, capsys):
    def start(tripwire):
        arguments = job.arguments("--resume", "--set", "model.checkpoint_seconds=0")
        command, env = [sys.executable, "-m", "trainer", *arguments], {"TRIPWIRE": tripwire}
        return subprocess.Popen(command, env=os.environ | env)

    with start("3 SIGSTOP") as first:
        assert os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1])
        status = job.train("--resume")
        first.terminate()
        first.send_signal(signal.SIGCONT)
    assert (first.returncode, status) == (143, 2)
    assert "another process is training here" in capsys.readouterr().err

    assert start("6 SIGKILL").wait() == -signal.SIGKILL
    assert job.load(job.out).predict(job.x).shape == (44, 3)
    assert job.train("--resume") == 0
    assert "in epoch 2, after update 7" in capsys.readouterr().err
    assert job.result() == unbroken


def test_signal_handlers_are_put_back(job, monkeypatch):
    before = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    monkeypatch.setenv("TRIPWIRE", "2 SIGINT")

    with pytest.raises(KeyboardInterrupt):
        job.load().fit()

    assert (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == before


@pytest.mark.parametrize("call", [8, 12], ids=["in training", "in validation"])
def test_nan_stops_the_run_and_keeps_the_last_good_weights(job, monkeypatch, capsys, call):
    after_one_epoch = job.load(overrides={"model.epochs": 1})
    after_one_epoch.fit(quiet=True)
    expected = after_one_epoch.predict(job.x)

    monkeypatch.setenv("TRIPWIRE", f"{call} NaN")
    assert job.train() == 1
    assert "NaN or infinite in epoch 2" in capsys.readouterr().err
    assert np.array_equal(job.load(job.out).predict(job.x), expected)
    assert "unfinished" in (job.out / "report.html").read_text(encoding="utf-8")

    monkeypatch.setenv("TRIPWIRE", f"{call} NaN")
    model = job.load()
    with pytest.raises(trainer.TrainerError, match="lower learning_rate"):
        model.fit()
    assert np.array_equal(model.predict(job.x), expected)


@pytest.mark.parametrize("slicing", [{}, {"model.micro_batch": 3}])
def test_the_training_loss_counts_each_sample_once(job, slicing):
    job.edit("type = batch_normalization", "type = identity")
    job.edit("dropout_rate = 0.3", "dropout_rate = 0")
    job.edit("validation_split = 0.25", "")
    model = job.load(overrides={"scheduler.learning_rate": 0, **slicing})

    history = model.fit(quiet=True)

    expected = -np.log(model.predict(job.x)[np.arange(44), job.y]).mean()
    assert history.train_loss == pytest.approx([expected] * 3)


@pytest.mark.parametrize("rate", [3, 30, 1000])
@pytest.mark.parametrize("seconds", [0, 60])
def test_the_weights_kept_after_a_divergence_give_a_finite_loss(load, tmp_path, rate, seconds):
    text = f"""
    [model] | loss = mse | batch_size = 8 | epochs = 100 | checkpoint_seconds = {seconds}
    [optimizer] | type = sgd | learning_rate = {rate}
    [y] | type = fully_connected | input_shape = 4 | unit = 1
    """
    x = np.random.default_rng(0).normal(size=(16, 4))
    for _ in ("at first", "after resuming"):
        model = load(text)
        with pytest.raises(trainer.RunError, match="last good weights are kept"):
            model.fit(x, x[:, 0], out=tmp_path / "run", resume=True, quiet=True)
        for kept in (model, trainer.load(tmp_path / "run")):
            assert np.isfinite(kept.evaluate(x, x[:, 0])["loss"])


def test_drop_last_says_how_many_samples_it_drops(job, capsys):
    assert job.train("--set", "model.drop_last=true", "--set", "model.batch_size=10") == 0
    assert "leaves out 3 of 33 samples" in capsys.readouterr().err

import shutil

import numpy as np
import pytest
import torch

import trainer
from trainer.api import Layer
from trainer.cli.main import main


def test_resuming_without_a_checkpoint_starts_and_says_so(job, unbroken, capsys):
    assert job.train("--resume") == 0

    assert "no checkpoint yet" in capsys.readouterr().err
    assert job.result() == unbroken


def test_more_epochs_go_on_from_a_moved_folder(job, unbroken):
    assert job.train("--set", "model.epochs=1") == 0
    job.out = shutil.move(job.out, job.folder / "moved")
    job.config.unlink()

    more = ["--resume", "--set", "model.epochs=3", "--plugin", str(job.plugin)]
    assert main(["train", str(job.out), *more]) == 0
    assert job.result() == unbroken


def test_resuming_a_finished_run_only_restores_its_files(job, unbroken, capsys):
    assert job.train() == 0
    (job.out / "weights.safetensors").unlink()
    (job.out / "metrics.jsonl").write_text('{"epoch": 1, "tra')
    leftover = job.out / ".checkpoint.safetensors.77.partial"
    leftover.touch()

    assert job.train("--resume") == 0

    assert "has finished epoch 3" in capsys.readouterr().err
    assert job.result() == unbroken
    assert not leftover.exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b'step\\", 15', b'step\\", 14'),
    ],
    ids=["empty", "cut short", "one bit of a tensor", "a counter"],
)
def test_a_damaged_checkpoint_is_refused(job, capsys, damage):
    assert job.train() == 0
    path = job.out / "checkpoint.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    before = job.files()

    assert job.train("--resume") == 2

    assert "checkpoint.safetensors is damaged" in capsys.readouterr().err
    assert job.files() == before


def test_a_removed_checkpoint_is_no_reason_to_start_afresh(job, capsys):
    assert job.train() == 0
    (job.out / "checkpoint.safetensors").unlink()

    assert job.train("--resume") == 2
    assert "has been removed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("hidden.activation=relu", "[hidden]"),
        ("hidden.unit=7", "[hidden]"),
        ("drop.dropout_rate=0.1", "[drop]"),
        ("model.batch_size=4", "[model] batch_size"),
        ("model.seed=1", "[model] seed"),
        ("optimizer.beta1=0.5", "[optimizer]"),
        ("scheduler.decay_rate=0.9", "[scheduler]"),
        ("train_set.validation_split=0.5", "the training data"),
    ],
)
def test_a_changed_config_is_refused(job, capsys, change, named):
    assert job.train("--set", "model.epochs=1") == 0
    before = job.files()

    assert job.train("--resume", "--set", change) == 2

    assert f"changed since it started: {named}" in capsys.readouterr().err
    assert job.files() == before


def test_one_changed_value_in_the_data_is_refused(job, capsys):
    x, y = np.tile(job.x, (9, 1)), np.tile(job.y, 9)
    np.savez(job.folder / "data.npz", x=x, y=y)
    assert job.train("--set", "model.epochs=1") == 0
    x[1, 2] += 0.001
    np.savez(job.folder / "data.npz", x=x, y=y)

    assert job.train("--resume") == 2
    assert "the training data" in capsys.readouterr().err


def test_a_buffer_is_saved_even_if_it_is_replaced_or_infinite(job):
    class Counting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))
            self.register_buffer("mask", torch.tensor(-torch.inf))

        def forward(self, x):
            self.calls = self.calls + self.training
            return x

    class Counter(Layer):
        name = "counter"

        def build(self, inputs):
            return Counting()

    job.edit("type = tripwire", "type = counter")
    trainer.load(job.config, plugins=[Counter]).fit(out=job.out, quiet=True)

    assert trainer.load(job.out, plugins=[Counter]).weights["wire.calls"] == 15


def test_a_full_disk_leaves_the_last_checkpoint_whole(job, unbroken, capsys):
    resource = pytest.importorskip("resource")
    assert job.train("--set", "model.epochs=1") == 0
    before = job.files()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    resource.setrlimit(
        resource.RLIMIT_FSIZE, (len(before["checkpoint.safetensors"]) + 1, limits[1])
    )
    try:
        status = job.train("--resume")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert status == 1
    assert "checkpoint.safetensors: cannot write" in capsys.readouterr().err
    assert job.files()["weights.safetensors"] == before["weights.safetensors"]
    assert {path.name for path in job.out.glob(".*")} <= {".lock"}
    assert job.train("--resume") == 0
    assert job.result() == unbroken


def test_a_changed_feature_of_a_time_series_is_refused(cli, write):
    rows = [f"{t % 7},{t % 5 / 2}\n" for t in range(300)]
    write("wind,level\n" + "".join(rows), "tide.csv")
    cli("init", "tide.csv", "--label", "level", "--set", "train_set.window=2", "--output", "a.ini")
    assert cli("train", "a.ini", "--out", "run", "--set", "model.epochs=1").status == 0

    rows[2] = "9,1.0\n"
    write("wind,level\n" + "".join(rows), "tide.csv")
    result = cli("train", "run", "--resume")

    assert (result.status, "the training data" in result.err) == (2, True)

"""Streams, weights, transforms, several terms, SAM, step events and late layers in one run."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from trainer.cli.main import main

HERE = Path(__file__).parent
PLUGINS = [HERE / "kitchen_sink.py", HERE / "tripwire.py", HERE.parents[1] / "examples" / "sam.py"]
CONFIG = """
[model] | epochs = 3 | batch_size = 5 | metrics = worst, accuracy | class_weight = balanced
[optimizer] | type = sam
[LearningRateScheduler] | type = plateau | learning_rate = 0.05 | patience = 0
[train_set] | type = drifting
[valid_set] | type = drifting
[augment.jitter]
[callbacks.trail]
[callbacks.keep_best]
[x] | type = input | input_shape = 4
[hidden] | type = fully_connected | unit = 4 | train_from_epoch = 2 | learning_rate_scale = 0.5
[wire] | type = tripwire
[y] | type = fully_connected | unit = 3
[class] | type = cross_softmax
[rebuilt] | type = mse | input_layers = hidden, x | loss_weight = 0.3
"""


def arguments(folder, out):
    (folder / "model.ini").write_text(CONFIG.replace(" | ", "\n"))
    plugins = [word for path in PLUGINS for word in ("--plugin", path)]
    return list(
        map(str, ["train", folder / "model.ini", "--out", folder / out, "--resume", *plugins])
    )


def history(run):
    lines = (run / "metrics.jsonl").read_text().splitlines()
    return [json.loads(line) | {"seconds": 0} for line in lines]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert main(arguments(folder, "run")) == 0
    return folder / "run"


def test_it_resumes_to_the_same_bits_from_every_step(unbroken, tmp_path, monkeypatch):
    stops = 0
    while not stops or len(history(tmp_path / "run")) < len(history(unbroken)):
        monkeypatch.setenv("TRIPWIRE", "2 SIGTERM")
        assert main(arguments(tmp_path, "run")) == 143
        stops += 1
    monkeypatch.delenv("TRIPWIRE")

    assert main(arguments(tmp_path, "run")) == 0
    assert stops > 12
    assert history(tmp_path / "run") == history(unbroken)
    weights = [(run / "weights.safetensors").read_bytes() for run in (tmp_path / "run", unbroken)]
    assert weights[0] == weights[1]


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback device's name")
def test_two_processes_train_it_as_one_does(unbroken, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = ["--master-addr", "127.0.0.1", "--master-port", str(server.getsockname()[1])]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *address]
    command = [*torchrun, "-m", "trainer", *arguments(tmp_path, "run")]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}

    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    assert done.returncode == 0, done.stderr
    for figures, expected in zip(history(tmp_path / "run"), history(unbroken), strict=True):
        assert figures == pytest.approx(expected, rel=1e-4)

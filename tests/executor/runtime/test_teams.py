"""Sharded runs, and runs on two hosts."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the network devices' names")

# Each process runs every command, which saves starting torch again.
SCRIPT = """
import json, os, sys
from trainer.cli.main import main

statuses = []
for tripwire, arguments in json.loads(sys.argv[1]):
    os.environ["TRIPWIRE"] = tripwire if os.environ["RANK"] == "1" else "0 nothing"
    statuses.append(main(arguments))
print(statuses)
"""
CALM = "0 nothing"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def start(commands, rank, variables, prefix=(), script=SCRIPT, **options):
    command = [*prefix, sys.executable, "-c", script, json.dumps(commands)]
    team = {"RANK": str(rank), "WORLD_SIZE": "2"}
    return subprocess.Popen(command, env=variables | team, **PIPES, **options)


def finish(team):
    try:
        return [process.communicate(timeout=120) for process in team]
    finally:
        for process in team:
            process.kill()


def assert_close(run, other):
    found, expected = (load_file(folder / "weights.safetensors") for folder in (run, other))
    assert found.keys() == expected.keys()
    for name in found:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-5, err_msg=name)


def test_shards_train_as_one_process_does_and_resume_either_way(job, loopback):
    """The last batch has one sample. Weights are shared, clipped, held and averaged."""
    dense = "type = fully_connected\nunit = 6"
    job.edit("type = dropout\ndropout_rate = 0.3", f"{dense}\n[twin]\n{dense}\nshared_from = drop")
    job.edit("[wire]", f"[late]\n{dense}\ntrain_from_epoch = 2\nlora = 1\n[wire]")
    one_row = "[one]\ntype = fully_connected\nunit = 1"
    job.edit(
        "[wire]", f"{one_row}\n[both]\ntype = concat\naxis = 3\ninput_layers = late, one\n[wire]"
    )
    job.edit("tanh", "tanh\nclip_grad_by_norm = 0.2\nweight_regularizer = l2norm")
    job.edit("[x]", "[callbacks.ema]\ndecay = 0.5\n[callbacks.keep_best]\n[x]")
    job.edit("loss = cross", "loss = cross\nsync_batch_norm = true")
    job.edit("type = adam", "type = adam\nepsilon = 0.001")
    alone, whole, parted, joined = (job.folder / name for name in ("1", "2", "1-2", "2-1"))
    assert job.train("--out", alone) == job.train("--out", parted, "--set=model.epochs=1") == 0

    def sharded(*more):
        return job.arguments("--set=model.shard=true", *more)

    commands = [
        (CALM, sharded("--out", whole)),
        ("8 SIGTERM", sharded()),
        (CALM, sharded("--resume")),
        (CALM, sharded("--out", parted, "--resume")),
        (CALM, sharded("--out", joined, "--set=model.epochs=2")),
        (CALM, sharded("--out", job.folder / "no", f"--set=model.save_path={job.folder}/x.bin")),
    ]
    (output, errors), _ = finish([start(commands, rank, loopback) for rank in (0, 1)])

    assert output.splitlines()[-1] == "[0, 143, 0, 0, 0, 2]", errors
    assert "warning" not in errors.lower()
    assert job.train("--out", joined, "--resume") == 0
    for run in (whole, parted, joined):
        assert_close(run, alone)
    resumed, job.out = job.result(), whole
    assert resumed == job.result()


GATHERS = """
import json, sys, torch
from trainer.cli.main import main

with torch.profiler.profile() as profile:
    status = main(json.loads(sys.argv[1]))
print(status, sorted({e.key for e in profile.key_averages() if e.key.startswith("c10d::")}))
"""


def test_shards_are_not_gathered_in_the_way_that_corrupts_gloos_heap(job, loopback):
    arguments = job.arguments("--set=model.shard=true", "--set=model.epochs=1")
    variables = loopback | {"TRIPWIRE": CALM}
    team = [start(arguments, rank, variables, script=GATHERS) for rank in (0, 1)]
    _, (output, errors) = finish(team)

    assert output.startswith("0 ["), errors
    assert "c10d::allgather_" in output
    assert "coalesced" not in output


@pytest.fixture
def hosts():
    """For each of two network namespaces with a cable between them, how to run a command in it."""
    fresh = ["unshare", "--user", "--map-root-user", "--net"]
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip")))
    if not tools or subprocess.run([*fresh, "true"], capture_output=True).returncode:
        pytest.skip("needs iproute2, and the right to make namespaces")
    holders, prefixes = [], []
    for making in (fresh, ["unshare", "--net"]):
        waiting = [*(prefixes[0] if prefixes else ()), *making, "sh", "-c", "echo; exec cat"]
        holders.append(subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        holders[-1].stdout.readline()
        entering = ["--user", "--net", "--preserve-credentials"]
        prefixes.append(["nsenter", f"--target={holders[-1].pid}", *entering])
    try:
        cable = f"ip link add wire type veth peer name wire netns {holders[1].pid}"
        if subprocess.run([*prefixes[0], *cable.split()], capture_output=True).returncode:
            pytest.skip("this kernel has no veth devices")
        for number, prefix in enumerate(prefixes, start=1):
            steps = f"addr add 10.77.0.{number}/24 dev wire\nlink set wire up\nlink set lo up\n"
            subprocess.run([*prefix, "ip", "-batch", "-"], input=steps, text=True, check=True)
        yield prefixes
    finally:
        for holder in holders:
            holder.communicate()


def test_two_hosts_lose_one_and_resume_from_the_first_ones_folder(job, hosts):
    job.edit("loss = cross", "loss = cross\ncheckpoint_seconds = 0")
    folders = [job.folder / "first", job.folder / "second"]
    for folder in folders:
        folder.mkdir()
        for file in (job.config, job.folder / "data.npz"):
            shutil.copy(file, folder)
    network = {"MASTER_ADDR": "10.77.0.1", "MASTER_PORT": "29500", "GLOO_SOCKET_IFNAME": "wire"}
    train = ["train", "--plugin", str(job.plugin)]

    def on_both(*commands):
        pairs = enumerate(zip(hosts, folders, strict=True))
        return finish([start(commands, r, os.environ | network, h, cwd=f) for r, (h, f) in pairs])

    (output, errors), _ = on_both(
        (CALM, [*train, "model.ini", "--out", "whole"]),
        ("8 SIGKILL", [*train, "model.ini", "--out", "run"]),
    )
    assert output.splitlines()[-1] == "[0, 1]", errors
    assert "lost contact" in errors

    (output, errors), _ = on_both((CALM, [*train, "run", "--resume"]))
    assert "Resuming run in epoch 2" in errors
    assert {path.name for path in folders[1].iterdir()} == {"model.ini", "data.npz"}
    job.out = folders[0] / "run"
    resumed, job.out = job.result(), folders[0] / "whole"
    assert resumed == job.result()


def test_processes_that_cannot_meet_are_told_what_to_set(cli, job, monkeypatch):
    def refuse(backend):
        raise RuntimeError("Connection refused\nframe #0")

    monkeypatch.setattr(torch.distributed, "init_process_group", refuse)
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    result = cli(*job.arguments())
    assert result.status == 1
    assert "Connection refused. On several machines, set GLOO_SOCKET_IFNAME" in result.err

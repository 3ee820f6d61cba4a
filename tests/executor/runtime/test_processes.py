import json
import subprocess
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the loopback device's name")

# Each process runs every command, and notes their statuses. That saves starting torch again.
SCRIPT = """
import json, os, sys
from trainer import ConfigError
from trainer.cli.main import main
from trainer.executor.runtime.processes import refuse_shared_gpu

rank, statuses = int(os.environ["RANK"]), []
for tripwires, arguments in json.loads(sys.argv[1]):
    os.environ["TRIPWIRE"] = tripwires[rank]
    statuses.append(main([word.replace("RANK", str(rank)) for word in arguments]))
    if len(statuses) == 1:
        refuse_shared_gpu(f"gpu {rank}")
        try:
            refuse_shared_gpu("gpu 0")
        except ConfigError as error:
            print(error, file=sys.stderr)
print(statuses)
"""
CALM = ["0 nothing"] * 2

# It keeps the GIL from the thread that frees the tensor, as a busy machine may.
HASTY_EXIT = """
import os, sys, time, torch, torch.distributed as dist
from trainer.executor.runtime.processes import Processes

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
Processes.join()
group = dist.group.WORLD
dist.barrier()
sys.setswitchinterval(60)
dist.all_reduce(torch.ones(1), async_op=True)
end = time.monotonic() + 1
while time.monotonic() < end:
    pass
"""


def run_pair(loopback, *arguments):
    """The exit statuses, outputs and errors of two processes."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", *arguments]
    team = [
        subprocess.Popen(command, env=loopback | {"RANK": rank, "WORLD_SIZE": "2"}, **options)
        for rank in "01"
    ]
    try:
        outputs, errors = zip(*(process.communicate(timeout=120) for process in team), strict=True)
    finally:
        for process in team:
            process.kill()
    return [process.returncode for process in team], outputs, errors


def test_processes_that_end_right_after_an_exchange_do_not_abort(loopback):
    statuses, _, errors = run_pair(loopback, HASTY_EXIT)
    assert statuses == [0, 0], errors


def test_two_processes_train_as_one_does(job, loopback):
    """The last batch has one sample, so the second process has none. The others are uneven."""
    job.edit("type = batch_normalization", "type = identity")
    job.edit("dropout_rate = 0.3", "dropout_rate = 0")
    job.edit("batch_size = 8", "batch_size = 15\nmicro_batch = 7")
    job.edit("validation_split = 0.25", "validation_split = 0.3")
    job.edit("unit = 6", "unit = 6\nweight_regularizer = l2norm\nweight_regularizer_constant = 0.1")
    address = ["--master-addr", "127.0.0.1", "--master-port", loopback["MASTER_PORT"]]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *address]

    command = [*torchrun, "-m", "trainer", *job.arguments()]
    done = subprocess.run(command, env=loopback, capture_output=True, text=True, timeout=120)

    assert done.returncode == 0, done.stderr
    assert done.stderr.count("epoch 3/3") == done.stdout.count("Saved the run") == 1
    assert done.stderr.count("validation  loss") == 1
    assert "Warning" not in done.stderr
    alone = job.load()
    history = alone.fit(quiet=True)
    for figures, expected in zip(job.result()[1], history.epochs, strict=True):
        assert figures == pytest.approx({**expected, "seconds": 0}, rel=1e-5)
    assert (
        job.load(job.out).evaluate()["baseline_accuracy"] == alone.evaluate()["baseline_accuracy"]
    )
    np.testing.assert_allclose(job.load(job.out).predict(job.x), alone.predict(job.x), atol=1e-5)


def test_two_processes_stop_resume_and_fail_together(job, loopback):
    whole, failing = job.folder / "whole", job.folder / "failing"
    for rank in (0, 1):
        np.savez(job.folder / f"{rank}.npz", x=job.x + rank, y=job.y)
    commands = [
        (CALM, job.arguments("--out", whole)),
        (["0 nothing", "8 SIGTERM"], job.arguments()),
        (CALM, job.arguments()),
        (["0 nothing", "2 NaN"], job.arguments("--resume")),
        (CALM, job.arguments("--resume")),
        (CALM, job.arguments("--out", failing, "--set=scheduler.learning_rate=0.RANK1")),
        (CALM, job.arguments("--out", failing, "--set=model.epochs=1RANK")),
        (CALM, job.arguments("--out", failing, f"--set=train_set.path={job.folder}/RANK.npz")),
        (["0 nothing", "2 error"], job.arguments("--out", failing)),
    ]
    _, outputs, errors = run_pair(loopback, SCRIPT, json.dumps(commands))

    statuses = "[0, 143, 2, 1, 0, 2, 2, 2, 1]"
    assert [output.splitlines()[-1] for output in outputs] == [statuses] * 2, errors
    for difference in ("[scheduler]", "[model] epochs", "the training data"):
        assert f"process 1 differs from process 0 in: {difference}" in errors[0]
    assert "several processes would use one GPU" in errors[0]
    assert "lost contact" in errors[0]
    assert "tripped" in errors[1]
    assert "Traceback" not in "".join(errors)
    resumed, job.out = job.result(), whole
    assert resumed == job.result()

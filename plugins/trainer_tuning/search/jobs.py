"""Further processes on this machine that work on the same study."""

import multiprocessing
import os
import signal
import threading
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from trainer.api import Registry, TrainerError, TrainerWarning, discover, open_blueprint
from trainer_tuning.printing import say
from trainer_tuning.search import storage
from trainer_tuning.search.plan import Plan
from trainer_tuning.search.trials import Worker


@contextmanager
def helped(args: Namespace, deadline: float) -> Iterator[None]:
    """This process is one of the jobs, which share the cores. In the end it waits for all."""
    own_threads = torch.get_num_threads()
    threads, spawn = max(own_threads // args.jobs, 1), multiprocessing.get_context("spawn")
    others = [
        spawn.Process(target=_work, args=(args, deadline, threads)) for _ in range(args.jobs - 1)
    ]
    torch.set_num_threads(threads)
    try:
        for process in others:
            process.start()
        yield
        for process in others:
            process.join()
    finally:
        torch.set_num_threads(own_threads)
        for process in filter(multiprocessing.process.BaseProcess.is_alive, others):
            process.kill()
            process.join()


def _work(args: Namespace, deadline: float, threads: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The first process ends the others.
    warnings.simplefilter("ignore", TrainerWarning)  # It shows the same ones.
    torch.set_num_threads(threads)
    try:
        registry = Registry(discover(args.plugin, args.disable_plugin))
        plan = Plan(open_blueprint(args.model, registry, dict(args.set)), args)
        with storage.opened(plan) as study:
            Worker(plan, study).work(deadline)
    except TrainerError as error:
        say(f"a job has ended early: {error}")


def _end_with_parent() -> None:
    """After a kill it would go on writing to a study that has been resumed."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)

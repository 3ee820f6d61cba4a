"""What running a model changes in the whole process, and puts back afterwards."""

import signal
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from types import FrameType
from typing import Any, NoReturn

import torch


class Interrupts:
    """Holds SIGINT and SIGTERM back until the step is done and a checkpoint is written."""

    def __init__(self) -> None:
        self.received = 0

    @contextmanager
    def deferred(self) -> Iterator[None]:
        def remember(number: int, frame: FrameType | None) -> None:
            self.received = number

        in_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        previous = {number: signal.signal(number, remember) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)


def exit_on(number: int) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


@contextmanager
def in_float32() -> Iterator[None]:
    """Set aside the default dtype and the autocast that the caller chose for their own code."""
    with ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


def seed(text: str, device: torch.device) -> None:
    """Make the random numbers that follow depend on `text` alone."""
    number = zlib.crc32(text.encode())
    torch.default_generator.manual_seed(number)  # `torch.manual_seed` is far slower.
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(number)


@contextmanager
def seeded(text: str) -> Iterator[None]:
    """The same on the CPU for a while, after which its generator goes on as before."""
    with torch.random.fork_rng(devices=[]):
        seed(text, torch.device("cpu"))
        yield


def precision_of(name: str, device: torch.device) -> Callable[[], AbstractContextManager[Any]]:
    dtypes = {"bf16": torch.bfloat16, "fp16": torch.float16}
    return partial(torch.autocast, device.type, dtypes[name]) if name in dtypes else nullcontext

"""Runs a file in LiteRT or onert. Both may crash on what they can't run, so in another process."""

import os
import pickle
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from trainer.api import RunError
from trainer_export.checks.samples import Array, Batch
from trainer_export.tflite.file.program import Tensor

_WORKER = Path(__file__).with_name("worker.py")
_LONGEST_REASON = 300


class Runtime:
    def __init__(self, name: str, content: bytes) -> None:
        self._name, resources = name, ExitStack()
        weakref.finalize(self, resources.close)
        self._log = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        resources.enter_context(suppress(BrokenPipeError))
        process = subprocess.Popen(
            [sys.executable, "-P", _WORKER, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "NUM_THREADS": "1"},
        )
        self._process = resources.enter_context(process)
        resources.callback(process.kill)
        self._send(content)

    def run(self, batches: Sequence[Batch]) -> list[list[Array]]:
        """The outputs for each batch of inputs."""
        return [outputs for outputs, _ in self._ask(batches)]

    def seconds(self, inputs: Batch) -> float:
        return self._ask([inputs])[0][1]

    def _ask(self, batches: Sequence[Batch]) -> list[tuple[list[Array], float]]:
        self._send([[np.asarray(x, order="C") for x in batch] for batch in batches])
        try:
            return list(pickle.load(_pipe(self._process.stdout)))
        except (EOFError, pickle.UnpicklingError):
            raise RunError(f"{self._name} cannot run the file: {self._last_words()}.") from None

    def _send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # The missing answer reports it.
            pickle.dump(message, _pipe(self._process.stdin))
            _pipe(self._process.stdin).flush()

    def _last_words(self) -> str:
        if self._process.wait() < 0:
            return "it crashes"
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines() or ["it stops"]
        # onert prints the reason, and raises only a code.
        reason = next((line for line in lines if line.startswith("Error during")), lines[-1])
        return reason[:_LONGEST_REASON].rstrip(". ")


def as_stored(tensor: Tensor, values: Array) -> Array:
    """What an input takes for these values."""
    return tensor.grid.rounded(values, tensor.dtype) if tensor.grid else values.astype(tensor.dtype)


def _pipe(stream: IO[Any] | None) -> IO[Any]:
    assert stream is not None
    return stream

"""A run's TensorBoard event files. Each is open only while it is written, so nothing leaks."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from trainer.api import RunError, Step

_EPOCHS = Path("tensorboard", "events.out.tfevents.trainer")
# In a folder of its own, since TensorBoard takes the files of one folder for one series.
_STEPS = Path("tensorboard", "steps", "events.out.tfevents.trainer")


def start(folder: Path, history: Iterable[Mapping[str, float]]) -> None:
    _write(folder / _EPOCHS, [_header(), *map(_epoch_event, history)], keep=0)


def append(folder: Path, figures: Mapping[str, float]) -> None:
    _write(folder / _EPOCHS, [_epoch_event(figures)])


def start_steps(folder: Path, size: int) -> int:
    """Cuts the file back to a size that it has had, or starts it anew. Gives its size."""
    path = folder / _STEPS
    if size and path.is_file() and path.stat().st_size >= size:
        return _write(path, [], keep=size)
    return _write(path, [_header()], keep=0)


def append_step(folder: Path, step: Step) -> int:
    """Gives the file's size."""
    figures = {"step_loss": step.loss, "learning_rate": step.rate}
    return _write(folder / _STEPS, [_event(step.index, figures)])


def _header() -> Event:
    return Event(wall_time=time.time(), file_version="brain.Event:2")


def _epoch_event(figures: Mapping[str, float]) -> Event:
    return _event(int(figures["epoch"]), {k: v for k, v in figures.items() if k != "epoch"})


def _event(step: int, figures: Mapping[str, float]) -> Event:
    values = [Summary.Value(tag=name, simple_value=value) for name, value in figures.items()]
    return Event(wall_time=time.time(), step=step, summary=Summary(value=values))


def _write(path: Path, events: Iterable[Event], keep: int | None = None) -> int:
    """Behind the first `keep` bytes, or by default behind all."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.seek(file.truncate(keep))
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
            return file.tell()
    except OSError as error:
        raise RunError(f"{path}: cannot write: {error.strerror}.") from error

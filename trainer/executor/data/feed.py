"""Checks samples against the model, and serves them in batches."""

import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainer.errors import DataError, listing, suggest, warn
from trainer.plugin.data import Column, Port, Samples

#: A memory-mapped column up to this size is checked at once, and not per batch.
RESIDENT_BYTES = 256 * 10**6
_CHECKED_ROWS = 64

Array = NDArray[Any]


class Source:
    """One column as tensors. It is checked once if it is in memory, and per batch if not."""

    def __init__(self, column: Column | Tensor, convert: Callable[[Array], Array] = np.asarray):
        self.column, self._convert = column, convert
        self.tensor = column if isinstance(column, Tensor) else None
        mapped = isinstance(column, np.memmap) and column.nbytes > RESIDENT_BYTES
        if isinstance(column, np.ndarray) and not mapped:
            self.tensor = self._as_tensor(column)

    @property
    def repeatable(self) -> bool:
        """Rows that are made on demand may be augmented, and so differ each time."""
        return isinstance(self.column, np.ndarray | Tensor)

    def keep_on(self, device: torch.device) -> None:
        """Move the column to a GPU, if it takes a small part of the free memory there."""
        if self.tensor is not None and device.type == "cuda":
            fits = self.tensor.nbytes < torch.cuda.mem_get_info(device)[0] // 4
            self.tensor = self.tensor.to(device) if fits else self.tensor

    def take(self, rows: Tensor, device: torch.device) -> Tensor:
        if self.tensor is None:
            assert not isinstance(self.column, Tensor)
            batch = self._as_tensor(self.column[rows.cpu().numpy()])
        else:
            batch = self.tensor.index_select(0, _moved(rows, self.tensor.device))
        batch = _moved(batch, device)
        is_pixels = batch.dtype == torch.uint8 and not isinstance(self.column, Tensor)
        return batch.float() if is_pixels else batch

    def _as_tensor(self, values: Array) -> Tensor:
        values = self._convert(values)
        # Samples that lie apart, as in a mapped file with their labels, are used where they are.
        fits_torch = all(step >= 0 and step % values.itemsize == 0 for step in values.strides)
        if not (fits_torch and values.flags.aligned and values[:1].flags.c_contiguous):
            values = values.copy()
        with warnings.catch_warnings():  # Torch has no read-only tensors. These are only read.
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return torch.from_numpy(values)


def _moved(tensor: Tensor, device: torch.device) -> Tensor:
    """A blocking copy to a GPU would wait for all the work that is queued there."""
    return tensor.to(device, non_blocking=device.type == "cuda")


@dataclass(frozen=True)
class Feed:
    """Rows of a data set: one source per model input, and one per output that has a loss."""

    inputs: Sequence[Source]
    labels: Sequence[Source]
    rows: Tensor
    device: torch.device

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def sources(self) -> tuple[Source, ...]:
        return (*self.inputs, *self.labels)

    def only(self, rows: Array | Tensor) -> "Feed":
        return replace(self, rows=torch.as_tensor(rows, dtype=torch.int64))

    def spread(self, most: int) -> "Feed":
        """At most that many rows, evenly spaced."""
        return self.only(self.rows[:: -(-len(self) // most)])

    def checksum(self) -> int:
        """Of a spread of the rows."""
        rows, value = self.spread(_CHECKED_ROWS).rows, 0
        for source in (source for source in self.sources if source.repeatable):
            value = zlib.crc32(source.take(rows, torch.device("cpu")).numpy().tobytes(), value)
        return value

    def batch(self, rows: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        return (
            [source.take(rows, self.device) for source in self.inputs],
            [source.take(rows, self.device) for source in self.labels],
        )

    def batches(self, size: int) -> Iterator[tuple[list[Tensor], list[Tensor]]]:
        return map(self.batch, self.rows.split(size))


def make_feed(
    samples: Samples, inputs: Sequence[Port], outputs: Sequence[Port], device: torch.device
) -> Feed:
    """`outputs` are the ports that need labels."""
    columns = bind(samples.inputs, inputs, "input")
    labels = bind(samples.labels, outputs, "label") if outputs else []
    sources = [_input_source(column, port) for column, port in zip(columns, inputs, strict=True)]
    targets = [_label_source(column, port) for column, port in zip(labels, outputs, strict=True)]
    counts = [column.shape[0] for column in (*columns, *labels)]
    if len(set(counts)) > 1:
        found = listing(
            f"{p.name} has {n}" for p, n in zip([*inputs, *outputs], counts, strict=True)
        )
        raise DataError(f"inputs and labels differ in their number of samples: {found}.")
    if counts[0] == 0:
        raise DataError("there are no samples.")
    return Feed(sources, targets, torch.arange(counts[0]), device)


def bind(
    given: Mapping[str, Column] | Column | None, ports: Sequence[Port], what: str
) -> list[Column]:
    """The column for each port, by name."""
    names = [port.name for port in ports]
    if given is None or (not isinstance(given, Mapping) and len(ports) > 1):
        found = "none" if given is None else "one array without a name"
        raise DataError(f"expected {what}s for {listing(names)}, and found {found}.")
    if not isinstance(given, Mapping):
        return [given]
    columns = {str(name).lower(): column for name, column in given.items()}
    for name in sorted(columns.keys() - set(names)):
        raise DataError(
            f'the model has no {what} "{name}", only {listing(names)}.{suggest(name, names)}'
        )
    for name in sorted(set(names) - columns.keys()):
        raise DataError(f'the {what} "{name}" is missing. Found: {listing(columns) or "nothing"}.')
    return [columns[name] for name in names]


def holds_class_numbers(column: Column | Tensor, port: Port) -> bool:
    return port.spec.shape[-1] > 1 and _fits(column, port.spec.shape[:-1])


def _fits(column: Column | Tensor, shape: Sequence[int]) -> bool:
    """Axes of length 1 change no order, so they may differ."""
    found = tuple(column.shape)
    return bool(found) and [n for n in found[1:] if n != 1] == [n for n in shape if n != 1]


def check_input(column: Column | Tensor, port: Port) -> None:
    if not _fits(column, port.shape):
        raise DataError(
            f'the input "{port.name}" expects an array of {_batch_shape(port.shape)}, '
            f"and found {list(column.shape)}."
        )


def _input_source(column: Column, port: Port) -> Source:
    check_input(column, port)
    takes_integers = port.spec.dtype.startswith("int")

    def convert(values: Array) -> Array:
        numbers = _numbers(values, f'the input "{port.name}"', port.shape)
        # Float32 has no room for the last digits of a large id.
        if takes_integers and _are_wide_integers(exact := np.asarray(values)):
            return exact.astype(np.int64, copy=False).reshape(numbers.shape)
        return numbers

    return Source(column, convert)


def _are_wide_integers(values: Array) -> bool:
    if values.dtype.kind == "f":
        return values.itemsize > 4 and bool(((values % 1 == 0) & (abs(values) < 2**63)).all())
    return values.itemsize > 2


def _label_source(column: Column, port: Port) -> Source:
    what, classes = f'the label of "{port.name}"', port.spec.shape[-1]

    def class_numbers(values: Array) -> Array:
        numbers = _numbers(values, what, port.spec.shape[:-1])
        if (wrong := (numbers < 0) | (numbers > classes - 1) | (numbers % 1 != 0)).any():
            raise DataError(
                f"{what} must be a class from 0 to {classes - 1}, since that output has {classes} "
                f"units, and found {numbers[wrong][0]:g}."
            )
        return numbers.astype(np.int64)

    def plain_values(values: Array) -> Array:
        numbers = _numbers(values, what, port.shape)
        if port.task == "flags" and (wrong := (numbers < 0) | (numbers > 1)).any():
            raise DataError(f"{what} must be from 0 to 1, and found {numbers[wrong][0]:g}.")
        numbers = np.moveaxis(numbers, -1, -3) if port.channels_last else numbers
        return numbers.reshape(-1, *port.spec.shape)

    if _fits(column, port.shape):
        if port.task == "classes" and classes == 1:
            warn(
                f'"{port.name}" cannot learn: classes lie along the width, and it is {port.spec}. '
                "Flatten it, give it a unit for each class, or use a sigmoid."
            )
        return Source(column, plain_values)
    if holds_class_numbers(column, port):
        return Source(column, class_numbers)
    numbers = f", or class numbers of {_batch_shape(port.shape[:-1])}" * (classes > 1)
    raise DataError(
        f"{what} must be an array of {_batch_shape(port.shape)}{numbers}, "
        f"and found {list(column.shape)}."
    )


def _numbers(values: Array, what: str, shape: Sequence[int]) -> Array:
    if np.any(getattr(values, "mask", False)):
        raise DataError(f"{what} has masked values. Fill them in.")
    values = np.asarray(values)
    if values.dtype.kind not in "buif":
        raise DataError(f"{what} must be numbers, and found {values.dtype}.")
    values = values.reshape(len(values), *shape)
    if values.dtype == np.uint8:  # Images stay a quarter of the size until they are batched.
        return values
    with np.errstate(over="ignore"):
        values = values.astype(np.float32, copy=False)
    if values.size and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        raise DataError(f"{what} holds NaN, or a value too large for float32.")
    return values


def _batch_shape(shape: Sequence[int]) -> str:
    return f"[{', '.join(['N', *map(str, shape)])}]"

"""Checks one input or label against its port, and gives it as tensors."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainer.errors import DataError, warn
from trainer.plugin.data import Column, Port

#: A memory-mapped column up to this size is checked at once, and not per batch.
RESIDENT_BYTES = 256 * 10**6

_WRONG_AXIS = "The softmax runs along the width. Set softmax_axis = 1 beside it."

Array = NDArray[Any]


class TensorColumn:
    """It is checked once if it is in memory, and per batch if not."""

    def __init__(self, column: Column | Tensor, convert: Callable[[Array], Array] = np.asarray):
        self.column, self._convert = column, convert
        self.tensor = column if isinstance(column, Tensor) else None
        mapped = isinstance(column, np.memmap) and column.nbytes > RESIDENT_BYTES
        if isinstance(column, np.ndarray) and not mapped:
            self.tensor = self._as_tensor(column)

    @property
    def repeatable(self) -> bool:
        """Rows that are made on demand may be augmented, and so differ each time."""
        return getattr(self.column, "repeatable", isinstance(self.column, np.ndarray | Tensor))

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


def input_column(column: Column, port: Port) -> TensorColumn:
    check_input(column, port)
    what = f'the input "{port.name}"'

    def convert(values: Array) -> Array:
        if port.dtype != "float32":
            return _exactly(values, what, port.shape, port.dtype)
        if port.raw and getattr(values, "dtype", None) != np.uint8:
            return _numeric(values, what, port.shape).astype(np.float32, copy=False)
        # A layer that makes integers may be given ids, whose last digits float32 has no room for.
        if port.spec.dtype.startswith("int") and _are_wide_integers(np.asarray(values)):
            return _exactly(values, what, port.shape, "int64")
        return _numbers(values, what, port.shape)

    return TensorColumn(column, convert)


def label_column(column: Column, port: Port) -> TensorColumn:
    what, classes = f'the label of "{port.name}"', port.spec.shape[-1]

    def first_counted(numbers: Array, wrong: Array) -> Any:
        return next(iter(numbers[wrong & (numbers != port.padding)]), None) if wrong.any() else None

    def class_numbers(values: Array) -> Array:
        numbers = _numbers(values, what, port.spec.shape[:-1])
        wrong = (numbers < 0) | (numbers > classes - 1) | (numbers % 1 != 0)
        if (found := first_counted(numbers, wrong)) is not None:
            raise DataError(
                f"{what} must be a class from 0 to {classes - 1}, since that output has {classes} "
                f"units, and found {found:g}."
            )
        return numbers.astype(np.int64)

    def plain_values(values: Array) -> Array:
        if port.dtype != "float32":
            return _exactly(values, what, port.spec.shape, port.dtype)
        numbers = _numbers(values, what, port.shape)
        found = (
            first_counted(numbers, (numbers < 0) | (numbers > 1)) if port.task == "flags" else None
        )
        if found is not None:
            raise DataError(f"{what} must be from 0 to 1, and found {found:g}.")
        numbers = np.moveaxis(numbers, -1, -3) if port.channels_last else numbers
        numbers = numbers.reshape(-1, *port.spec.shape)
        if port.task == "classes" and _has_classes_in_channels(numbers[:64]):
            warn(f"{what} has its classes along the channels. {_WRONG_AXIS}")
        return numbers

    if fits(column, port.shape):
        if port.task == "classes" and classes == 1 and port.dtype == "float32":
            warn(
                f'"{port.name}" cannot learn: classes lie along the width, and it is {port.spec}. '
                "Flatten it, give it a unit for each class, or use a sigmoid."
            )
        return TensorColumn(column, plain_values)
    if holds_class_numbers(column, port):
        return TensorColumn(column, class_numbers)
    _refuse_ragged(column, what)
    forms = [f"an array of {_batch_shape(port.shape)}"]
    if classes > 1 and port.dtype == "float32":
        forms.append(f"or class numbers of {_batch_shape(port.shape[:-1])}")
    is_map = port.task == "classes" and len(port.shape) == 3 and fits(column, port.shape[1:])
    hint = f" That is a class for each pixel. {_WRONG_AXIS}" if is_map else ""
    raise DataError(f"{what} must be {', '.join(forms)}, and found {list(column.shape)}.{hint}")


def _has_classes_in_channels(labels: Array) -> bool:
    sums = (np.allclose(labels.sum(axis), 1, atol=1e-3) for axis in (1, -1))
    return labels.ndim == 4 and labels.shape[1] > 1 and tuple(sums) == (True, False)


def weight_column(column: Column) -> TensorColumn:
    def convert(values: Array) -> Array:
        numbers = _numbers(values, "a sample's weight", ())
        if (numbers < 0).any():
            raise DataError(f"a sample's weight must not be negative, and found {numbers.min():g}.")
        return numbers

    if not fits(column, ()):
        raise DataError(f"the weights must be one for each sample, and found {list(column.shape)}.")
    return TensorColumn(column, convert)


def check_input(column: Column | Tensor, port: Port) -> None:
    if not fits(column, port.shape):
        _refuse_ragged(column, f'the input "{port.name}"')
        raise DataError(
            f'the input "{port.name}" expects an array of {_batch_shape(port.shape)}, '
            f"and found {list(column.shape)}."
        )


def holds_class_numbers(column: Column | Tensor, port: Port) -> bool:
    has_classes = port.spec.shape[-1] > 1 and port.dtype == "float32"
    return has_classes and fits(column, port.spec.shape[:-1])


def fits(column: Column | Tensor, shape: Sequence[int]) -> bool:
    """Axes of length 1 change no order, so they may differ."""
    found = tuple(column.shape)
    same = [n for n in found[1:] if n != 1] == [n for n in shape if n != 1]
    return bool(found) and same and not _is_ragged(column)


def _is_ragged(column: Column | Tensor) -> bool:
    if not (isinstance(column, np.ndarray) and column.dtype == object and column.ndim == 1):
        return False
    return any(map(np.ndim, column))


def _refuse_ragged(column: Column | Tensor, what: str) -> None:
    if _is_ragged(column):
        raise DataError(
            f"{what}: expected an array, and found samples that differ in shape. Sequences of "
            "varying length need a pad_value on their input."
        )


def _numbers(values: Array, what: str, shape: Sequence[int]) -> Array:
    values = _numeric(values, what, shape)
    if values.dtype == np.uint8:  # Images stay a quarter of the size until they are batched.
        return values
    with np.errstate(over="ignore"):
        values = values.astype(np.float32, copy=False)
    # Windows that overlap in memory are all covered by those that lie end to end, and the last.
    is_dense = values[:1].flags.c_contiguous
    overlap = values[:1].nbytes // values.strides[0] if values.strides[0] > 0 else 1
    parts = (values[::overlap], values[-1:]) if overlap > 1 and is_dense else (values,)
    if values.size and not all(np.isfinite([part.min(), part.max()]).all() for part in parts):
        raise DataError(f"{what} holds NaN, or a value too large for float32.")
    return values


def _exactly(values: Array, what: str, shape: Sequence[int], dtype: str) -> Array:
    values = _numeric(values, what, shape)
    with np.errstate(invalid="ignore", over="ignore"):
        converted = values.astype(dtype, copy=False)
    wrong = ~np.isfinite(converted) if converted.dtype.kind == "f" else converted != values
    if wrong.any():
        raise DataError(f"{what} is {dtype}, which cannot hold {values[wrong][0]:g}.")
    return converted


def _numeric(values: Array, what: str, shape: Sequence[int]) -> Array:
    if np.any(getattr(values, "mask", False)):
        raise DataError(f"{what} has masked values. Fill them in.")
    values = np.asarray(values)
    if values.dtype.kind not in "buif":
        raise DataError(f"{what} must be numbers, and found {values.dtype}.")
    return values.reshape(len(values), *shape)


def _are_wide_integers(values: Array) -> bool:
    if values.dtype.kind == "f":
        return values.itemsize > 4 and bool(((values % 1 == 0) & (abs(values) < 2**63)).all())
    return values.dtype.kind in "iu" and values.itemsize > 2


def _moved(tensor: Tensor, device: torch.device) -> Tensor:
    """A blocking copy to a GPU would wait for all the work that is queued there."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def _batch_shape(shape: Sequence[int]) -> str:
    return f"[{', '.join(['N', *map(str, shape)])}]"

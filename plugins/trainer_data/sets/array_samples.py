"""Gives a model's inputs and labels their arrays, from NumPy and IDX files."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from trainer.api import DataError, DataRequest, Samples, listing, warn
from trainer_data.readers.arrays import idx_files
from trainer_data.readers.arrays.numpy_files import Archive, map_array
from trainer_data.sets.ports import wanted_inputs


def read_idx(images: Path, labels: Path | None, request: DataRequest) -> Samples:
    pixels, port = idx_files.read_array(images), wanted_inputs(request)[0]
    if math.prod(pixels.shape[1:]) == port.spec.size == port.spec.shape[-1]:
        pixels = pixels.reshape(len(pixels), port.spec.size)
    if not _reads_labels(labels, request):
        return Samples(pixels, images=True)
    classes = idx_files.read_array(labels or idx_files.labels_beside(images))
    return Samples(pixels, classes, images=True)


def read_npy(
    inputs: Path, labels: Path | None, weights: Path | None, request: DataRequest
) -> Samples:
    shares = map_array(weights) if weights and request.needs_labels else None
    if not _reads_labels(labels, request):
        return Samples(map_array(inputs), weights=shares)
    if labels is None:
        raise DataError(
            f"{inputs} has no labels. Name their file with the key labels, or put both arrays "
            "in one .npz file."
        )
    return Samples(map_array(inputs), map_array(labels), weights=shares)


def read_npz(path: Path, weights: str | None, request: DataRequest) -> Samples:
    archive = Archive(path)
    inputs = {port.name: port.name for port in wanted_inputs(request)}
    labels = {port.name: request.blueprint.array_name(port) for port in request.labels}
    taken = {*(port.name for port in request.inputs), *labels.values()}
    spare = [name for name in archive.names if name not in taken]

    # "arr_0" is what `numpy.savez` calls an array that it is given without a name.
    x = _load(archive, inputs, ["x", "arr_0"] if len(archive.names) == 1 else ["x"], spare)
    if not request.needs_labels:
        return Samples(x)
    y = _load(archive, labels, ["y"], spare) or None
    if weights and weights not in archive.names:
        warn(f'{path} has no array "{weights}", so all its samples count alike.')
    return Samples(x, y, weights=archive.read(weights) if weights and weights in spare else None)


def _reads_labels(file: Path | None, request: DataRequest) -> bool:
    if file and request.needs_labels and not request.labels:
        warn(f"{file} is not read, since the model takes no label.")
    return request.needs_labels and bool(request.labels)


def _load(
    archive: Archive, wanted: Mapping[str, str], stand_ins: Sequence[str], spare: Sequence[str]
) -> dict[str, NDArray[Any]]:
    """The array of each port. A lone port's may have one of the names `stand_ins`."""
    usable = [name for name in stand_ins if name in spare and len(wanted) == 1]
    arrays = {}
    for port, name in wanted.items():
        if name not in archive.names and not usable:
            other = f' or "{stand_ins[0]}"' if len(wanted) == 1 else ""
            found = listing(archive.names) or "nothing"
            raise DataError(f'{archive.path} has no array "{name}"{other}. It holds: {found}.')
        arrays[port] = archive.read(name if name in archive.names else usable[0])
    return arrays

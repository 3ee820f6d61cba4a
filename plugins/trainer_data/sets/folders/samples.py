"""Fits a folder to a model: its files to the inputs, and its subfolders or masks to the label."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trainer.api import (
    Column,
    ColumnType,
    ConfigError,
    DataError,
    DataRequest,
    Port,
    ReadsColumn,
    Samples,
    listing,
)
from trainer_data.encoders.cells import Array
from trainer_data.encoders.classes import UNKNOWN, name_classes, positions
from trainer_data.images.components import Images
from trainer_data.network.section import is_typed, takes_columns
from trainer_data.sets.files import exhibits
from trainer_data.sets.files.decoding import Files, decode_all, files_for
from trainer_data.sets.files.finding import find_classes, find_files, name_within
from trainer_data.sets.files.options import FolderOptions
from trainer_data.sets.folders import documents, mask_labels
from trainer_data.sets.ports import only_port, wanted_inputs
from trainer_data.sets.tables.options import TableOptions

_SOURCE = "a folder"
#: Stored with a run. One that has class names and not this has learnt from the upper 8 bits.
_ALL_LEVELS = {"levels": "all"}


def read(settings: FolderOptions, as_table: TableOptions, request: DataRequest) -> Samples:
    """`as_table` has the keys for a folder of documents, which is read as a column of them."""
    kind, path = file_type(request), settings.path
    if kind.reads == "files" and "encoding" in settings.model_fields_set:
        raise ConfigError(
            f"encoding is for text, and the model reads {kind.name} files.", "encoding"
        )
    classes: Sequence[str] = ()
    if not (request.needs_labels and request.labels):
        files, numbers = _all_files(path, kind), None
    elif settings.masks or mask_labels.were_learnt(request):
        return _with_masks(settings, kind, request)
    else:
        files, numbers, classes = _by_class(path, kind, request)
    if kind.reads == "documents":
        samples, kept = documents.read(files, numbers, settings, as_table, request)
    else:
        samples, kept, _ = _decoded(files, settings, request)
    names = [name_within(path, files[row]) for row in kept]
    labels = None if numbers is None else numbers[kept]
    return replace(samples, labels=labels, classes=classes, names=names)


def takes_file(path: Path, request: DataRequest) -> bool:
    """Whether that file is one sample for a model that may have learnt from a table."""
    with suppress(DataError):
        if is_typed(request.blueprint) and path.suffix.lower() in file_type(request).suffixes:
            return not (request.needs_labels or documents.has_header(path, request))
    return False


def file_type(request: DataRequest) -> ColumnType:
    """What all the inputs read."""
    if takes_columns(request.blueprint):
        return documents.column_type(request)
    first, *others = (port.reads.type for port in _reading_ports(request) if port.reads)
    if other := next((kind for kind in others if kind.name != first.name), None):
        raise DataError(f"a folder has one kind of file, not {first.name} and {other.name}.")
    return first


def _reading_ports(request: DataRequest) -> Sequence[Port]:
    """A plain input reads images."""
    ports = wanted_inputs(request)
    if all(port.reads for port in ports):
        return ports
    port = only_port(ports, "input", _SOURCE)
    all_levels = request.fitted != {} or not request.classes
    return [replace(port, reads=ReadsColumn(Images.for_plain_input(port, all_levels)))]


def _all_files(path: Path, kind: ColumnType) -> list[Path]:
    files = find_files(path, kind.suffixes) if path.is_dir() else [path]
    if not files:
        raise DataError(f"{path} holds no {kind.name} files. Those are: {listing(kind.suffixes)}.")
    return files


def _by_class(
    path: Path, kind: ColumnType, request: DataRequest
) -> tuple[list[Path], Array, Sequence[str]]:
    output = only_port(request.labels, "label", _SOURCE)
    if output.spec.size > output.spec.shape[-1]:
        raise DataError(
            f'the subfolders of {path} give a class for each file, and "{output.name}" is '
            f"{output.spec}. For segmentation, name a folder with the key masks."
        )
    folders = find_classes(path, kind.suffixes)
    classes = request.classes or name_classes(folders, output, str(path))
    numbers = positions(folders, classes)
    for name, number in zip(folders, numbers, strict=True):
        if number == UNKNOWN:
            raise DataError(f"{path / name} is not one of the model's classes: {listing(classes)}.")
    files = [file for files in folders.values() for file in files]
    return files, numbers.repeat([len(files) for files in folders.values()]), classes


def _with_masks(settings: FolderOptions, kind: ColumnType, request: DataRequest) -> Samples:
    masks = mask_labels.MaskLabels(settings, kind, request)
    samples, _, (decoded,) = _decoded(masks.files.paths, settings, request, masks.files)
    return masks.added_to(samples, decoded)


def _decoded(
    files: Sequence[Path], settings: FolderOptions, request: DataRequest, *others: Files
) -> tuple[Samples, Array, Sequence[Column]]:
    """The inputs, the files that they are of, and what has become of `others`."""
    ports = _reading_ports(request)
    sources = [*(files_for(port, files) for port in ports), *others]
    columns, kept = decode_all(sources, settings.skip_broken)
    names = [name_within(settings.path, files[row]) for row in kept]
    inputs = {port.name: column for port, column in zip(ports, columns, strict=False)}
    kind = ports[0].reads and ports[0].reads.type
    samples = Samples(
        inputs if len(ports) > 1 else columns[0],
        fitted=_ALL_LEVELS if isinstance(kind, Images) and kind.all_levels else {},
        images=True,
        exhibits=exhibits.together({"file": exhibits.of_files(ports[0], names, columns[0])}),
    )
    return samples, kept, columns[len(ports) :]

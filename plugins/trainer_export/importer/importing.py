"""Imports a file, in the way that takes the fewest layers, and checks the result."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from trainer.api import (
    ConfigError,
    DataError,
    Registry,
    TrainerError,
    atomic_path,
    lazy_module,
    listing,
    warn,
    write_config,
)
from trainer_export.common import weight_files
from trainer_export.importer.checking import checked
from trainer_export.importer.draft.steps import Shape
from trainer_export.importer.reading import Imported, Reading, input_shapes, translated
from trainer_export.importer.sources import onnx_source
from trainer_export.importer.sources.source import Source
from trainer_export.importer.walking import refuse_unknown_operators

lite_source = lazy_module("trainer_export.importer.sources.lite_source")


def import_file(path: Path, registry: Registry, given: Mapping[str, Shape]) -> tuple[Imported, str]:
    """The result, and what the check found."""
    source = (onnx_source if path.suffix.lower() == ".onnx" else lite_source).read(path)
    if not (source.inputs and source.flow.outputs):
        raise DataError(f"{path} has no inputs or no outputs.")
    refuse_unknown_operators(source, registry)
    shapes, errors = input_shapes(source, given), []
    # A fixed first axis is a batch if that gives the same results, and else part of the sample.
    firsts = {(*shape, 1)[0] for shape in shapes}
    is_fixed = len(firsts) == 1 and all(None not in each.shape for each in source.inputs)
    for batch in sorted({1, *firsts} if is_fixed else {1}, reverse=True):
        try:
            imported = _plainest(source, shapes, batch, registry)
            finding = checked(source, imported, registry)
        except TrainerError as error:
            errors.append(error)
            continue
        if idle := [x.name for i, x in enumerate(source.inputs) if i not in imported.inputs]:
            warn(f"{path}: no output depends on these inputs, which are left out: {listing(idle)}.")
        _warn_of_lost_digits(source, imported)
        return imported, finding
    raise errors[0]


def _warn_of_lost_digits(source: Source, imported: Imported) -> None:
    wide = [x.name for x in source.inputs if x.dtype.kind in "iu" and x.dtype.itemsize > 2]
    if wide and any(s.values["type"] == "floor" for s in imported.config.layers.values()):
        warn(
            f"{source.path} divides whole numbers, and our layers hold them as floats. Results may "
            f"differ where {listing(wide)} is past 16,777,216, as a time in seconds is."
        )


def _plainest(source: Source, shapes: list[Shape], batch: int, registry: Registry) -> Imported:
    layouts = source.layouts if any(len(shape) >= 4 for shape in shapes) else ["NCHW"]
    results = (translated(source, Reading(shapes, batch, each), registry) for each in layouts)
    return min(results, key=lambda imported: len(imported.config.layers))


def write(imported: Imported, output: Path, weights: Path, registry: Registry) -> None:
    text = write_config(imported.config, output, registry)
    with atomic_path(output) as temporary:
        temporary.write_text(text, encoding="utf-8")
        weight_files.write(weights, tensors_of(imported))


def tensors_of(imported: Imported) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in imported.weights.items()}


def remembered(path: Path, registry: Registry) -> Imported:
    """A block asks first for the layers, and then for the weights."""
    try:
        status = path.stat()
        return _imported(path, registry, (status.st_mtime_ns, status.st_size))
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}.") from None
    except TrainerError as error:
        raise ConfigError(str(error)) from None


@lru_cache(maxsize=2)
def _imported(path: Path, registry: Registry, version: object) -> Imported:
    return import_file(path, registry, {})[0]

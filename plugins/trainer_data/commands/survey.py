"""Looks at a table or a folder of images, to find what a model for it must be like."""

import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageOps

from trainer.api import ConfigError, DataError, as_items, listing, warn
from trainer_data.encoders.cells import Array, Cells
from trainer_data.readers import images
from trainer_data.readers.tables import open_table
from trainer_data.sets.kinds import Csv, Dir
from trainer_data.sets.tables.rows import Selection, feature_columns

_COMMON_KEYS = {"validation_split": 0.2, "standardize": True}
#: More different numbers than this are amounts, and not classes or categories.
_MOST_CODES = 20
_MOST_CATEGORIES = 200
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)($|[\W_])|^(index|row|no\.?|#)$)|[a-z](Id|ID)$")
_IMAGES_LOOKED_AT = 50
_IMAGE_SIDES = (8, 64)
_PARTS = {
    "train_set": ("train", "training"),
    "valid_set": ("val", "valid", "validation"),
    "test_set": ("test", "testing"),
}


@dataclass(frozen=True)
class Survey:
    #: The keys of `[train_set]` and of any other data section.
    sections: Mapping[str, Mapping[str, Any]]
    samples: int
    input_shape: tuple[int, int, int]
    #: 0 for regression.
    classes: int
    outputs: int
    #: Why each ignored column is no feature.
    left_out: Mapping[str, str] = field(default_factory=dict)
    #: The number of categories in each column that has them.
    categories: Mapping[str, int] = field(default_factory=dict)


def survey_table(
    path: Path, label: str | None, task: str | None, keys: Mapping[str, Any]
) -> Survey:
    """`keys` are those of `[train_set]` that the user has set."""
    values: dict[str, Any] = {"path": path, "label": [], **_COMMON_KEYS, **keys}
    settings = Csv.parse(values)
    table = open_table(settings.file)
    wanted = [label] if label and label in table else as_items(label or settings.label)
    labels = table.find_all(wanted)
    if not labels:
        raise ConfigError(f"say what to predict with --label: one of {listing(table.names, 40)}.")
    declared = table.find_all(settings.categorical)
    names = feature_columns(table, settings, labels)
    cells = Cells(table, [n for n in (*names, *labels) if n not in declared], settings.decimal)

    open_to_doubt = [] if settings.features else [n for n in names if n not in {*declared, *labels}]
    left_out = {name: why for name in open_to_doubt if (why := _why_no_feature(cells, name))}
    kept = [name for name in names if name not in left_out]
    if not kept:
        reasons = listing(f'"{name}" {why}' for name, why in left_out.items())
        raise DataError(f"{path} has no column that could be a feature: {reasons}.")
    declared += [name for name in kept if name not in declared and _is_category(cells, name)]
    values |= {
        "label": labels,
        "ignore": [*table.find_all(settings.ignore), *left_out],
        "categorical": declared,
    }
    if any(cells.empty(n, among_numbers=n not in declared).any() for n in kept) or any(
        cells.empty(name, among_numbers=cells.holds_numbers(name)).any() for name in labels
    ):
        values.setdefault("missing", "mean")

    settings = Csv.parse(values)
    selection = Selection(table, settings, labels, None)
    classes = _classes(selection, task)
    features = selection.learn(selection.split(classes)[0])
    count = 0 if classes is None else len(np.unique(classes))
    return Survey(
        {"train_set": {"type": Csv.name, **{k: v for k, v in values.items() if v != []}}},
        len(selection.starts),
        (1, selection.length, sum(feature.width for feature in features)),
        count,
        count or len(labels),
        left_out,
        {f.name: f.width for f in features if f.categories is not None},
    )


def survey_folder(path: Path, keys: Mapping[str, Any]) -> Survey:
    parts = _parts(path)
    classes = images.find_classes(parts["train_set"])
    if len(classes) < 2:
        raise DataError(
            f"{parts['train_set']} must hold a folder of images for each class, and has only "
            f'"{next(iter(classes))}".'
        )
    sections: dict[str, dict[str, Any]] = {
        name: {"type": Dir.name, "path": folder} for name, folder in parts.items()
    }
    sections["train_set"] |= _COMMON_KEYS
    if "valid_set" in parts:
        del sections["train_set"]["validation_split"]
    Dir.parse({"path": path, **keys})
    sections["train_set"] |= keys
    files = [file for files in classes.values() for file in files]
    shape = _typical_shape(files[:: -(-len(files) // _IMAGES_LOOKED_AT)])
    return Survey(sections, len(files), shape, len(classes), len(classes))


def _why_no_feature(cells: Cells, name: str) -> str | None:
    if _holds_text(cells, name):
        distinct, codes = cells.words(name)
        if len(distinct) > min(_MOST_CATEGORIES, max(len(codes) // 2, 3)):
            example = next(filter(None, distinct))[:30]
            return f'has {len(distinct):,} different texts, such as "{example}"'
        return None
    advice = " If that is meant, add --set train_set.ignore=COLUMN or train_set.categorical=COLUMN."
    values = cells.numbers(name, advice)
    values = values[~np.isnan(values)]
    if not len(values):
        return "is empty"
    distinct_ids = len(np.unique(values)) if _ID_NAME.search(name) else 0
    if distinct_ids > min(_MOST_CATEGORIES, len(values) // 2):
        return "is an identifier"
    # A short run from another start may be years, or ages.
    if len(values) > (10 if values[0] in (0, 1) else 200) and (np.diff(values) == 1).all():
        return "counts the rows"
    return None


def _is_category(cells: Cells, name: str) -> bool:
    return _holds_text(cells, name) or bool(_ID_NAME.search(name))


def _holds_text(cells: Cells, name: str) -> bool:
    """Words among numbers are mistakes, unless they are many and the numbers look like codes."""
    values, stray = cells.parse(name)
    if cells.holds_numbers(name) and stray.sum() <= max(3, cells.table.rows // 10):
        return False
    numbers = np.unique(values[np.isfinite(values)])
    if len(np.unique(cells.words(name).codes[stray])) > _MOST_CODES:
        return not (cells.holds_numbers(name) and (numbers % 1).any())
    return len(numbers) <= _MOST_CODES and not (numbers % 1).any()


def _classes(selection: Selection, task: str | None) -> Array | None:
    """A code for each sample's class, or `None` for regression."""
    cells, rows, (name, *others) = selection.cells, selection.label_rows, selection.labels
    if others and task == "classification":
        raise ConfigError("classification takes one --label column.")
    if others or task == "regression" or (task is None and _holds_amounts(cells, name, rows)):
        for label in selection.labels:
            cells.numbers(label)
        return None
    distinct, codes = cells.words(name)
    found, first_rows, sizes = np.unique(codes[rows], return_index=True, return_counts=True)
    if len(found) < 2 or (task is None and len(found) > max(len(rows) // 2, 3)):
        raise DataError(
            f'{cells.table.source}: the column "{name}" has {len(found):,} different '
            f"{'values' if len(found) > 1 else 'value'} in {len(rows):,} rows "
            f"({listing((distinct[code] for code in found), 3)}), so it is no label to learn."
        )
    if (sizes == 1).any():
        row = int(rows[first_rows[sizes == 1][0]])
        warn(f"{cells.describe(name, row)} is a class of only one row.")
    return np.asarray(codes[rows])


def _holds_amounts(cells: Cells, name: str, rows: Array) -> bool:
    if _holds_text(cells, name):
        return False
    advice = " If the column holds classes, add --task classification."
    distinct = np.unique(cells.numbers(name, advice)[rows])
    few = len(distinct) <= min(_MOST_CODES, max(len(rows) // 3, 2))
    return not few or bool((distinct % 1).any())


def _parts(path: Path) -> dict[str, Path]:
    """The folder of each data section, where `path` holds `train` and `test` and not classes."""
    folders = {entry.name.lower(): entry for entry in path.iterdir() if entry.is_dir()}
    parts = {part: folders[n] for part, names in _PARTS.items() for n in names if n in folders}
    # A class may be called "train", but that one holds pictures and no folders.
    nested = {part: f for part, f in parts.items() if any(map(Path.is_dir, f.iterdir()))}
    return nested if "train_set" in nested else {"train_set": path}


def _typical_shape(files: Sequence[Path]) -> tuple[int, int, int]:
    sizes, coloured = [], False
    for file in files:
        with images.opened(file) as image:
            ImageOps.exif_transpose(image, in_place=True)
            sizes.append(image.size)
            coloured |= not image.mode.startswith(("1", "L", "I", "F"))
    width, height = map(statistics.median_low, zip(*sizes, strict=True))
    shortest, longest = _IMAGE_SIDES
    shrink = min(1, longest / max(width, height))
    height, width = (max(shortest, round(side * shrink)) for side in (height, width))
    return (3 if coloured else 1, height, width)

"""What a file's name says that it is. Data sets ask without loading Pillow or Arrow."""

from collections.abc import Iterator
from pathlib import Path

JPEG_SUFFIXES = (".jfif", ".jpeg", ".jpg")
IMAGE_SUFFIXES = (".bmp", ".gif", *JPEG_SUFFIXES, ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz")
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet"),
    *JSON_LINES_SUFFIXES,
    *WORKBOOK_SUFFIXES,
)


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def is_table(path: Path) -> bool:
    """Whether it is a table's file, or a folder that holds Parquet parts and no images."""
    if not path.is_dir():
        return has_suffix(path, TABLE_SUFFIXES)
    has_images = any(has_suffix(file, IMAGE_SUFFIXES) for file in _files(path))
    return not has_images and bool(parquet_parts(path))


def parquet_parts(folder: Path) -> list[Path]:
    return [file for file in _files(folder) if has_suffix(file, PARQUET_SUFFIXES)]


def is_pattern(path: Path) -> bool:
    """Such as `parts/*.parquet`. What exists is meant as it is spelt."""
    missing = (part for part in (path, *path.parents) if not part.exists())
    return any(set("*?[") & set(part.name) for part in missing)


def is_hidden(name: str) -> bool:
    """A writer's own records, such as `_SUCCESS` and `_temporary/`."""
    return name.startswith((".", "_")) and "=" not in name


def _files(folder: Path) -> Iterator[Path]:
    """At any depth."""
    for entry in sorted(folder.iterdir()):
        if is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield from _files(entry)
        else:
            yield entry

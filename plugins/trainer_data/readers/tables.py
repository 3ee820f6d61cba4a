"""Opens a table: its columns by name, and the line that each row came from."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from trainer.api import DataError, listing, suggest, warn
from trainer_data.readers.delimited import DelimitedText
from trainer_data.readers.names import column_key
from trainer_data.readers.table_file import TableFile

_PARQUET_MAGIC = b"PAR1"
#: What pandas calls the row index that it saves with a table.
_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__")


class Table:
    def __init__(
        self,
        source: str,
        content: pa.Table,
        locate: Callable[[int], str],
        separator: str | None = None,
    ) -> None:
        """`locate` gives the place of a row in the file, for a message."""
        self.source, self.locate, self.separator = source, locate, separator
        self.rows: int = content.num_rows
        if not self.rows:
            raise DataError(f"{source} has no rows.")
        names = [" ".join(name.split()) for name in content.column_names]
        self._columns = dict(zip(names, map(_decoded, content.columns), strict=True))
        self._uses = Counter(names)
        self.names = [name for name in self._uses if name not in _INDEX_NAMES]
        self._by_key: dict[str, list[str]] = {}
        for name in filter(None, self._uses):
            self._by_key.setdefault(column_key(name), []).append(name)
        for number, (name, column) in enumerate(zip(names, content.columns, strict=True), start=1):
            if number > 1 and not name and column.unique().to_pylist() != [""]:
                warn(f"{source}: column {number} has no name, and is left out.")

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._by_key

    def find(self, name: str) -> str:
        """This file's spelling of a column's name. Letter case and spaces may differ."""
        matches = [name] if name in self._columns else self._by_key.get(column_key(name), [])
        if not matches:
            hint = suggest(name, self.names) or (
                f" Its header names: {listing(other[:40] for other in self.names)}."
            )
            raise DataError(f'{self.source} has no column "{name}".{hint}')
        if len(matches) > 1 or self._uses[matches[0]] > 1:
            raise DataError(f'{self.source} has more than one column "{name}". Rename one.')
        return matches[0]

    def find_all(self, names: Sequence[str]) -> list[str]:
        """The columns of a key's list, which splits a name such as `Weight, kg` in two."""
        whole = ",".join(names)
        return [self.find(whole)] if whole in self else [self.find(name) for name in names]

    def typed_numbers(self, name: str) -> pa.ChunkedArray | None:
        """The column, if the file itself says that it holds numbers or truth values."""
        column = self._columns[name]
        if pa.types.is_decimal(column.type):  # Arrow's direct cast can miss the nearest float.
            return column.cast(pa.string()).cast(pa.float64())
        return column if is_number(column.type) else None

    def type_of(self, name: str) -> pa.DataType:
        return self._columns[name].type

    def spelling(self, name: str, word: str) -> str:
        """How this column's type writes the value `word`. Among integers, `007` is `7`."""
        try:
            return str(pa.scalar(word).cast(self.type_of(name)).cast(pa.string()).as_py())
        except pa.ArrowException:
            return word

    def text(self, name: str) -> pa.ChunkedArray:
        column = self._columns[name]
        if column.type == pa.string() and self.separator:
            return column
        try:
            return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
        except pa.ArrowException:
            raise DataError(
                f'{self.source}: the column "{name}" holds {column.type}, which is neither numbers '
                "nor text. Leave it out with ignore."
            ) from None


def open_table(file: TableFile, *, decimals_as_text: bool = False) -> Table:
    path = file.path
    content = path.read_bytes()
    magic = content.startswith(_PARQUET_MAGIC) and content.endswith(_PARQUET_MAGIC)
    if not magic and path.suffix.lower() != ".parquet":
        text = DelimitedText(content, file)
        return Table(str(path), text.read(), text.locate, text.separator)
    typed = _read_parquet(path, content)
    if decimals_as_text:
        fields = [
            f.with_type(pa.string()) if pa.types.is_decimal(f.type) else f for f in typed.schema
        ]
        typed = typed.cast(pa.schema(fields))
    return Table(str(path), typed, lambda row: f"{path}, row {row + 1}")


def is_number(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_number(kind.value_type)
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _read_parquet(path: Path, content: bytes) -> pa.Table:
    try:
        return pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{path} is not a whole Parquet file: {error}") from None

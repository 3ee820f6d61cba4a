import warnings
from pathlib import Path

import pytest

from trainer_data.readers.tables import open_table
from trainer_data.sets.kinds import Csv


@pytest.fixture
def read():
    """Opens a text with these keys. Gives its rows, the header first, and all that was said."""

    def read(text, **keys):
        Path("t.csv").write_text(text, encoding="utf-8")
        with warnings.catch_warnings(record=True, action="always") as caught:
            table = open_table(Csv.parse({"path": Path("t.csv"), **keys}).file)
        columns = [[name, *table.text(name).to_pylist()] for name in table.names]
        rows = [",".join(row) for row in zip(*columns, strict=True)]
        return rows, " ".join(str(warning.message) for warning in caught)

    return read

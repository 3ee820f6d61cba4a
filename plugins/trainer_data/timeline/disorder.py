"""Notices a table whose rows are not one series in order of time, where no key says otherwise."""

import numpy as np

from trainer.api import DataError, warn
from trainer_data.encoders.cells import Cells
from trainer_data.encoders.dates import holds_dates
from trainer_data.readers.table_file import how_to_set
from trainer_data.timeline.order import Timeline
from trainer_data.timeline.times import Times


def warn_of_disorder(cells: Cells) -> None:
    """The first column of dates is asked."""
    name = next((name for name in cells.table.names if _holds_dates(cells, name)), None)
    if name and (problem := _disorder(cells, name)):
        warn(f"{problem} Windows take the rows as they come. Set {how_to_set('time', name)}")


def _holds_dates(cells: Cells, name: str) -> bool:
    try:
        return holds_dates(cells, cells.table.find(name))
    except DataError:
        return False


def _disorder(cells: Cells, name: str) -> str:
    try:
        times = Times(cells, [name], None)
        if (is_back := np.diff(times.values) < 0).any():
            row = cells.describe(name, int(is_back.argmax()) + 1)
            return f"{row} is earlier than the row above: another order, or another series."
        if (is_same := np.diff(times.values) == 0).any():
            row = cells.describe(name, int(is_same.argmax()) + 1)
            return f"{row} is also in the row above, as if there were several series."
        return Timeline(cells, times, ()).describe_gaps()
    except DataError:  # Dates that cannot be read, or are irregular, were never asked for.
        return ""

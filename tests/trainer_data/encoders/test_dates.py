from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest

from trainer.api import DataError
from trainer_data.encoders.cells import Cells
from trainer_data.encoders.dates import NO_DATE, find_order, holds_dates, seconds
from trainer_data.readers.tables import Table


def column(*values, kind=None):
    table = Table("t", pa.table({"when": pa.array(values, kind)}), lambda row: f"line {row + 2}")
    return Cells(table, [], None)


def since_1970(*times):
    return np.array(times, "datetime64[s]").view(np.int64).tolist()


SPELLINGS = {
    "2024-03-04": [
        "2024-03-04",
        "2024/3/4",
        "2024.03.04",
        "04.03.2024",
        "4/3/24",
        "04-Mar-24",
        "4 Mar 2024",
        "March 4, 2024",
        "Monday, March 4th, 2024",
        "04MAR2024",
        "20240304",
    ],
    "2024-03-04T14:05": [
        "2024-03-04 14:05",
        "2024-03-04T14:05:00.987Z",
        "4/3/24 2:05 PM",
        "2024-03-04 14:05:00-08:00",
        "Mon, 04 Mar 2024 14:05:00 GMT",
        "2024-03-04 14:05:00+0530",
    ],
    "2024-03-04T00:05": ["4/3/2024 12:05 a.m."],
    "2024-03-05": ["2024-03-04 24:00"],
    "2024-04-01": ["2024-04", "2024 Q2", "Q2-2024", "Apr 2024", "04/2024", "2024M04"],
    "2024-01-01": ["2024", "2024.0"],
    "1969-12-31T23:59:59": ["1969-12-31 23:59:59.5", "31/12/69 23:59:59"],
    "NaT": ["", "NA", "NaT"],
}


@pytest.mark.parametrize("meant", SPELLINGS)
def test_spellings_mean_the_same_alone_and_in_one_column(meant):
    texts = SPELLINGS[meant]
    assert seconds(column(*texts), "when", "day_first").tolist() == since_1970(meant) * len(texts)
    for text in texts:
        assert seconds(column(text), "when", "day_first").tolist() == since_1970(meant), text


def test_typed_columns_show_their_own_clock():
    local = datetime(2024, 7, 4, 14, 5, tzinfo=ZoneInfo("Europe/Athens"))
    expected = [*since_1970("2024-07-04T14:05"), NO_DATE]
    for values in (local, None), (local.replace(tzinfo=None), None), (str(local), ""):
        assert holds_dates(column(*values), "when")
        assert seconds(column(*values), "when", None).tolist() == expected
    for day in date(2024, 7, 4), 20240704:
        assert seconds(column(day), "when", None).tolist() == since_1970("2024-07-04")


@pytest.mark.parametrize(
    ("texts", "order"),
    [
        (["03/04/2024", "13/04/2024"], "day_first"),
        (["03/04/2024", "04/13/2024"], "month_first"),
        (["01/01/2024", "4 Mar 2024", "2024-03-04"], None),
    ],
)
def test_one_date_shows_the_order(texts, order):
    assert find_order(column(*texts), "when", None) == order


@pytest.mark.parametrize("texts", [["1/1/24", "3/4/24"], ["1/1/24", "13/4/24", "4/13/24"]])
def test_an_open_or_contradicted_order_is_named(texts):
    with pytest.raises(DataError, match=r"line 3.*date_order"):
        find_order(column(*texts), "when", None)
    with pytest.raises(DataError, match=r"line 3.*date_order"):
        seconds(column(*texts), "when", None)


@pytest.mark.parametrize(
    "text",
    [
        "2023-02-29",
        "31 Feb 2024",
        "2024-03-04 25:00",
        "2024-03-04 10:60",
        "10:30",
        "3/4/24 14:00 PM",
        "soon",
        "4/13/24",
    ],
)
def test_what_is_no_date_is_named(text):
    with pytest.raises(DataError, match=f'line 3: "{text}".* is not a date'):
        seconds(column("2024-03-04", text), "when", "day_first")


@pytest.mark.parametrize(
    ("texts", "dates"),
    [
        (["2024-03-04", "", "", "", "4 Mar 2024", "soon"], True),
        (["2024-03", "2024-04"], True),
        (["2010-11", "2011-12", "2012-13"], False),
        (["1.2.10", "1.3.11"], False),
        (["2024", "20240304"], False),
        (["March", "May"], False),
        (["12:30", "14:00"], False),
        (["", ""], False),
    ],
)
def test_dates_are_told_from_other_text(texts, dates):
    assert holds_dates(column(*texts), "when") == dates


@pytest.mark.parametrize("marker", ["1900-01-31", "1/31/1900", "1900-01-31 00:00:00", "19000131"])
@pytest.mark.parametrize(
    "values",
    [
        [datetime(1900, 1, 31), datetime(2000, 1, 1)],
        [date(1900, 1, 31), date(2000, 1, 1)],
        ["31.01.1900", "01.01.2000"],
    ],
)
def test_markers_match_dates_by_value(marker, values):
    table = Table("t", pa.table({"when": values}), str, missing_values=[marker, "2000", "gone"])
    assert seconds(Cells(table, [], None), "when", None).tolist() == since_1970("NaT", "2000-01-01")

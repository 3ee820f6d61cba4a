"""Steps are found and continued as pandas makes them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainer_data.timeline.steps import find_step

STEPS = {
    "15min": ("15 minutes", [96]),
    "h": ("1 hour", [24, 168]),
    "D": ("1 day", [7]),
    "B": ("1 business day", [5]),
    "bh": ("1 business hour", [8, 40]),
    "W": ("1 week", [52]),
    "4W": ("4 weeks", []),
    "MS": ("1 month", [12]),
    "ME": ("1 month", [12]),
    "BME": ("1 month", [12]),
    "BMS": ("1 month", [12]),
    "QE": ("1 quarter", [4]),
    "YS": ("1 year", []),
}


def seconds(times):
    return np.asarray(times, "datetime64[s]").astype(np.int64)


def step_of(times, are_dates=True):
    return find_step(times[:-1], times[1:], are_dates=are_dates).anchored(times, 0 * times)


@pytest.mark.parametrize("frequency", STEPS)
@given(start=st.dates(pd.Timestamp("1950").date(), pd.Timestamp("2030").date()), data=st.data())
def test_it_goes_on_as_pandas_does_in_spite_of_absent_rows(frequency, start, data):
    times = seconds(pd.date_range(start, periods=220, freq=frequency))
    absent = data.draw(st.lists(st.integers(1, 198), max_size=3))
    step = step_of(np.delete(times[:200], absent))

    assert (str(step), step.seasons) == STEPS[frequency]
    np.testing.assert_array_equal(step.after(times[199:200], np.arange(1, 21)), times[200:])
    np.testing.assert_allclose(np.diff(step.position(times)), 1, atol=1e-6)


def test_the_30th_of_each_month_gives_way_to_february():
    step = step_of(seconds(["2023-09-30", "2023-10-30", "2023-11-30", "2023-12-30"]))
    expected = seconds(["2024-01-30", "2024-02-29", "2024-03-30"])
    np.testing.assert_array_equal(step.after(seconds(["2023-12-30"]), np.arange(1, 4)), expected)


def test_a_holiday_does_not_move_the_weeks_after_it():
    times = seconds([*pd.date_range("2023-01-06", periods=20, freq="W-FRI"), "2023-05-25"])
    np.testing.assert_array_equal(step_of(times).after(times[-1:], 1), seconds(["2023-06-02"]))


def test_rounded_fractions_of_a_year_have_their_true_step():
    step = step_of((2000 + np.arange(100) / 12).round(2), are_dates=False)
    assert step.size == pytest.approx(1 / 12, rel=1e-3)

import numpy as np
import pandas as pd
import torch
from hypothesis import given
from hypothesis import strategies as st

from trainer_data.network.embeddings import Calendar

YEAR_1, YEAR_9999 = -62_135_596_800, 253_402_300_799


def parts_of(seconds):
    return Calendar.parse({"origins": [0]}).build(())(torch.tensor(seconds).view(-1, 1)).numpy()


@given(st.lists(st.integers(YEAR_1, YEAR_9999) | st.integers(-(10**9), 3 * 10**9), min_size=1))
def test_the_parts_are_those_of_pandas(seconds):
    times = pd.DatetimeIndex(np.array(seconds, "datetime64[s]"))
    hours = times.hour + times.minute / 60 + times.second / 3600
    expected = [
        np.divide(seconds, 86_400),
        times.month - 1,
        times.day - 1,
        times.day_of_week,
        hours,
    ]
    np.testing.assert_allclose(parts_of(seconds), np.stack(expected, 1), rtol=1e-6)


def test_a_missing_date_has_no_parts():
    assert np.isnan(parts_of([np.iinfo(np.int64).min])).all()

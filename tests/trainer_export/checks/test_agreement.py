import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainer_export.checks.agreement import Agreement


def test_the_figures_add_up_over_batches():
    agreement = Agreement().add([3.0], [3.0]).add([4.0, 0.0], [4.0, 0.5])
    assert agreement.max_error == 0.5
    assert agreement.relative_error == 0.125
    assert agreement.snr == pytest.approx(20)
    assert agreement.cosine == pytest.approx(5 / math.sqrt(25.25))


@given(st.lists(st.floats(width=32)))
def test_equal_tensors_agree_whatever_they_hold(values):
    agreement = Agreement().add(values, values)
    assert (agreement.max_error, agreement.snr) == (0, math.inf)
    assert agreement.cosine == pytest.approx(1)


@given(st.lists(st.tuples(st.floats(width=32), st.floats(width=32)), min_size=1))
def test_no_figure_is_ever_nan(pairs):
    agreement = Agreement().add(*np.transpose(pairs))
    assert not np.isnan([agreement.relative_error, agreement.cosine, agreement.snr]).any()


@pytest.mark.parametrize("found", [[math.nan], [math.inf], [1.0, 1.0]])
def test_what_has_no_distance_is_infinitely_far(found):
    assert Agreement().add([1.0], found).max_error == math.inf

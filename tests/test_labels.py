import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_dib._labels import describe_set, significant, spell


@pytest.mark.parametrize(
    ("values", "members", "n_ordered", "label"),
    [
        (range(24), [7, 8, 9, 16, 17, 18, 19], 24, "7–9, 16–19"),
        ([0, 1, 2, np.nan], [1, 2, 3], 3, "1–2, missing"),
        ([-2.5, -1.0, 0.123456], [0, 1, 2], 3, "-2.5 to 0.123"),
        (["a", "b", "c"], [0, 1], 0, "a, b"),
        (["missing", np.nan], [0, 1], 0, "missing, (missing)"),
        (pd.date_range("2020-01-01", periods=3), [0, 1], 3, "2020-01-01 to 2020-01-02"),
        (pd.to_timedelta(["90min", "2D"]), [0, 1], 2, "01:30:00 to 2 days"),
        ([(0, "a"), (1, np.nan)], [0, 1], 0, "(0, a), (1, missing)"),
    ],
)
def test_sets_read_well(values, members, n_ordered, label):
    assert describe_set(spell(values), members, n_ordered) == label


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), unique=True, max_size=10))
def test_different_numbers_are_spelt_differently(values):
    assert len(set(spell(values))) == len(values)


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [(9.96, 1, "10"), (999.7, 3, "1,000"), (-15440.2, 4, "-15,440"), (0.12345, 3, "0.123")],
)
def test_rounding_up_to_a_power_of_ten_brings_no_exponent(value, digits, text):
    assert significant(value, digits, ",") == text


@given(st.floats(1e-3, 1e14), st.integers(1, 15))
def test_everyday_numbers_are_written_out_in_their_digits(value, digits):
    text = significant(value, digits)
    assert "e" not in text
    assert float(text) == pytest.approx(value, rel=10.0 ** (1 - digits))

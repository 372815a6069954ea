import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from sklearn_dib import datasets


@pytest.mark.parametrize(
    "make",
    [
        datasets.make_gaussian_table,
        datasets.make_interventions,
        datasets.make_xor,
        datasets.make_boolean_circuit,
        lambda n, **seed: datasets.make_l2x_table("switch", n, **seed),
    ],
)
def test_generators_are_seeded(make):
    first, again, other = (make(50, random_state=seed) for seed in (0, 0, 1))
    pd.testing.assert_frame_equal(first[0], again[0])
    pd.testing.assert_series_equal(first[1], again[1])
    assert not first[0].equals(other[0])


@pytest.mark.parametrize("bits", [0.2, 1, 3, 8])
def test_gaussian_limit_is_the_best_allocation(bits):
    variances = np.square([1, 0.6, 0.3, 0.15, 0.3])
    variances /= variances.sum()
    best = minimize(
        lambda rates: variances[-1] + variances[:-1] @ 4.0**-rates,
        np.full(4, bits / 4),
        bounds=[(0, None)] * 4,
        constraints={"type": "eq", "fun": lambda rates: rates.sum() - bits},
        tol=1e-12,
    )
    assert datasets.gaussian_error_limit(bits) == pytest.approx(best.fun, rel=1e-5)


def test_switch_marks_the_branch_that_its_last_column_picks():
    X, _, relevant = datasets.make_l2x_table("switch", 2000, random_state=0)
    assert (relevant.sum(axis=1) == 5).all()
    assert ((X["x9"] > 0) == relevant["x0"]).mean() > 0.99
    assert (datasets.median_rank(relevant + X.abs() / 100, relevant) == 3).all()


def test_unknown_kind():
    with pytest.raises(ValueError, match="kind must be"):
        datasets.make_l2x_table("spiral")

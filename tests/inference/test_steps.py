"""Each step of the inference against its formula, or against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from benchmarks.plain_regressions import regress
from sklearn_dib import DIBRegressor
from sklearn_dib._glm.fixed_effects import Factor
from sklearn_dib._glm.forward import ForwardSelection
from sklearn_dib._glm.projection import Regressors
from sklearn_dib._inference.conditional_tests import joined
from sklearn_dib._inference.scores import n_directions
from sklearn_dib._likelihoods.families import Gaussian
from sklearn_dib._table.serial import autocorrelations, variance_factors

seeds = st.integers(0, 2**16)


def left_by_least_squares(terms, values, weights):
    roots = np.sqrt(weights)
    return values - np.linalg.lstsq((terms * roots).T, (values * roots).T)[0].T @ terms


@settings(max_examples=10)
@given(seeds)
def test_absorbed_levels_leave_what_a_flag_for_each_would(seed):
    rng = np.random.default_rng(seed)
    terms, values, weights = *rng.normal(size=(2, 3, 200)), rng.uniform(0.5, 2, 200)
    cells = [rng.permutation(200) % count for count in (7, 12)]
    expansion = Gaussian(np.zeros(200), weights).expand(np.zeros(200))
    regressors = Regressors(expansion, terms, [Factor(0, cells[0]), Factor(1, cells[1])])
    with_flags = np.vstack([terms, *(np.eye(c.max() + 1)[c].T for c in cells)])
    np.testing.assert_allclose(
        regressors.projection(np.arange(3)).left_of(values),
        left_by_least_squares(with_flags, values, weights),
        atol=1e-6,
    )


@settings(max_examples=10)
@given(seeds)
def test_a_terms_gain_is_what_a_refit_with_it_saves(seed):
    rng = np.random.default_rng(seed)
    terms, targets = rng.normal(size=(6, 50)), rng.normal(size=(2, 50))
    terms[5] = terms[0] - terms[3]
    gram, totals = terms @ terms.T, np.square(targets).sum(axis=1)
    selection = ForwardSelection(gram.__getitem__, gram.diagonal(), terms @ targets.T, totals)
    selection.take(np.array([0, 1]))
    selection.take(np.array([3]))

    def squares(taken):
        return np.square(left_by_least_squares(terms[taken], targets, np.ones(50))).sum(axis=1)

    saved = [squares([0, 1, 3]) - squares([0, 1, 3, term]) for term in range(6)]
    np.testing.assert_allclose(selection.gains(1e-6), saved, atol=1e-6)


@pytest.mark.parametrize("memories", [(0, 0.9), (0.5, 0.5), (0.8, 0.9)])
def test_bartletts_factor_is_that_of_two_autoregressions(memories):
    noise = np.random.default_rng(0).normal(size=(2, 100_000))
    first, second = (lfilter([1], [1, -m], each) for m, each in zip(memories, noise, strict=True))
    product = np.prod(memories)
    factor = variance_factors(autocorrelations(first), autocorrelations(second))
    assert factor == pytest.approx((1 + product) / (1 - product), rel=0.08)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("grouped", [False, True])
def test_the_interval_is_the_sandwichs_where_the_plain_one_is_far_off(grouped, seed):
    rng, groups = np.random.default_rng(seed), np.arange(1500) // 10
    x, other, noise = rng.normal(size=(3, 150))[:, groups] * grouped + rng.normal(size=(3, 1500))
    y, X = x + other + noise * (1 if grouped else np.abs(x)), pd.DataFrame({"x": x, "w": other})
    estimate, low, high, _ = regress(
        DIBRegressor(), X, y, {"groups": groups} if grouped else {}
    ).effects[0]
    ols = sm.OLS(y, sm.add_constant(X))
    robust = (
        ols.fit(cov_type="cluster", cov_kwds={"groups": groups})
        if grouped
        else ols.fit(cov_type="HC2")
    )
    assert robust.bse["x"] > 1.4 * ols.fit().bse["x"]
    assert estimate == pytest.approx(robust.params["x"], abs=robust.bse["x"] / 2)
    assert (high - low) / 2 == pytest.approx(1.96 * robust.bse["x"], rel=0.12)


@pytest.mark.parametrize("seed", range(3))
def test_double_selection_removes_a_confounder_that_no_line_shows(seed):
    a, b, own, noise = np.random.default_rng(seed).normal(size=(4, 1000))
    X = pd.DataFrame({"treated": a * b + own, "a": a, "b": b})
    y = 0.5 * X["treated"] + a * b + noise
    assert sm.OLS(y, sm.add_constant(X)).fit().params["treated"] > 0.9
    assert regress(DIBRegressor(), X, y).effects[0, 0] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("n_made", [1, 2, 4])
def test_joined_tests_spend_their_whole_level_and_no_more(n_made):
    p_values = np.random.default_rng(0).random((4_000, 4, 2))
    p_values[:, n_made:] = np.nan
    rate = np.mean([joined(each[:3], each[3]) < 0.05 for each in p_values])
    assert rate == pytest.approx(0.05, abs=0.008)


def test_copies_of_a_score_count_as_one_direction():
    assert n_directions(np.eye(4)) == pytest.approx(4)
    assert n_directions(np.kron(np.eye(2), np.ones((3, 3)))) == pytest.approx(2)

"""Series, groups, sorted rows and many levels. The benchmark ``designs`` has more draws."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import binom
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning

from benchmarks.designs import DESIGNS
from benchmarks.plain_regressions import regress
from sklearn_dib import DIBRegressor
from sklearn_dib._glm.regression import fit_glm
from sklearn_dib._likelihoods.families import Cox, Gaussian


def findings(case):
    return regress(case.model, case.X, case.y, case.metadata)


@pytest.mark.parametrize("name", DESIGNS)
def test_few_idle_columns_pass_and_true_effects_are_covered(name):
    """The targets are 10% and 88%. Each bound is what those rates give 99 times in 100."""
    passed, missed = [], []
    for seed in range(3 if name.startswith("stores") else 12):
        case = DESIGNS[name](np.random.default_rng(seed))
        found = findings(case)
        passed += list(found.unique[case.idle] < 0.05)
        for column, slope in case.slopes.items():
            place = case.X.columns.get_loc(column)
            if slope is None:
                assert found.unique[place] < 1e-4
            else:
                [(low, high)] = found.effects[found.features == place, 1:3]
                missed.append(not low <= slope <= high)
    assert sum(passed) <= binom.ppf(0.99, len(passed), 0.1)
    assert sum(missed) <= binom.ppf(0.99, len(missed), 0.12)


@pytest.mark.parametrize("name", ["walks", "AR(0.9)", "unnamed groups, blurred"])
def test_the_order_widens_an_interval_and_moves_no_estimate(name):
    rng = np.random.default_rng(0)
    case = DESIGNS[name](rng)
    in_order, shuffled = (
        findings(case.in_order(rows)).effects
        for rows in (np.arange(len(case.y)), rng.permutation(len(case.y)))
    )
    np.testing.assert_allclose(in_order[:, 0], shuffled[:, 0], rtol=1e-9)
    assert (np.diff(in_order[:, 1:3]) / np.diff(shuffled[:, 1:3])).max() > 1.3


@pytest.mark.parametrize("name", [name for name in DESIGNS if name.startswith("sorted")])
def test_sorting_independent_rows_costs_no_power(name):
    for seed in range(5):
        low, high = findings(DESIGNS[name](np.random.default_rng(seed))).effects[0, 1:3]
        assert high - low == pytest.approx(2 * 1.96 / 1000**0.5, rel=0.2)


def test_a_shuffled_panel_gets_the_intervals_of_a_sorted_one():
    rng = np.random.default_rng(0)
    case = DESIGNS["panel of walks"](rng)
    shuffled = case.in_order(rng.permutation(len(case.y)))
    np.testing.assert_allclose(
        findings(case).effects[:4], findings(shuffled).effects[:4], atol=0.02
    )


def test_any_target_and_any_column_can_show_a_series():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 260)), rng.normal(size=(300, 3))
    X[:, -1], y[:, -1] = X[:, -1].cumsum(), y[:, -1].cumsum()
    assert regress(DIBRegressor(), X, y).design.leak.kind == "series"


def test_a_test_of_levels_does_not_depend_on_the_columns_place():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(997, 3)), columns=list("abc"))
    X["level"] = rng.choice(list("qrstuvwxyz"), 997)
    y = X["a"] + 0.3 * (X["level"] < "t") + rng.normal(size=997)
    last, first = regress(DIBRegressor(), X, y), regress(DIBRegressor(), X.iloc[:, ::-1], y)
    np.testing.assert_allclose(last.unique, first.unique[::-1], rtol=1e-3)


def test_classes_that_are_weighted_back_give_the_odds_of_all_rows():
    rng = np.random.default_rng(0)
    flag = rng.random(200_000) < 0.5
    chances = np.array([[0.7, 0.25, 0.05], [0.4, 0.57, 0.03]])
    y = (rng.random((200_000, 1)) > chances[flag * 1].cumsum(axis=1)).sum(axis=1)
    rates = np.array([0.03, 0.05, 0.5])[y]
    kept = rng.random(200_000) < rates
    X = pd.DataFrame({"flag": flag, "idle": rng.normal(size=200_000)})[kept]
    model = DESIGNS["sampled classes"](rng).model
    found = regress(model, X, y[kept], {"sample_weight": 1 / rates[kept]})
    truth = np.diff(np.log(chances / (1 - chances)), axis=0)[0]
    np.testing.assert_allclose(found.effects[found.features == 0, 0], truth, atol=0.12)


def test_events_in_one_period_are_a_complementary_log_log_model():
    flag = np.arange(4000) % 2
    event = np.arange(4000) // 2 < np.where(flag, 1700, 900)
    family = Cox(np.column_stack([np.ones(4000), event]), np.ones(4000))
    fit = fit_glm(family, np.array([np.ones(4000), flag]))
    assert fit.coefficients[1, 0] == pytest.approx(np.log(np.log(0.15) / np.log(0.55)), abs=0.005)


def test_a_regression_that_fails_says_so():
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        fit_glm(Gaussian(np.array([1, np.nan]), np.ones(2)), np.ones((1, 2)))


def test_a_confounder_among_many_columns_of_many_levels_is_absorbed():
    rng = np.random.default_rng(0)
    codes = rng.integers(40, size=(3000, 16))
    effect = rng.normal(size=40)[codes[:, -1]]
    X = pd.DataFrame(codes.astype(str)).rename(columns=str)
    X.insert(0, "price", effect + rng.normal(size=3000) / 2)
    found = regress(DIBRegressor(), X, effect + rng.normal(size=3000))
    low, high = found.effects[0, 1:3]
    assert -0.15 < low < 0 < high < 0.15
    assert found.unique[-1] < 1e-10 and found.unique[:-1].min() > 1e-3


def test_other_units_move_no_estimate():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X = X[:, :4]  # the blood measures all but determine each other
    plain, other = (regress(DIBRegressor(), each, y).effects for each in (X, 2.54 * X + 7))
    other[np.arange(4) != 1, :3] *= 2.54  # the effect of sex is a difference
    np.testing.assert_allclose(other[:, :3], plain[:, :3], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_cycle_with_a_jagged_effect_keeps_its_power_in_a_series(seed):
    rng, hour = np.random.default_rng(seed), np.arange(3000) % 24
    drift, idle = lfilter([1], [1, -0.9], rng.normal(size=(2, 3000)))
    y = 6 * np.isin(hour, [8, 17, 18]) + drift
    found = regress(DIBRegressor(), pd.DataFrame({"hour": hour, "idle": idle}), y)
    assert found.unique[0] < 1e-4
    low, high = found.effects[0, 1:3]
    assert 0 < low < np.polyfit(hour, y - drift, 1)[0] < high

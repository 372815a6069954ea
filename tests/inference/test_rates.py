"""Error rates, power and coverage of the regressions. The benchmarks check whole fits."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import binom
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.class_weight import compute_sample_weight

from benchmarks.plain_regressions import regress
from sklearn_dib import DIBClassifier, DIBRegressor, DIBSurvival


def draws(design, count):
    return [regress(*design(np.random.default_rng(seed))) for seed in range(count)]


def holds(p_values, rate=0.05):
    """No more pass than a true ``rate`` gives 99 times in 100."""
    return np.sum(np.less(p_values, 0.05)) <= binom.ppf(0.99, np.size(p_values), rate)


def outcome(kind, link, rng):
    if kind == "classes":
        return DIBClassifier(), rng.random(len(link)) < expit(link)
    if kind == "many classes":
        return DIBClassifier(), np.digitize(link + rng.logistic(size=len(link)), [-3, 0, 1])
    if kind == "counts":  # overdispersed
        return DIBRegressor(loss="poisson"), rng.poisson(
            np.exp(link) * rng.gamma(3, 1 / 3, len(link))
        )
    if kind == "survival":
        time, end = rng.exponential(np.exp(-link)), rng.exponential(2, len(link))
        return DIBSurvival(), np.column_stack([np.minimum(time, end), time < end])
    loss = "quantile" if kind == "quantile" else "squared_error"
    return DIBRegressor(loss=loss, quantile=0.8), link + rng.normal(size=len(link))


@pytest.mark.parametrize(
    "kind", ["numbers", "classes", "many classes", "counts", "survival", "quantile"]
)
def test_idle_columns_pass_one_time_in_twenty(kind):
    def design(rng):
        X = np.column_stack([rng.normal(size=(300, 3)), rng.random((300, 2)) < [0.5, 0.05]])
        X = np.column_stack([X, rng.lognormal(size=300), rng.integers(6, size=300)])
        model, y = outcome(kind, X[:, 0], rng)
        return model.set_params(categorical_features=[6]), X, y

    found = draws(design, 30)
    assert max(each.unique[0] for each in found) < 0.01
    assert holds([each.unique[1:] for each in found])
    assert holds([each.alone[1:] for each in found])


def survey(rng):
    X, y = rng.integers(4, size=(400, 4)), rng.integers(2, size=400)
    return DIBClassifier(), X, y, {"sample_weight": rng.lognormal(6, 1, 400).round()}


def balanced(rng):
    X, y = rng.random((1500, 4)), rng.random(1500) < 0.02
    return DIBClassifier(), X, y, {"sample_weight": compute_sample_weight("balanced", y)}


def walks(cv):
    def design(rng):
        series = rng.normal(size=(400, 5)).cumsum(axis=0)
        return DIBRegressor(cv=cv), series[:, :4], series[:, 4]

    return design


def groups(declared):
    def design(rng):
        group = np.arange(450) // 15
        X, y = rng.normal(size=(30, 4))[group], rng.normal(size=30)[group] + rng.normal(size=450)
        return DIBRegressor(), X, y, {"groups": group} if declared else {}

    return design


@pytest.mark.parametrize(
    ("design", "rate"),
    [
        (survey, 0.05),
        (balanced, 0.05),
        (walks(TimeSeriesSplit()), 0.05),
        (groups(declared=True), 0.05),
        (walks("auto"), 0.1),
        (groups(declared=False), 0.1),
    ],
    ids=["survey", "balanced", "walks", "groups", "undeclared walks", "undeclared groups"],
)
def test_weights_series_and_groups_hold_the_rate(design, rate):
    found = draws(design, 40)
    assert holds([each.unique for each in found], rate)
    assert holds([each.alone for each in found], rate)


@pytest.mark.parametrize(
    "shape",
    [lambda a, b: a, lambda a, b: a**2, lambda a, b: a > 0.5, lambda a, b: a * b],
    ids=["line", "square", "step", "product"],
)
def test_an_echo_is_not_unique(shape):
    def design(rng):
        a, b, blur, noise = rng.normal(size=(4, 500))
        X = np.column_stack([shape(a, b) + 0.3 * blur, a, b])
        return DIBRegressor(), X, 2 * shape(a, b) + noise

    found = draws(design, 40)
    assert holds([each.unique[0] for each in found])
    assert max(each.alone[0] for each in found) < 1e-6


def test_an_echo_of_a_threshold_is_not_unique_among_many_rows_or_without_noise():
    def many_rows(rng):
        cause, blur, noise = rng.normal(size=(3, 40_000))
        X = np.column_stack([(cause > 0.5) + 0.3 * blur, cause])
        return DIBRegressor(), X, 4 * (cause > 0.5) + noise

    def noiseless(rng):
        cause, other = rng.normal(size=(2, 1_000))
        X = np.column_stack([(cause > 0) ^ (rng.random(1_000) < 0.1), cause, other > 0])
        return DIBClassifier(), X, (cause > 0) & (other > 0)

    for found in (draws(many_rows, 4), draws(noiseless, 25)):
        assert holds([each.unique[0] for each in found])
        assert holds([each.effects[0][3] for each in found])
        assert max(each.unique[1] for each in found) < 1e-3


@pytest.mark.parametrize("n_rows", [2_000, 4_000])
@pytest.mark.parametrize("echo", ["flag", "number", "site"])
def test_an_echo_cannot_take_the_place_of_fixed_effects_in_a_noiseless_rule(echo, n_rows):
    def design(rng):
        cause, other, blur = rng.normal(size=(3, n_rows))
        if echo == "site":
            site = rng.integers(100, size=n_rows)
            X = np.column_stack([(site % 2) ^ (blur > 1.3), site, other > 0])
            return DIBClassifier(categorical_features=[1]), X, (site % 2 > 0) & (other > 0)
        first = (cause > 0) + 0.3 * blur if echo == "number" else (cause > 0) ^ (blur > 1.3)
        X = np.column_stack([first, cause, other > 0])
        return DIBClassifier(), X, (cause > 0) & (other > 0)

    found = draws(design, 15)
    assert holds([each.unique[0] for each in found])
    assert holds([each.effects[0][3] for each in found])
    assert np.median([each.unique[1:].max() for each in found]) < 1e-3


def test_a_marker_that_reflects_small_sites_adds_nothing():
    def design(rng):
        site = rng.permutation(np.repeat(np.arange(100), [20] * 20 + [4] * 80))
        level, blur, noise = rng.normal(size=100)[site], *rng.normal(size=(2, 720))
        model = DIBRegressor(given=[1], categorical_features=[1])
        return model, np.column_stack([level + blur / 2, site]), 2 * level + noise

    found = draws(design, 30)
    assert holds([each.unique[0] for each in found])
    assert holds([each.alone[0] for each in found])


@pytest.mark.parametrize("n_rows", [1_000, 60_000])
def test_an_effect_at_z_5_is_found_at_any_size(n_rows):
    def design(rng):
        X = np.column_stack([rng.integers(2, size=n_rows), rng.normal(size=(n_rows, 2))])
        return DIBRegressor(), X, X[:, 1] + 10 / n_rows**0.5 * X[:, 0] + rng.normal(size=n_rows)

    assert max(each.unique[0] for each in draws(design, 3)) < 0.05


def test_a_series_keeps_its_power():
    def design(rng):
        series = lfilter([1], [1, -0.9], rng.normal(size=(500, 3)), axis=0)
        return DIBRegressor(), series[:, :2], 0.65 * series[:, 0] + series[:, 2]

    assert max(each.unique[0] for each in draws(design, 5)) < 0.01


@pytest.mark.parametrize("kind", ["numbers", "classes", "counts", "survival"])
def test_a_log_ratio_is_covered_under_a_curved_confounder(kind):
    def design(rng):
        age, idle = rng.normal(size=(2, 800))
        treated = rng.random(800) < expit(age**2 - 1)
        model, y = outcome(kind, 0.5 * np.minimum(age**2, 4) - 0.6 * treated, rng)
        return model, np.column_stack([treated, age, idle]), y

    estimates, low, high, _ = np.transpose([each.effects[0] for each in draws(design, 40)])
    assert abs(estimates.mean() + 0.6) < 0.06
    assert np.sum((low > -0.6) | (high < -0.6)) <= binom.ppf(0.99, 40, 0.05)
    assert np.mean(high - low) / 3.92 == pytest.approx(estimates.std(), rel=0.3)

"""Real against chance. The benchmarks make the same checks over many more draws."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binom
from sklearn.frozen import FrozenEstimator

from sklearn_dib import DIBClassifier, DIBRegressor, DIBSelector, NoSignalWarning
from sklearn_dib.datasets import make_gaussian_table


def selected(model, X, y, **params):
    return np.flatnonzero(DIBSelector(FrozenEstimator(model), **params).fit(X, y).support_).tolist()


@pytest.mark.parametrize("kind", [DIBRegressor, DIBClassifier])
def test_a_target_of_noise_is_said_to_be_so(kind):
    found = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = kind(n_steps=200, random_state=seed)
            model.fit(rng.normal(size=(200, 6)), rng.poisson(0.7, 200).clip(max=2))
        found.append(model.feature_importances_.any())
        assert [w.category for w in caught] == [NoSignalWarning] * (not found[-1])
        if not found[-1]:
            assert model.feature_summary_["p_value"].min() >= 0.05
            assert model.at(beta="sparse").pointwise_kl(np.zeros((1, 6))).iloc[0].sum() < 0.05
    assert sum(found) <= 1


def test_intervals_cover_the_true_shares_and_idle_columns_get_nothing():
    variances = np.square([1, 0.6, 0.3, 0.15, *[0] * 6])
    shares, covered, idle, idle_bits = variances / variances.sum(), [], [], []
    for seed in range(6):
        X, y = make_gaussian_table(500, noise=0.8, n_idle=6, random_state=seed)
        model = DIBRegressor(random_state=seed).fit(X, y)
        summary, bits = model.feature_summary_, model.at(beta="sparse").pointwise_kl(X).mean()
        low, high = summary["importance_low"], summary["importance_high"]
        covered.append(((low <= shares) & (shares <= high))[:4])
        idle.append(summary[4:])
        idle_bits.append(bits[4:].sum() / bits.sum())
        assert (high - low).max() < 0.25
        assert summary["p_value_unique"][:3].max() < 0.01
        assert summary["stand_in"].isna().all()
    idle = pd.concat(idle)
    assert np.mean(covered) >= 0.9
    assert idle["importance"].sum() / 6 < 0.02
    assert (idle["p_value"] < 0.05).mean() <= 0.06
    assert np.mean(idle_bits) < 0.08


@pytest.mark.parametrize("seed", range(3))
def test_a_weak_flag_beats_a_noise_number_and_a_random_code(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"flag": rng.integers(2, size=1000), "noise": rng.normal(size=1000)})
    X["code"] = pd.Categorical(rng.integers(50, size=1000))
    model = DIBClassifier(random_state=seed).fit(X, rng.random(1000) < 0.35 + 0.3 * X["flag"])
    assert model.feature_importances_[0] > 0.9


@pytest.mark.parametrize("copy", ["linear", "curved", "levels"])
def test_a_column_that_only_echoes_another_is_not_unique(copy):
    summaries = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        cause, other, blur, noise = rng.normal(size=(4, 500))
        echo = {
            "linear": cause + 0.3 * blur,
            "curved": cause**2 + 0.3 * blur,
            "levels": np.array([None, "b", "c", "d"])[np.digitize(cause + 0.1 * blur, [-1, 0, 1])],
        }[copy]
        X = pd.DataFrame({"cause": cause, "echo": echo, "other": other})
        y = cause + cause**2 + other + noise
        summaries.append(DIBRegressor(n_steps=300, random_state=seed).fit(X, y).feature_summary_)
    summary = pd.concat(summaries)
    assert (summary["p_value_unique"]["echo"] < 0.05).sum() <= 1
    assert summary["p_value_unique"]["echo"].min() > 0.005
    assert summary["p_value_unique"][["cause", "other"]].max() < 0.01
    assert set(summary["stand_in"]["echo"]) == {"cause"}


def test_the_rows_of_a_group_are_one_observation():
    passed = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        subject = np.repeat(np.arange(40), 10)
        X = np.column_stack([rng.normal(size=400), rng.normal(size=(40, 5))[subject]])
        y = 2 * X[:, 0] + rng.normal(size=40)[subject]
        model = DIBRegressor(n_steps=150, random_state=seed).fit(X, y, groups=subject)
        passed.append(model.feature_summary_["p_value"] < 0.05)
    assert np.all(passed, axis=0)[0]
    assert np.sum(passed, axis=0)[1:].sum() <= binom.ppf(0.95, 50, 0.05)


def test_idle_columns_that_go_by_group_get_few_bits():
    shares = []
    for seed in range(5):
        rng, subject = np.random.default_rng(seed), np.repeat(np.arange(40), 10)
        X = np.column_stack([rng.normal(size=400), rng.normal(size=(40, 5))[subject]])
        y = 2 * X[:, 0] + rng.normal(size=40)[subject]
        model = DIBRegressor(random_state=seed).fit(X, y, groups=subject)
        bits = model.at(beta="sparse").pointwise_kl(X).mean()
        shares.append(1 - bits["x0"] / bits.sum())
    assert np.mean(shares) < 0.08


def test_a_random_code_with_many_levels_gets_few_bits():
    shares = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"x": rng.normal(size=800), "code": rng.integers(45, size=800)})
        model = DIBRegressor(categorical_features=["code"], random_state=seed)
        model.fit(X, 0.5 * X["x"] + rng.normal(size=800))
        bits = model.at(beta="sparse").pointwise_kl(X).mean()
        shares.append(bits["code"] / bits.sum())
    assert np.mean(shares) < 0.15


def test_a_noisy_table_of_middle_size_is_judged_on_every_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 4))
    y = X[:, 0] / 2 + 6 / 8000**0.5 * X[:, 1] + rng.normal(size=8000)  # z = 6 for the second
    model = DIBRegressor(random_state=0).fit(X, y)
    assert model.settings_["n_members"] == 5
    assert (model.feature_summary_["p_value"] < 0.05).tolist() == [True, True, False, False]


def test_a_few_discrete_patterns_get_evidence():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 3))
    y = X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=2000)
    summary = DIBRegressor(random_state=0).fit(X, y).feature_summary_
    assert summary["importance"].tolist() == pytest.approx([0.8, 0.2, 0], abs=0.08)
    assert (summary["p_value"] < 0.05).tolist() == [True, True, False]


def test_the_evidence_ignores_how_many_checkpoints_are_kept(shop, quick_regressor):
    few, many = (quick_regressor(n_checkpoints=n).fit(*shop).feature_summary_ for n in (2, 80))
    pd.testing.assert_frame_equal(few, many)


def test_the_selector_keeps_a_threshold_that_a_mean_could_leak():
    X = np.random.default_rng(3).normal(size=(1000, 3))
    model = DIBClassifier(random_state=3).fit(X, X[:, 0] > 0)
    assert selected(model, X, None) == selected(model, X, None, fdr=0.1) == [0]
    with pytest.raises(ValueError, match="exclude each other"):
        selected(model, X, None, fdr=0.1, max_features=1)


def test_the_selector_keeps_the_causes_of_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 6))
    y = rng.random(4000) < expit(-4.5 + 1.5 * X[:, 0] + X[:, 1])
    assert selected(DIBClassifier(random_state=0).fit(X, y), X, y) == [0, 1]


@pytest.mark.filterwarnings("ignore::sklearn_dib.NoSignalWarning")
def test_rounding_in_an_empty_model_is_no_evidence():
    found = []
    for seed in range(8, 24):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(2000, 4)), rng.random(2000) < 0.3
        model = DIBClassifier(n_steps=100, validation_fraction=0.3, random_state=seed).fit(X, y)
        found.append(model._point.model.evidence.p_model)
    assert min(found) > 0.002

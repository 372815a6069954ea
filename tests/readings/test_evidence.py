"""Real against chance. Rates over many draws are in tests/inference and the benchmarks."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.utils.class_weight import compute_sample_weight

from sklearn_dib import (
    DependentRowsWarning,
    DIBClassifier,
    DIBDiscretizer,
    DIBRegressor,
    DIBSelector,
    NoSignalWarning,
)
from sklearn_dib.datasets import make_gaussian_table
from tests.conftest import QUICK


def selected(model, X, y, **params):
    return np.flatnonzero(DIBSelector(FrozenEstimator(model), **params).fit(X, y).support_).tolist()


@pytest.mark.parametrize("kind", [DIBRegressor, DIBClassifier])
def test_a_target_of_noise_is_said_to_be_so(kind):
    rng = np.random.default_rng(0)
    with pytest.warns(NoSignalWarning):
        model = kind(**QUICK).fit(rng.normal(size=(200, 6)), rng.poisson(0.7, 200).clip(max=2))
    assert not model.feature_importances_.any()
    assert model.feature_summary_.filter(like="p_value").min(axis=None) >= 0.05
    assert model.at(beta="sparse").pointwise_kl(np.zeros((1, 6))).iloc[0].sum() < 0.05


def test_intervals_cover_the_true_shares_and_idle_columns_get_nothing():
    variances = np.square([1, 0.6, 0.3, 0.15, *[0] * 6])
    X, y = make_gaussian_table(500, noise=0.8, n_idle=6, random_state=0)
    summary, shares = (
        DIBRegressor(random_state=0).fit(X, y).feature_summary_,
        variances / variances.sum(),
    )
    assert ((summary["importance_low"] <= shares) & (shares <= summary["importance_high"])).all()
    assert (summary["importance_high"] - summary["importance_low"]).max() < 0.25
    assert summary["p_value_unique"][:3].max() < 0.01
    assert summary["importance"][4:].sum() < 0.02
    assert summary["stand_in"].isna().all()


@pytest.mark.parametrize("copy", ["curved", "levels"])
def test_a_column_that_only_echoes_another_is_not_needed(copy):
    cause, other, blur, noise = np.random.default_rng(0).normal(size=(4, 500))
    echo = cause**2 + 0.3 * blur
    if copy == "levels":
        echo = np.array([None, "b", "c", "d"])[np.digitize(cause + 0.1 * blur, [-1, 0, 1])]
    X = pd.DataFrame({"cause": cause, "echo": echo, "other": other})
    summary = (
        DIBRegressor(**QUICK | {"n_steps": 200})
        .fit(X, cause + cause**2 + other + noise)
        .feature_summary_
    )
    assert (summary["verdict"] == "needed").tolist() == [True, False, True]
    assert summary["verdict"]["echo"] in ("shared", "covered")
    assert summary["stand_in"]["echo"] == "cause"


def test_only_the_network_can_show_that_a_parity_needs_its_inputs():
    X = np.random.default_rng(0).choice([-1.0, 1.0], (600, 4)) * np.linspace(1, 1.1, 600)[:, None]
    X = np.random.default_rng(0).permuted(X, axis=0)
    model = DIBClassifier(n_steps=600, cv=2, random_state=0).fit(X, X[:, :3].prod(axis=1) > 0)
    assert model.feature_summary_["verdict"].tolist() == ["needed"] * 3 + ["unproven"]


def test_balanced_weights_keep_a_rare_classes_signal_and_its_one_cut():
    rng = np.random.default_rng(2)
    X = rng.random((3000, 2))
    y = rng.random(3000) < np.where(X[:, 0] > 0.98, 0.3, 0.01)
    model = DIBClassifier(**QUICK).fit(X, y, compute_sample_weight("balanced", y))
    assert model.feature_summary_["verdict"].tolist() == ["needed", "unproven"]
    bins = DIBDiscretizer(DIBClassifier(class_weight="balanced", random_state=0)).fit(X, y).bins_
    assert bins["x0"]["upper"].tolist() == pytest.approx([0.98, np.inf], abs=0.01)


def test_the_rows_of_a_surveys_many_patterns_are_separate_observations():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 8)) < [0.5, 0.4, 0.3, 0.2, 0.2, 0.1, 0.1, 0.1]
    model = DIBClassifier(**QUICK | {"n_steps": 300}).fit(X, rng.random(8000) < expit(X[:, 0] - 1))
    assert model.feature_summary_["p_value_unique"].iloc[0] < 1e-50


def test_a_weak_flag_beats_a_noise_number_and_a_random_code():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"flag": rng.integers(2, size=1000), "noise": rng.normal(size=1000)})
    X["code"] = pd.Categorical(rng.integers(50, size=1000))
    model = DIBClassifier(random_state=0).fit(X, rng.random(1000) < 0.35 + 0.3 * X["flag"])
    assert model.feature_importances_[0] > 0.9


def test_idle_columns_that_go_by_group_get_few_bits():
    shares = []
    for seed in range(2):
        rng, subject = np.random.default_rng(seed), np.repeat(np.arange(40), 10)
        X = np.column_stack([rng.normal(size=400), rng.normal(size=(40, 5))[subject]])
        y = 2 * X[:, 0] + rng.normal(size=40)[subject]
        model = DIBRegressor(random_state=seed).fit(X, y, groups=subject)
        bits = model.at(beta="sparse").pointwise_kl(X).mean()
        shares.append(1 - bits["x0"] / bits.sum())
    assert np.mean(shares) < 0.08


def test_a_random_code_with_many_levels_gets_few_bits():
    shares = []
    for seed in range(2):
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
    model = DIBClassifier(n_steps=400, cv=2, random_state=3).fit(X, X[:, 0] > 0)
    assert selected(model, X, None) == selected(model, X, None, fdr=0.1) == [0]
    with pytest.raises(ValueError, match="exclude each other"):
        selected(model, X, None, fdr=0.1, max_features=1)


def test_the_selector_keeps_the_causes_of_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 6))
    y = rng.random(4000) < expit(-4.5 + 1.5 * X[:, 0] + X[:, 1])
    assert selected(DIBClassifier(random_state=0).fit(X, y), X, y) == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_a_stand_in_is_the_closest_column_and_never_a_faint_relative(seed):
    main, owners, faint, noise = np.random.default_rng(seed).normal(size=(4, 2000))
    X = pd.DataFrame({"main": main, "owners": owners + main / 4, "faint": faint + main / 4})
    X["renters"] = -X["owners"]
    summary = DIBRegressor(**QUICK).fit(X, main + noise).feature_summary_
    assert summary["verdict"].tolist() == ["needed", *["covered"] * 3]
    assert summary["stand_in"].tolist() == [None, "renters", None, "owners"]


def test_a_column_of_many_levels_stands_in_for_what_it_determines(quick_regressor):
    rng = np.random.default_rng(0)
    shop, effects = rng.integers(60, size=1200), rng.normal(size=60)
    X = pd.DataFrame({"shop": pd.Categorical(shop), "size": rng.normal(size=60)[shop]})
    with warnings.catch_warnings(action="ignore", category=DependentRowsWarning):
        model = quick_regressor().fit(X, effects[shop] + rng.normal(size=1200))
    assert model.feature_summary_["stand_in"]["size"] == "shop"

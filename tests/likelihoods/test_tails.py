"""Targets with a wild value or a long tail."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_pinball_loss

from sklearn_dib import DIBRegressor
from sklearn_dib._likelihoods.deviance import Deviance
from sklearn_dib._likelihoods.numbers import AbsoluteError


@pytest.mark.parametrize(("quantile", "wild"), [(0.5, 99_999), (0.9, 9_999), (0.5, -1e9)])
def test_one_wild_value_hardly_moves_a_quantile(quantile, wild):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(5600, 3))
    y = 10 + 2 * X[:, 0] + X[:, 1] + rng.normal(size=5600)
    loss = "absolute_error" if quantile == 0.5 else "quantile"
    model, errors = DIBRegressor(loss=loss, quantile=quantile, random_state=0), []
    for first in (y[0], wild):
        predicted = model.fit(X[:600], np.append(first, y[1:600])).predict(X[600:])
        errors.append(mean_pinball_loss(y[600:], predicted, alpha=quantile))
    assert errors[1] < 1.1 * errors[0]
    assert np.mean(y[600:] <= predicted) == pytest.approx(quantile, abs=0.04)
    assert model.feature_summary_["p_value"][:2].max() < 1e-6


@pytest.mark.parametrize(("quantile", "sign"), [(0.5, 1), (0.9, 1), (0.1, -1)])
def test_a_skewed_targets_quantile_covers_every_fifth(quantile, sign):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(12_000, 2))
    log = 5 + 2 * X[:, 0] + X[:, 1]
    y = sign * np.exp(log + 0.5 * rng.normal(size=len(X)))
    model = DIBRegressor(loss="quantile", quantile=quantile, random_state=0)
    predicted = model.fit(X[:2000], y[:2000]).predict(X[2000:])
    assert (sign * predicted > 0).all()
    by_fifth = pd.Series(y[2000:] <= predicted).groupby(pd.qcut(log[2000:], 5, labels=False)).mean()
    np.testing.assert_allclose(by_fifth, quantile, atol=0.1 if quantile == 0.5 else 0.06)
    assert model.feature_summary_["p_value"].max() < 1e-6


@given(st.integers(0, 999), st.sampled_from([0, 1, 3]), st.sampled_from([-1e6, 1e-3, 1]))
def test_the_scale_loses_nothing_and_predictions_stay_in_range(seed, skew, unit):
    rng = np.random.default_rng(seed)
    y = unit * rng.lognormal(0, skew, (200, 2)) * (rng.random((200, 2)) < [1, 0.3])
    likelihood = AbsoluteError.fit(y, rng.random(200))
    likelihood = replace(likelihood, tails=replace(likelihood.tails, ties=None))
    restored = likelihood.predictions(torch.tensor(likelihood.encode(y))).numpy()
    np.testing.assert_allclose(restored, y, rtol=1e-6, atol=1e-9 * abs(unit))
    extremes = likelihood.predictions(torch.tensor([[-1e4] * 2, [1e4] * 2])).numpy()
    # The ends are rounded outwards, so as not to store a row's own target.
    ends = np.array([y.min(axis=0), y.max(axis=0)])
    beyond, slack = (extremes - ends) * [[-1], [1]], 1e-9 * abs(unit)
    assert ((-slack <= beyond) & (beyond <= np.abs(ends) / 10 + slack)).all()
    assert (unit * extremes >= 0).all()


def test_gamma_keeps_its_signal_and_its_total_beside_a_wild_value():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    y = np.append(1000, rng.gamma(5, np.exp(0.5 * X[1:, 0]) / 5))
    with pytest.warns(UserWarning, match="y holds 1000"):
        model = DIBRegressor(loss="gamma", random_state=0).fit(X, y)
    assert model.feature_importances_[0] > 0.95
    assert np.polyfit(X[:, 0], np.log(model.predict(X)), 1)[0] == pytest.approx(0.5, abs=0.06)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.02)


def test_an_ordinary_long_tail_is_left_alone():
    for seed in range(50):
        y, weights = np.random.default_rng(seed).lognormal(0, 1.2, (600, 1)), np.ones(600)
        np.testing.assert_array_equal(Deviance.fit(y, weights, 2).winsorised(y, weights), y)

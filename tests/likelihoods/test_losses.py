"""Counts, costs and quantiles."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from sklearn_dib import DIBRegressor, DIBReport
from sklearn_dib._likelihoods.deviance import Deviance
from sklearn_dib._likelihoods.numbers import Pinball


@given(st.integers(0, 999), st.sampled_from([1, 1.2, 1.5, 2, 2.5]), st.floats(0.05, 0.95))
def test_errors_are_scikit_learns(seed, power, quantile):
    rng = np.random.default_rng(seed)
    y = rng.lognormal(5, 1, (30, 1)) * (rng.random((30, 1)) < (0.6 if power < 2 else 1))
    weights, outputs = rng.random(30), torch.tensor(rng.normal(size=(30, 1)))
    for likelihood, metric, options in [
        (Deviance.fit(y, weights, power), mean_tweedie_deviance, {"power": power}),
        (Pinball.fit(y, weights, quantile), mean_pinball_loss, {"alpha": quantile}),
    ]:
        losses = likelihood.error_losses(outputs, torch.tensor(likelihood.encode(y))).numpy()
        predicted = likelihood.predictions(outputs).numpy()
        expected = metric(y, predicted, sample_weight=weights, **options)
        assert likelihood.error(np.average(losses, 0, weights)) == pytest.approx(expected)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_a_log_link_predicts_in_the_targets_units(loss):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1.5, 1.5, size=(1500, 3))
    mean = 4 * np.exp(0.7 * X[:, 0] + 0.4 * X[:, 1])
    y = rng.gamma(3, mean / 3) if loss == "gamma" else rng.poisson(mean)
    model = DIBRegressor(loss=loss, n_steps=400, random_state=0).fit(X, y)
    assert np.abs(np.log(model.predict(X) / mean)).mean() < 0.08
    for point in (model, model.at(beta="sparse")):
        assert point.predict(X).sum() == pytest.approx(y.sum(), rel=0.02)
    assert (model.feature_summary_["p_value"] < 0.01).tolist() == [True, True, False]
    assert model.interactions(X)["strength"].max() < 0.02  # a product adds up on the log scale
    assert np.ptp(model.predict(X[:50]) - model.contributions(X[:50]).sum(axis=1)) < 1e-9
    assert "Against one best guess for all rows" in DIBReport(model).to_html()


def test_exposures_are_not_taken_for_repeats():
    rng = np.random.default_rng(0)
    X, exposure = np.indices((4, 4, 4)).reshape(3, -1).T, rng.integers(20, 900, 64)
    rate = rng.poisson(exposure * 0.1 * np.exp(0.3 * X[:, 0])) / exposure
    model = DIBRegressor(loss="poisson", random_state=0).fit(X, rate, exposure)
    assert model.held_out_
    assert model.feature_importances_[0] > 0.95
    assert exposure @ model.predict(X) == pytest.approx(exposure @ rate, rel=0.02)
    with pytest.warns(UserWarning, match="If they are exposures"):
        DIBRegressor(n_steps=300, random_state=0).fit(X, rate, 4 + exposure // 100)


@pytest.mark.parametrize("seed", range(2))
def test_a_quantile_covers_its_share_and_needs_the_spread(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(22_000, 3))
    y = 2 * X[:, 0] + (0.1 + 2 * X[:, 1]) * rng.normal(size=len(X))
    model = DIBRegressor(loss="quantile", quantile=0.9, n_steps=500, random_state=seed)
    model.fit(X[:2000], y[:2000])
    assert 0.88 <= np.mean(y[2000:] <= model.predict(X[2000:])) <= 0.92
    assert model.feature_importances_[1] > 0.3
    assert model.feature_importances_[2] < 0.02


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("poisson", [1, -2], "zero or positive .* holds -2"),
        ("tweedie", [1, -2], "zero or positive"),
        ("gamma", [1, 0], "must be positive .*'tweedie' for zeros"),
        ("poisson", [0, 0], "0 in every training row"),
    ],
)
def test_a_target_out_of_range_is_refused(loss, y, message):
    with pytest.raises(ValueError, match=message):
        DIBRegressor(loss=loss).fit([[0], [1]], y)

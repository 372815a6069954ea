import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import CensoredData, ecdf
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from sklearn_dib import (
    DIBEnsemble,
    DIBRegressor,
    DIBReport,
    DIBSelector,
    DIBSurvival,
    NoSignalWarning,
)
from sklearn_dib._likelihoods.concordance import concordance
from tests.conftest import QUICK


@pytest.fixture
def trial():
    """Whole days, so with ties and with events at time 0."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["risk", "idle", "other"])
    time, end = rng.exponential(10 * np.exp(-X["risk"])).round(), rng.integers(5, 30, 400)
    return X, np.rec.fromarrays([time <= end, np.minimum(time, end)], names="event,time")


@given(st.integers(0, 999), st.integers(2, 40))
def test_concordance_is_scikit_survivals(seed, n_values):
    rng = np.random.default_rng(seed)
    (risk, time), event = rng.integers(n_values, size=(2, 60)) * 1.0, rng.random(60) < 0.6
    risk += rng.choice([0, 3e-9, 1e-7], 60)  # the first two are ties
    expected = pytest.importorskip("sksurv.metrics").concordance_index_censored(event, time, risk)[
        0
    ]
    assert concordance(risk, time, event, np.ones(60)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda model: DIBEnsemble(model, n_estimators=2)]
)
def test_without_times_each_row_gets_a_function(wrap, trial):
    (X, y), times = trial, np.array([0, 0.5, 3, 4, 20])
    model = wrap(DIBSurvival(**QUICK)).fit(X, y)
    curves, table = model.predict_survival_function(X), model.predict_survival_function(X, times)
    np.testing.assert_allclose([curve(times) for curve in curves], table)
    assert curves[0](3) == pytest.approx(table[0, 2])
    for durations in (pd.to_timedelta([3], "D"), [pd.Timedelta(days=3)], np.timedelta64(3, "D")):
        with pytest.raises(ValueError, match="times holds dates or durations"):
            model.predict_survival_function(X, durations)
    metrics = pytest.importorskip("sksurv.metrics")
    scorer = metrics.as_integrated_brier_score_scorer(wrap(DIBSurvival(**QUICK)), times[1:])
    expected = metrics.integrated_brier_score(y, y, table[:, 1:], times[1:])
    assert scorer.fit(X, y).score(X, y) == pytest.approx(-expected)


@pytest.mark.parametrize("seed", range(2))
def test_curves_may_cross(seed):
    rng = np.random.default_rng(seed)
    X, times = np.column_stack([np.arange(4000) % 2, rng.normal(size=4000)]), np.linspace(0, 2)
    time, end = rng.weibull(np.tile([0.7, 2.5], 2000)), rng.uniform(0, 4, 4000)
    y = np.column_stack([np.minimum(time, end), time <= end])
    model = DIBSurvival(n_steps=600, random_state=seed).fit(X, y)
    curves = model.predict_survival_function(X, times)
    for arm, shape in enumerate([0.7, 2.5]):
        np.testing.assert_allclose(curves[arm::2].mean(axis=0), np.exp(-(times**shape)), atol=0.05)
    assert (np.diff(curves) <= 0).all()
    assert model.feature_importances_[0] > 0.95


def test_both_forms_of_target_and_the_meaning_of_risk(trial):
    X, y = trial
    model = DIBSurvival(fit_path=False, **QUICK).fit(X, y)
    columns = DIBSurvival(fit_path=False, **QUICK).fit(
        X, pd.DataFrame({"t": y["time"], "e": y["event"]})
    )
    np.testing.assert_array_equal(columns.predict(X), pickle.loads(pickle.dumps(model)).predict(X))
    days = model.predict_survival_function(X, np.arange(y["time"].max()))
    np.testing.assert_allclose(model.predict(X), -days.sum(axis=1))
    assert model.score(X, y) > 0.7


def test_knowing_nothing_is_kaplan_meier(trial):
    X, y = trial
    with pytest.warns(NoSignalWarning):
        model = DIBSurvival(random_state=0).fit(X, np.random.default_rng(0).permutation(y))
    curve = ecdf(CensoredData.right_censored(y["time"], ~y["event"])).sf
    times, expected = curve.quantiles, curve.probabilities
    found = model.at(max_features=0).predict_survival_function(X[:1], times)
    np.testing.assert_allclose(found[0], expected, atol=0.025)


def test_searches_wrappers_and_the_report(trial):
    X, y = trial
    pipeline = make_pipeline(DIBSelector(DIBSurvival(**QUICK)), DIBSurvival(**QUICK))
    search = GridSearchCV(pipeline, {"dibsurvival__max_features": [0, 1]}, cv=2).fit(X, y)
    assert search.cv_results_["mean_test_score"].tolist() == pytest.approx([0.5, 0.75], abs=0.04)
    assert search.best_estimator_[0].get_feature_names_out().tolist() == ["risk"]
    ensemble = DIBEnsemble(DIBSurvival(**QUICK), n_estimators=2).fit(X, y)
    assert ensemble.predict_survival_function(X, [1, 5]).shape == (400, 2)
    assert ensemble.effects(X)["risk"]["effect"].is_monotonic_increasing
    assert "about the 400 rows given" in DIBReport(ensemble, X, y).to_html()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[3, 1], [-1, 0]], "negative time"),
        ([[3, 1], [5, 2]], "must be yes or no .* one is 2"),
        ([[3, 1], [5, np.nan]], "must be yes or no"),
        ([[3, 0], [5, 0]], "no event"),
        ([[1, 3], [0, 5]], "look swapped"),
        ([3, 5], "two columns"),
    ],
)
def test_bad_targets_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        DIBSurvival().fit([[0], [1]], y)


def test_the_regressor_points_here(trial, quick_regressor):
    X, y = trial
    with pytest.raises(ValueError, match="use DIBSurvival"):
        DIBRegressor().fit(X, y)
    with pytest.warns(UserWarning, match="use DIBSurvival"):
        model = quick_regressor().fit(X, np.column_stack([y["time"], y["event"]]))
    assert model.predict(X).shape == (400, 2)


class OnAnyTarget(DIBSurvival):
    """Reads the common checks' targets as times, so that they all apply."""

    def _fit_targets(self, y, weights):
        return super()._fit_targets(as_times(y), weights)

    def score(self, X, y, sample_weight=None):
        return super().score(X, as_times(y), sample_weight)


def as_times(y):
    return y if y is None else np.column_stack([y := np.asarray(y), np.ones(len(y))])


@pytest.mark.filterwarnings("ignore::sklearn_dib.NoSignalWarning")
@estimator_checks.parametrize_with_checks([OnAnyTarget(fit_path=False, **QUICK)])
def test_check_estimator(estimator, check):
    check(estimator)


def test_return_array_is_scikit_survivals_keyword(trial):
    X, y = trial[:2]
    model = DIBSurvival(**QUICK).fit(X, y)
    curves = [curve(model.unique_times_) for curve in model.predict_survival_function(X[:3])]
    np.testing.assert_allclose(model.predict_survival_function(X[:3], return_array=True), curves)
    with pytest.raises(ValueError, match=r"not booleans.*return_array"):
        model.predict_survival_function(X, True)

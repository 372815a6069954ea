"""Prediction intervals against fresh rows, whose noise is known."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from sklearn_dib import DIBClassifier, DIBEnsemble, DIBRegressor, DIBScorecard, NoSignalWarning
from sklearn_dib._likelihoods.numbers import SquaredError
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.spread_fitting import SpreadFitter
from sklearn_dib._slots import Slots
from sklearn_dib._table.design import Design
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Rows
from tests.conftest import QUICK
from tests.stored import samples


def fanning(seed, n_rows):
    """The noise grows fourfold along ``fan``, which does not move the mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n_rows, 4)), columns=["main", "minor", "fan", "idle"])
    return X, 8 * X["main"] + 2 * X["minor"] + (0.25 + 0.75 * X["fan"]) * rng.normal(size=n_rows)


def covered(model, X, y, **options):
    ends, y = model.predict_interval(X, **options), np.asarray(y)
    return (ends[..., 0] <= y) & (y <= ends[..., 1])


FRESH = fanning(99, 5000)


@pytest.fixture(scope="module")
def models():
    return [
        DIBRegressor(**QUICK | {"n_steps": 300, "cv": 4}).fit(*fanning(s, 800)) for s in range(3)
    ]


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.98])
def test_the_stated_share_is_covered(models, coverage):
    found = np.mean([covered(model, *FRESH, coverage=coverage) for model in models])
    assert found == pytest.approx(coverage, abs=4 * np.sqrt(coverage * (1 - coverage) / 2400))


def test_every_fifth_of_a_noisy_column_is_covered(models):
    for model in models:
        fifths = pd.qcut(FRESH[0]["fan"], 5, labels=False)
        assert pd.Series(covered(model, *FRESH)).groupby(fifths).mean().min() > 0.83
        widths = pd.Series(np.diff(model.predict_interval(FRESH[0]))[:, 0]).groupby(fifths).mean()
        assert widths[4] / widths[0] == pytest.approx(0.925 / 0.325, rel=0.25)


@pytest.mark.parametrize(
    "choice",
    [
        {},
        {"max_bits": 0.5},
        {"beta": "sparse", "max_features": 1},
        *({"max_features": k} for k in range(3)),
    ],
    ids=str,
)
def test_small_models_have_their_own_from_their_own_columns(models, choice):
    chosen = models[0].at(**choice)
    small = pickle.loads(pickle.dumps(chosen.compact()))
    assert small.n_features_in_ <= max(choice.get("max_features", 4), 1)
    found = small.predict_interval(FRESH[0][small.feature_names_in_])
    np.testing.assert_array_equal(found, chosen.predict_interval(FRESH[0]))
    assert 0.87 < covered(chosen, *FRESH).mean() < 0.94


def test_levels_and_missing_values_have_their_own_noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(6000), "lab": rng.choice(list("abcd"), 6000)})
    X["gauge"] = np.where(rng.random(6000) < 0.2, np.nan, rng.random(6000))
    kinds = (X["lab"] == "b") + 2 * X["gauge"].isna()
    y = 20 * X["x"] + np.array([1, 3, 3, 9])[kinds] * rng.normal(size=6000)
    model = DIBRegressor(**QUICK).fit(X[:1500], y[:1500])
    assert pd.Series(covered(model, X, y))[1500:].groupby(kinds).mean().between(0.83, 0.96).all()


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "quantile"])
def test_skewed_counts_stay_above_zero(loss):
    X, rng = FRESH[0], np.random.default_rng(0)
    y = rng.poisson(np.exp(4 * X["main"] - 1) * rng.gamma(2, 0.5, len(X)))
    model = DIBRegressor(loss=loss, quantile=0.7, **QUICK).fit(X[:1000], y[:1000])
    ends = model.predict_interval(X)
    assert ends.min() == 0
    assert 0.87 < covered(model, X[1000:], y[1000:]).mean() < 0.94
    assert covered(model, X, y)[X["main"] > 0.8].mean() > 0.83


def test_new_groups_are_covered():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(600), 8)
    X = rng.normal(size=(600, 3))[groups] + rng.normal(0, 0.01, (4800, 3))
    y = 2 * X[:, 0] + rng.normal(size=600)[groups] + rng.normal(0, 0.1, 4800)
    model = DIBRegressor(**QUICK | {"cv": 5}).fit(X[:800], y[:800], groups=groups[:800])
    assert 0.85 < covered(model, X[800:], y[800:]).mean() < 0.97


def test_weights_decide_whose_noise_counts():
    X, rng = FRESH[0], np.random.default_rng(0)
    heavy = rng.random(len(X)) < 0.3
    y = 20 * X["main"] + np.where(heavy, 3, 0.3) * rng.normal(size=len(X))
    weights = np.where(heavy, 20.5, 1)
    model = DIBRegressor(**QUICK).fit(X[:1500], y[:1500], weights[:1500])
    assert 0.86 < np.average(covered(model, X, y)[1500:], weights=weights[1500:]) < 0.94


def test_several_targets_and_ensembles():
    (X, y), (X_new, y_new) = fanning(0, 600), FRESH
    model = DIBEnsemble(DIBRegressor(**QUICK), n_estimators=2).fit(X, np.outer(y, [1, -1e6]))
    assert model.predict_interval(X).shape == (600, 2, 2)
    assert covered(model, X_new, np.outer(y_new, [1, -1e6])).mean(axis=0) == pytest.approx(
        0.91, abs=0.04
    )
    assert not hasattr(DIBEnsemble(DIBClassifier()), "predict_interval")


def test_a_shuffled_target_gets_its_own_quantiles():
    X, y = FRESH[0][:1000], np.random.default_rng(0).normal(size=1000)
    with pytest.warns(NoSignalWarning):
        model = DIBRegressor(**QUICK).fit(X, y)
    assert np.abs(model.predict_interval(X) - [-1.645, 1.645]).mean() < 0.15


def test_too_few_rows_for_a_tail_say_so_and_bound_nothing(models):
    with pytest.warns(UserWarning, match="too few to support coverage=0.9999"):
        ends = models[0].predict_interval(FRESH[0], coverage=0.9999)
    assert np.isposinf(ends[:, 1]).all()
    assert (ends[:, 0] <= 0).all()


def test_an_interval_may_leave_the_range_of_fit(models):
    top = pd.DataFrame([[0.999, 0.999, 0.99, 0.5]], columns=FRESH[0].columns)
    assert models[0].predict_interval(top, coverage=0.99)[0, 1] > fanning(0, 800)[1].max()


def test_a_spread_does_not_judge_its_own_rows():
    """Perfect predictions of 200 rows whose noise goes by twenty levels, over many draws."""
    coverages = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        levels = rng.integers(20, size=2200)
        y = (np.exp(rng.normal(0, 0.7, 20))[levels] * rng.normal(size=2200))[:, None]
        positions, weights = levels[:, None].astype(np.float32), np.ones(200)
        test = np.ones((1, 200), dtype=np.uint8)
        rows = Rows(positions[:200], y[:200], weights)
        folds = Folds(
            rows,
            y[:200],
            np.arange(200),
            Design(np.ones(200), np.ones(200), np.arange(200), np.arange(200)),
            0 * test,
            test,
            200,
            200,
            True,
        )
        judge = Judge(SquaredError.fit(y[:200], weights), folds)
        fitter = SpreadFitter([Slots(np.empty(0), np.full(20, 0.05))], judge)
        [spread] = fitter.fit(np.zeros((200, 1)), [0])
        low, high = spread.bounds(np.zeros(2000), positions[200:], 0.9).T
        coverages.append(np.mean((low <= y[200:, 0]) & (y[200:, 0] <= high)))
    assert 0.895 < np.mean(coverages) < 0.93


TIED = {
    "zeros": lambda z: np.where(z > 2.1, np.exp(z), 0),
    "cap": lambda z: np.minimum(3 * z + 50, 50),
    "ratings": lambda z: np.clip(np.round(3.5 + z), 1, 5),
}


@pytest.mark.filterwarnings("ignore::sklearn_dib.NoSignalWarning")
@pytest.mark.parametrize(("kind", "exact"), [("zeros", 0.95), ("cap", 0.3), ("ratings", 0.8)])
def test_a_median_lies_on_tied_values_and_its_interval_takes_them_in(kind, exact):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5800, 2))
    y = TIED[kind](X[:, 0] + rng.normal(size=5800))
    model = DIBRegressor(loss="absolute_error", **QUICK | {"cv": 3, "n_steps": 200}).fit(
        X[:800], y[:800]
    )
    assert np.isin(model.predict(X), [0, 1, 2, 3, 4, 5, 50]).mean() > exact
    for coverage in (0.5, 0.9):
        assert covered(model, X[800:], y[800:], coverage=coverage).mean() > coverage - 0.03
    ends = model.predict_interval(X)
    assert ends.min() >= {"zeros": 0, "cap": 0, "ratings": 1}[kind]
    assert ends.max() <= {"zeros": np.inf, "cap": 50, "ratings": 5}[kind]


def test_intervals_and_a_cards_check_are_about_the_target_as_it_was_passed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 2))
    y = np.append(5e6, rng.gamma(5, 200 * np.exp(0.3 * X[1:, 0])))
    with pytest.warns(UserWarning, match="y holds 5e"):
        card = DIBScorecard(DIBRegressor(loss="gamma", **QUICK), max_lines=3).fit(
            X[:1000], y[:1000]
        )
    assert 0.87 < covered(card.estimator_, X[1000:], y[1000:]).mean() < 0.94
    assert card.outcomes_["observed"].median() == pytest.approx(1000, rel=0.3)


def test_clear_errors(models):
    with pytest.raises(ValueError, match="coverage must be a number in"):
        models[0].predict_interval(FRESH[0], coverage=90)
    model = DIBRegressor(**QUICK | {"cv": None}, validation_fraction=None).fit(*fanning(0, 100))
    with pytest.raises(ValueError, match="needs held-out rows"):
        model.predict_interval(FRESH[0])
    stored = joblib.load(Path(samples.__file__).parent / "format_2" / "regressor.joblib")
    with pytest.raises(ValueError, match="Fit it again"):
        stored.predict_interval(samples.X)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_interval_of_a_cost_keeps_growing_with_it(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 2))
    y = np.exp(X @ [1, 0.5]) * rng.gamma(4, 0.25, 300)
    model, rows = DIBRegressor(loss="gamma", random_state=0).fit(X, y), [[0, 0], [2.3, 2.3]]
    usual, high = np.diff(model.predict_interval(rows))[:, 0] / model.predict(rows)
    # Nine in ten of a gamma with a shape of 4 span 1.6 times its mean, whatever that is.
    assert usual == pytest.approx(1.6, abs=0.4)
    assert high > 0.8  # hardly a row lies this far out, so the width there is less sure

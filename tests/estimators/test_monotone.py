"""A constraint holds for any row and any reading, and costs little where it is true."""

import pickle

import numpy as np
import pandas as pd
import pytest
from torch import nn

from sklearn_dib import (
    DIBClassifier,
    DIBDiscretizer,
    DIBEnsemble,
    DIBRegressor,
    DIBScorecard,
    DIBSurvival,
)
from tests.conftest import QUICK

SIZES = ["tiny", "small", "never seen", "large", "huge"]
DIRECTIONS = {"wave": 1, "size": -1, "flag": 1, "day": -1}
LADDERS = {
    "wave": [-1e9, *np.linspace(-3.5, 3.5, 41), 1e9],
    "size": SIZES,
    "flag": [False, True],
    "day": pd.date_range("2023-12-01", "2024-05-01", periods=12),
}
SETTINGS = {**QUICK, "n_steps": 200, "monotonic_cst": DIRECTIONS}


def make_table(n_rows=400):
    """Every constraint is false of some of these rows, so a free model would break it."""
    rng = np.random.default_rng(0)
    size = rng.choice([0, 1, 3, 4], n_rows, p=[0.01, 0.33, 0.33, 0.33])
    days, free = rng.integers(90, size=n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "wave": rng.normal(size=n_rows),
            "size": pd.Categorical.from_codes(size, SIZES, ordered=True),
            "flag": rng.random(n_rows) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D"),
            "free": free,
        }
    )
    y = X["wave"] + 2 * np.sin(3 * X["wave"]) + 2 * (size == 3) - size + 2 * X["flag"] * free
    y += np.cos(days / 8) - days / 40 + rng.normal(0, 0.3, n_rows)
    X.loc[::10, "wave"], y[::10] = np.nan, y[::10] - 8
    return X, y


def rises(model, X, name):
    """``(steps, rows)``: how the prediction moves along a column, in its stated direction."""
    rows = pd.concat([X[:40].assign(**{name: value}) for value in LADDERS[name]])
    found = model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)
    return DIRECTIONS[name] * np.diff(found.reshape(len(LADDERS[name]), -1), axis=0)


def least_rise(model, X):
    return min(rises(model, X, name).min() for name in DIRECTIONS)


pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn_dib.InputDriftWarning", "ignore:monotonic_cst lets"
)
KINDS = {
    "numbers": (DIBRegressor(**SETTINGS), lambda y: y),
    "two targets": (DIBRegressor(**SETTINGS), lambda y: np.column_stack([y, -y])),
    "counts": (DIBRegressor(loss="poisson", **SETTINGS), lambda y: np.exp(y / 3).round()),
    "quantile": (DIBRegressor(loss="quantile", quantile=0.8, **SETTINGS), np.exp),
    "classes": (DIBClassifier(**SETTINGS), lambda y: y > y.median()),
    "survival": (DIBSurvival(**SETTINGS), lambda y: np.column_stack([np.exp(-y / 3), y > -6])),
    "additive": (DIBRegressor(decoder="additive", **SETTINGS), lambda y: y),
    "linear": (DIBRegressor(**SETTINGS | {"hidden_layer_sizes": ()}), lambda y: y),
    "mlp encoder": (DIBRegressor(encoder="mlp", **SETTINGS), lambda y: y),
    "given": (DIBRegressor(given=["size"], **SETTINGS), lambda y: y),
}


def test_a_free_model_breaks_every_constraint():
    X, y = make_table()
    model = DIBRegressor(fit_path=False, **SETTINGS | {"monotonic_cst": None}).fit(X, y)
    assert all(rises(model, X, name).min() < -0.05 for name in DIRECTIONS)


@pytest.mark.parametrize("kind", KINDS)
def test_the_order_holds_at_every_checkpoint_and_subset(kind):
    (X, y), (model, target) = make_table(), KINDS[kind]
    model = pickle.loads(pickle.dumps(model.fit(X, target(y))))
    others = [model.at(beta=beta) for beta in model.information_path_["beta"]]
    others += [model.at(max_features=size) for size in range(1, 5)]
    others += [model.at(beta="sparse", max_features=2), model.at(max_features=3).compact()]
    assert min(least_rise(other, X) for other in others) > -1e-9
    assert rises(model, X, "wave").sum(axis=0).mean() > 0.05


def test_missing_values_stay_free_and_levels_are_not_pooled():
    X, y = make_table()
    effects = DIBRegressor(**SETTINGS | {"n_steps": 400}).fit(X, y).effects(X)
    wave = effects["wave"]["effect"]
    assert wave.iloc[-1] < wave.iloc[:-1].min() - 2
    assert effects["size"].index.tolist() == SIZES


@pytest.mark.parametrize("wrap", [lambda m: DIBEnsemble(m, n_estimators=2), DIBScorecard])
def test_ensembles_and_cards_keep_the_order(wrap):
    X, y = make_table()
    model = wrap(DIBRegressor(**SETTINGS)).fit(X, y)
    assert least_rise(model, X) > -1e-9
    assert rises(model, X, "wave").sum(axis=0).mean() > 1


def test_a_constrained_number_has_one_range_in_each_bin():
    X, y = make_table()
    bins = DIBDiscretizer(DIBRegressor(**SETTINGS)).fit(X, y)
    ladder = pd.concat([X[:1].assign(wave=value) for value in LADDERS["wave"]])
    found = bins.set_output(transform="pandas").transform(ladder)["wave"]
    assert found.is_monotonic_increasing
    assert found.nunique() > 1


@pytest.mark.parametrize("truth", [np.multiply, np.maximum])
def test_constrained_features_still_interact(truth):
    rng = np.random.default_rng(0)
    X, fresh = rng.random((2, 1200, 3))
    y = truth(X[:, 0], X[:, 1]) + X[:, 0] * (X[:, 2] > 0.5) + rng.normal(0, 0.05, 1200)
    model = DIBRegressor(monotonic_cst=[1, 1, 0], random_state=0).fit(X, y)
    exact = truth(fresh[:, 0], fresh[:, 1]) + fresh[:, 0] * (fresh[:, 2] > 0.5)
    # Without the first interaction, a model would miss by at least 0.08, and without both by 0.16.
    assert np.std(model.predict(fresh) - exact) < 0.05
    assert model.feature_summary_["verdict"].tolist() == ["needed"] * 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"colour": 1}}, "'colour', whose levels have no order"),
        ({"monotonic_cst": {"hour": 1}, "categorical_features": ["hour"]}, "have no order"),
        ({"monotonic_cst": {"nothing": 1}}, "monotonic_cst.*'nothing'"),
        ({"monotonic_cst": {"price": 2}}, "-1, 0 or 1, but is 2 for 'price'"),
        ({"monotonic_cst": [1, 0]}, "5 columns"),
        ({"monotonic_cst": 1}, "monotonic_cst"),
        ({"feature_groups": {"both": ["price", "hour"]}}, "in the group 'both'"),
        ({"feature_groups": {"g": ["price", "hour"]}, "monotonic_cst": {"g": 1}}, "group 'g'"),
        ({"decoder": nn.Linear}, "your own decoder"),
        ({"encoder": nn.Linear}, "your own encoder"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(shop, settings, message):
    with pytest.raises(ValueError, match=message):
        DIBRegressor(**{"monotonic_cst": {"price": 1}} | settings).fit(*shop)


def test_more_than_two_classes_are_refused(shop):
    with pytest.raises(ValueError, match="two classes, but y has 3"):
        DIBClassifier(monotonic_cst={"price": 1}).fit(shop[0], shop[0]["hour"] % 3)


@pytest.mark.parametrize("estimator", [DIBClassifier, DIBRegressor])
def test_a_special_code_that_breaks_the_order_is_named(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.lognormal(10, 0.5, 1500), "age": rng.normal(size=1500)})
    y = 3 * (np.log(X["income"]) - 10) + X["age"] + rng.logistic(size=1500) > 0
    model = estimator(monotonic_cst=[1, 1], **QUICK)
    model.fit(X, y)  # no warning
    X.loc[:60, "income"] = 999_999_999
    with pytest.warns(UserWarning, match="only rise with column 'income'") as caught:
        model.fit(X, y)
    assert len(caught) == 1

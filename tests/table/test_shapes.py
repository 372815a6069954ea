"""Awkward sizes, and validation that stays honest."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from sklearn_dib import DependentRowsWarning, DIBClassifier, DIBRegressor, NoSignalWarning
from sklearn_dib._table.folds import hold_out
from sklearn_dib.datasets import make_interventions


def test_two_rows():
    X = [[0.0], [1.0]]
    assert DIBClassifier(random_state=0).fit(X, ["a", "b"]).predict(X).tolist() == ["a", "b"]
    assert DIBRegressor(random_state=0).fit(X, [3, 5]).predict(X) == pytest.approx([3, 5], abs=0.1)


def test_nothing_to_learn_gives_no_importance(shop, quick_regressor):
    X, y = shop
    with pytest.warns(NoSignalWarning):
        constant_y = quick_regressor().fit(X, np.full(len(X), 0.1))
    with pytest.warns(NoSignalWarning):
        constant_X = quick_regressor(cv="auto").fit(np.ones((len(X), 2)), y)
    assert (constant_y.predict(X) == 0.1).all()
    assert not constant_y.feature_importances_.any()
    assert not constant_X.feature_importances_.any()
    assert constant_X.predict([[1, 1]]) == pytest.approx(y.mean(), abs=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_a_class_with_one_row_always_trains(seed):
    strata = np.repeat([0, 1, 2], [20, 1, 19])
    held = hold_out(np.arange(40), strata, 0.5, np.random.default_rng(seed))
    assert not held[20]
    assert 19 <= held.sum() <= 20


def test_rare_positives():
    X = np.random.default_rng(0).normal(size=(12_000, 4))
    y = X[:, 0] > np.quantile(X[:, 0], 0.995)
    model = DIBClassifier(n_steps=600, random_state=0).fit(X[:6000], y[:6000])
    assert roc_auc_score(y[6000:], model.predict_proba(X[6000:])[:, 1]) > 0.99
    assert model.feature_importances_[0] > 10 * model.feature_importances_[1:].max()


def test_two_hundred_classes():
    y = np.arange(4000) % 200
    X = np.column_stack([y // 10, y % 10, np.random.default_rng(0).normal(size=4000)])
    model = DIBClassifier(n_steps=600, n_checkpoints=10, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.95
    assert model.information_path_["train_error"].iloc[-1] == pytest.approx(np.log2(200), abs=0.1)


def test_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(80, 150))
    model = DIBRegressor(n_checkpoints=20, random_state=0).fit(X, X[:, 7])
    assert model.feature_importances_.argmax() == 7


def test_counts_as_weights_fit_like_the_rows(quick_classifier):
    X, y = make_interventions(random_state=0)
    counts = X.assign(y=y).value_counts().reset_index()
    merged = quick_classifier().fit(counts[X.columns], counts["y"], counts["count"])
    np.testing.assert_array_equal(merged.transform(X), quick_classifier().fit(X, y).transform(X))


def test_a_lone_column_of_many_common_levels_is_learnt(lean_classifier):
    level = np.arange(20_000) % 200
    X = pd.DataFrame({"level": pd.Categorical(level)})
    assert lean_classifier(cv="auto", n_steps=500).fit(X, level % 2).score(X, level % 2) == 1


@pytest.mark.filterwarnings("ignore:Column 'level' has .* rare levels")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("hazard", ["survey weights", "class_weight", "many levels", "copies"])
def test_noise_shows_no_held_out_gain(hazard, seed):
    rng = np.random.default_rng(seed)
    n_rows = 10_000 if hazard == "many levels" else 2000
    X, y = pd.DataFrame(rng.normal(size=(n_rows, 4))).add_prefix("x"), rng.random(n_rows) < 0.3
    model = DIBClassifier(n_steps=500, n_checkpoints=15, validation_fraction=0.3, random_state=seed)
    weights = 10 ** rng.uniform(2, 6, n_rows) if hazard == "survey weights" else None
    if hazard == "class_weight":
        model.set_params(class_weight={True: 5, False: 1})
    elif hazard == "many levels":
        X["level"] = pd.Categorical(rng.integers(5000, size=n_rows))
    elif hazard == "copies":
        X, y = pd.concat([X] * 6), np.tile(y, 6)
    with pytest.warns(NoSignalWarning):
        error = model.fit(X, y, weights).information_path_["validation_error"]
    assert model.held_out_
    assert error.min() > 0.97 * error.iloc[-1]


def test_groups_keep_a_subject_on_one_side():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(100), 10)
    X = rng.normal(size=(100, 6))[subject] + 0.02 * rng.normal(size=(1000, 6))
    y = rng.integers(4, size=100)[subject]
    model = DIBClassifier(n_steps=400, n_checkpoints=15, validation_fraction=0.3, random_state=0)
    with pytest.warns(DependentRowsWarning):
        assert model.fit(X, y).information_path_["validation_score"].max() > 0.9
    with pytest.warns(NoSignalWarning):
        model.fit(X, y, groups=subject)
    assert model.information_path_["validation_score"].max() < 0.5

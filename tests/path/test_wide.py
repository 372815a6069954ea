"""Wide tables, and compact models."""

import pickle
import tracemalloc

import numpy as np
import pytest

from sklearn_dib import DIBClassifier, DIBRegressor, DIBReport, NoSignalWarning


def test_a_few_columns_among_many_hold_the_importance_and_the_size_stays_small():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1300, 1000))
    y = X[:, 5] + 2 * np.abs(X[:, 500]) + np.sign(X[:, 999]) + 0.5 * rng.normal(size=1300)
    model = DIBRegressor(random_state=0).fit(X[:300], y[:300])
    assert model.feature_importances_[[5, 500, 999]].sum() > 0.95
    assert model.score(X[300:], y[300:]) > 0.8
    assert len(pickle.dumps(model)) < 15e6
    assert len(DIBReport(model).to_html().encode()) < 2e6


def test_screening_does_not_flatter_a_target_of_noise():
    rng = np.random.default_rng(0)
    model = DIBRegressor(n_steps=200, random_state=0)
    with pytest.warns(NoSignalWarning):
        model.fit(rng.normal(size=(100, 1500)), rng.normal(size=100))
    assert model.information_path_["validation_score"].max() < 0.05


def test_screening_keeps_a_pair_that_matters_only_together():
    X = np.random.default_rng(0).random((1000, 300))
    model = DIBClassifier(cv=2, random_state=0).fit(X, (X[:, 17] > 0.5) ^ (X[:, 230] > 0.5))
    assert model.feature_importances_[[17, 230]].min() > 0.4


@pytest.mark.parametrize("params", [{}, {"decoder": "additive"}, {"feature_groups": {"g": [0, 3]}}])
def test_a_compact_model_predicts_the_same_from_its_own_columns(params, shop, quick_regressor):
    X, y = shop
    model = quick_regressor(n_steps=200, n_checkpoints=40, **params).fit(X, y).at(max_features=2)
    stored = pickle.dumps(model.compact())
    small = pickle.loads(stored)
    own = X[small.feature_names_in_]
    assert own.shape[1] <= 2 + ("feature_groups" in params)
    assert len(stored) < len(pickle.dumps(model)) / 5
    for rows in (X, own, own.iloc[:, ::-1]):
        np.testing.assert_array_equal(small.predict(rows), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks the columns \['hour'\]"):
        small.predict(X.drop(columns="hour"))
    for reading in (lambda: small.information_path_, small.at):
        with pytest.raises(ValueError, match="needs the whole path"):
            reading()


def test_labels_are_predicted_without_all_their_probabilities(lean_classifier):
    X = np.random.default_rng(0).permutation(1200)[:, None] % 300.0
    model, many = (
        lean_classifier(cv=None).fit(X + np.arange(1200)[:, None] / 2e3, X[:, 0]),
        np.tile(X, (50, 1)),
    )
    tracemalloc.start()
    labels = model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60_000 * 300 * 8 / 4
    np.testing.assert_array_equal(labels[-1200:], model.predict_proba(X).argmax(axis=1))


def test_a_feature_that_no_screen_takes_still_has_its_bits_alone(quick_classifier):
    rng = np.random.default_rng(0)
    cause = rng.normal(size=(300, 1))
    X = np.hstack([cause + rng.normal(size=(300, 250)) / 2, rng.normal(size=(300, 50))])
    alone = quick_classifier().fit(X, cause[:, 0] > 0).information_summary_
    assert alone["alone"][:250].min() > 0.3  # of 0.54
    assert alone["alone"][250:].max() < 0.04
    assert (alone["alone_high"] > alone["alone"]).all()

"""DIBEnsemble and DIBSelector."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_dib import DIBEnsemble, DIBSelector, NoSignalWarning


def test_ensemble_averages_and_ignores_n_jobs(shop, lean_regressor):
    X, y = shop
    serial, parallel = (
        DIBEnsemble(lean_regressor(), n_estimators=3, n_jobs=n_jobs, random_state=0).fit(X, y)
        for n_jobs in (1, 2)
    )
    members = np.array([member.predict(X) for member in serial.estimators_])
    assert is_regressor(serial)
    assert not hasattr(serial, "predict_proba")
    assert members.std(axis=0).mean() > 0.01
    np.testing.assert_allclose(serial.predict(X), members.mean(axis=0))
    np.testing.assert_array_equal(parallel.predict(X), serial.predict(X))


def test_ensemble_shows_near_copies_standing_in_for_each_other(quick_classifier):
    rng = np.random.default_rng(0)
    a, b, idle = rng.integers(2, size=(3, 4000))
    X = pd.DataFrame({"a": a, "copy": a, "b": b, "idle": idle})
    estimator = quick_classifier(n_steps=500, n_checkpoints=30, cv="auto")
    ensemble = DIBEnsemble(estimator, random_state=0).fit(X, 2 * a + b)
    frequency, spread = ensemble.selection_frequency(max_bits=4), ensemble.feature_importances_std_
    assert is_classifier(ensemble)
    assert (frequency["b"], frequency["idle"]) == (1, 0)
    assert 1 <= frequency["a"] + frequency["copy"] < 2
    assert spread[:2].min() > 3 * spread[2]
    assert ensemble.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning:distributed")
def test_dask_workers_give_the_same_results(shop, lean_regressor):
    def results():
        ensemble = DIBEnsemble(lean_regressor(), n_estimators=2, n_jobs=2).fit(*shop)
        search = GridSearchCV(lean_regressor(), {"latent_dim": [1, 2]}, cv=2, n_jobs=2).fit(*shop)
        return np.append(ensemble.predict(shop[0]), search.cv_results_["mean_test_score"])

    local = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        remote = results()
        imported = client.run(lambda: "sklearn_dib" in __import__("sys").modules)
    assert list(imported.values()) == [True, True]
    np.testing.assert_allclose(remote, results(), rtol=1e-12)


def test_selector_keeps_the_fewest_columns_that_suffice(shop_model, shop_test):
    X, y = shop_test

    def kept(**params):
        selector = DIBSelector(FrozenEstimator(shop_model), **params).fit(X, y)
        return selector.get_feature_names_out().tolist()

    assert kept() == ["hour", "price", "colour"]
    assert kept(tolerance=0.5) == kept(max_features=1) == ["hour"]
    assert kept(max_features=99) == X.columns.tolist()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_selector_hands_raw_columns_down_a_pipeline(convert, shop, quick_regressor):
    X, y = convert(shop[0]), shop[1]
    selector = DIBSelector(quick_regressor(n_steps=300), max_features=3)
    pipeline = make_pipeline(selector, quick_regressor(n_steps=300)).fit(X, y)
    assert pipeline[-1].feature_names_in_.tolist() == ["hour", "price", "colour"]
    assert pipeline.score(X, y) > 0.9


def test_selector_keeps_a_group_whole(shop, quick_regressor):
    estimator = quick_regressor(feature_groups={"g": ["hour", "price", "colour"]})
    assert DIBSelector(estimator, max_features=1).fit(*shop).support_.tolist() == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("wrapper", [DIBEnsemble, DIBSelector])
def test_other_estimators_are_refused(wrapper, shop):
    with pytest.raises(ValueError, match="estimator must be a DIBRegressor"):
        wrapper(Ridge()).fit(*shop)


def test_selector_keeps_the_dtypes_of_a_polars_frame(shop_model, shop_test):
    X = pl.from_pandas(shop_test[0])
    kept = DIBSelector(FrozenEstimator(shop_model)).fit(X, shop_test[1]).transform(X)
    assert kept.equals(X["hour", "price", "colour"])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_selector_gives_pandas_with_dtypes_from_any_frame(convert, shop_model, shop_test):
    X, y = shop_test
    selector = DIBSelector(FrozenEstimator(shop_model)).set_output(transform="pandas")
    kept = selector.fit(X, y).transform(convert(X))
    pd.testing.assert_frame_equal(kept[["hour", "price"]], X[["hour", "price"]])
    assert kept["colour"].fillna("none").tolist() == X["colour"].fillna("none").tolist()


def test_an_ensembles_readings_are_its_members_together(shop, quick_regressor):
    X, y = shop
    ensemble = DIBEnsemble(quick_regressor(n_steps=200), n_estimators=3).fit(X, y)
    members = ensemble.estimators_
    p_values = np.median([member.feature_summary_["p_value"] for member in members], axis=0)
    np.testing.assert_allclose(ensemble.feature_summary_["p_value"], np.minimum(2 * p_values, 1))
    effects = [model.effects(X)["hour"]["effect"] for model in (ensemble, *members)]
    np.testing.assert_allclose(effects[0], np.mean(effects[1:], axis=0))
    assert np.ptp(ensemble.predict(X) - ensemble.contributions(X).sum(axis=1)) < 1e-9
    assert ensemble.interactions(X)["strength"].max() < 0.02
    with pytest.warns(NoSignalWarning):
        ensemble.fit(X, np.random.default_rng(0).permutation(y))
    assert not ensemble.feature_importances_.any()

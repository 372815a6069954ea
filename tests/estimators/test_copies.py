"""Copies, clones and pickles share nothing that can change, and carry nothing extra."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import KFold

import sklearn_dib
from sklearn_dib import DIBEnsemble, DIBSelector
from sklearn_dib.datasets import make_gaussian_table


def test_a_compact_model_reads_numbered_columns_as_the_whole_one_does(quick_regressor):
    X, y = make_gaussian_table(300, n_idle=0, random_state=0)
    X = X.set_axis([1, 2, 3, 4], axis=1)
    model = quick_regressor(n_steps=200, n_checkpoints=40, max_features=2).fit(X, y)
    small, expected = pickle.loads(pickle.dumps(model.compact())), model.predict(X)
    assert small.n_features_in_ == 2
    for labels in ([0, 1, 2, 3], [2, 3, 4, 5], [11, 12, 13, 14]):
        for own in (model, small, small.compact()):
            np.testing.assert_array_equal(own.predict(X.set_axis(labels, axis=1)), expected)
    for by_name in (X[[4, 3, 2, 1]], X[[2, 1]]):
        np.testing.assert_array_equal(small.predict(by_name), expected)


def test_a_compact_models_importances_are_shares_of_its_own(shop_model):
    summary = shop_model.at(max_features=2).compact().feature_summary_
    assert shop_model.feature_summary_["importance"][summary.index].sum() < 0.9
    small = shop_model.at(max_features=2).feature_summary_["importance"]
    np.testing.assert_allclose(summary["importance"], small[summary.index])
    assert summary["importance"].sum() == pytest.approx(1)
    assert (
        summary["importance"].between(summary["importance_low"], summary["importance_high"]).all()
    )


def test_a_compact_model_keeps_its_requests_and_not_the_original(shop, quick_regressor):
    plain = quick_regressor().fit(*shop).compact()
    with sklearn.config_context(enable_metadata_routing=True):
        before = quick_regressor().set_fit_request(sample_weight="w").fit(*shop)
        after = quick_regressor().fit(*shop).set_fit_request(sample_weight="w")
    for model in (before, after):
        stored = pickle.dumps(model.compact())
        assert len(stored) < len(pickle.dumps(plain)) + 2000
        assert pickle.loads(stored).get_metadata_routing().fit.requests["sample_weight"] == "w"


def test_set_output_on_a_copy_leaves_the_original(shop, quick_regressor):
    model = quick_regressor().set_output(transform="default").fit(*shop)
    other = model.at(max_bits=2).set_output(transform="pandas")
    assert isinstance(other.transform(shop[0]), pd.DataFrame)
    assert isinstance(model.transform(shop[0]), np.ndarray)


@pytest.mark.parametrize(
    "wrap", [lambda m: m, DIBSelector, lambda m: DIBEnsemble(m, n_estimators=2)]
)
def test_splits_from_a_generator_can_be_stored_and_used_again(wrap, shop, quick_regressor):
    model = wrap(quick_regressor(cv=KFold(2).split(shop[0]))).fit(*shop)
    expected = wrap(quick_regressor(cv=KFold(2))).fit(*shop)
    method = "transform" if wrap is DIBSelector else "predict"
    for own in (pickle.loads(pickle.dumps(model)), sklearn.clone(model).fit(*shop)):
        assert pd.DataFrame(getattr(own, method)(shop[0])).equals(
            pd.DataFrame(getattr(expected, method)(shop[0]))
        )


def test_fit_leaves_a_generator_among_the_parameters(shop, lean_regressor):
    splits = KFold(2).split(shop[0])
    model = lean_regressor(cv=splits).fit(*shop)
    assert model.cv is splits
    assert model.settings_["n_members"] == 2


@pytest.mark.parametrize("name", sklearn_dib.__all__)
def test_the_source_of_a_public_class_can_be_read(name):
    assert f"class {name}" in inspect.getsource(getattr(sklearn_dib, name))


class Subclassed(sklearn_dib.DIBRegressor):
    pass


def test_a_subclass_comes_back_as_itself():
    assert type(copy.deepcopy(Subclassed(n_steps=7))) is Subclassed

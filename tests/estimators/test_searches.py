"""``memory`` and ``fit_path``: less training, and the same result."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

from sklearn_dib import (
    DIBDiscretizer,
    DIBRegressor,
    DIBReport,
    DIBScorecard,
    DIBSelector,
    NoSignalWarning,
)
from sklearn_dib._training.sweep import Sweep
from tests.conftest import QUICK, make_shop

X, Y = make_shop(200, 0)
POWER = 2


def small(**params):
    return DIBRegressor(**QUICK | {"fit_path": False} | params)


@pytest.fixture
def sweeps(monkeypatch):
    """One entry for each time that a network is trained."""
    found, run = [], Sweep.run
    monkeypatch.setattr(Sweep, "run", lambda *args, **more: found.append(1) or run(*args, **more))
    return found


@pytest.fixture(scope="module")
def whole():
    return small(fit_path=True).fit(X, Y)


def test_fits_that_only_choose_differently_train_once(tmp_path, sweeps, whole):
    for choice in [{}, {"max_features": 2}, {"max_bits": 3}, {"beta": "sparse"}, {"beta": 0.1}]:
        model = small(fit_path=True, memory=tmp_path, **choice).fit(X.copy(), Y)
        np.testing.assert_array_equal(model.predict(X), whole.at(**choice).predict(X))
        pd.testing.assert_frame_equal(model.feature_summary_, whole.at(**choice).feature_summary_)
    assert len(sweeps) == 1


def test_a_search_trains_once_for_each_fold(tmp_path, sweeps):
    model = small(memory=joblib.Memory(tmp_path, verbose=0))
    assert GridSearchCV(model, {"max_features": [0, 1, 3]}, cv=2).fit(X, Y).best_index_ == 2
    assert len(sweeps) == 3


def test_another_process_finds_what_one_has_trained(tmp_path, sweeps):
    model = small(memory=str(tmp_path))
    both = joblib.Parallel(2)(joblib.delayed(model.fit)(X, Y) for _ in range(2))
    for fitted in (*both, model.fit(X, Y)):
        np.testing.assert_array_equal(fitted.predict(X), both[0].predict(X))
    assert not sweeps


def test_other_data_parameters_or_code_get_no_old_result(tmp_path, sweeps, monkeypatch):
    def model(**params):
        loss = {"loss": lambda prediction, target: (prediction - target).abs() ** POWER}
        return small(memory=tmp_path, **loss | params)

    model().fit(X, Y).fit(X, Y)
    assert len(sweeps) == 1
    model().fit(X.replace({"colour": {"red": "rose"}}), Y)
    model().fit(X, Y, 1.0 + X["open"] / 2)
    model(random_state=1).fit(X, Y)
    model(loss=lambda prediction, target: (prediction - target).abs() ** POWER / 2).fit(X, Y)
    monkeypatch.setitem(globals(), "POWER", 1)
    model().fit(X, Y)
    assert len(sweeps) == 6


def test_a_cached_fit_gives_the_same_warnings(tmp_path):
    given = []
    for _ in range(2):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            small(memory=tmp_path, n_steps=20).fit(X, np.random.default_rng(0).permutation(Y))
        given.append([(warning.category, str(warning.message)) for warning in caught])
    assert given[0] == given[1]
    assert len(given[0]) >= 2
    assert given[0][-1][0] is NoSignalWarning


@pytest.mark.filterwarnings("ignore:.*Exception while loading results")
@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:-99] + bytes(9) + b[-90:]]
)
def test_a_damaged_entry_is_trained_again(damage, tmp_path, sweeps):
    expected = small(memory=tmp_path).fit(X, Y).predict(X)
    [entry] = tmp_path.rglob("output.pkl")
    entry.write_bytes(damage(entry.read_bytes()))
    for _ in range(2):
        np.testing.assert_array_equal(small(memory=tmp_path).fit(X, Y).predict(X), expected)
    assert len(sweeps) == 2


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"memory=.*cannot be used as a cache"):
        small(memory=tmp_path / "file" / "cache").fit(X, Y)


def test_two_threads_share_a_cache(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: small(memory=tmp_path).fit(X, Y).predict(X), range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("choice", [{"max_features": 2}, {"max_bits": 3}, {"beta": "sparse"}])
def test_without_the_path_a_limit_predicts_the_same(choice, whole):
    np.testing.assert_allclose(small(**choice).fit(X, Y).predict(X), whole.at(**choice).predict(X))


def test_without_the_path_a_reading_names_the_parameter(whole):
    model = pickle.loads(pickle.dumps(small().fit(X, Y)))
    assert model.score(X, Y) > whole.score(X, Y) - 0.01
    assert model.transform(X).shape == (200, 15)
    assert model.to_onnx().graph.output[0].name == "predict"
    names = ["feature_importances_", "feature_summary_", "effect_summary_", "information_summary_"]
    names += ["subset_path_", "overlaps_", "information_path_", "feature_information_"]
    readings = [lambda name=name: getattr(model, name) for name in names]
    readings += [model.at, lambda: model.predict_interval(X), lambda: DIBReport(model)]
    for read in [*readings, lambda: DIBSelector(FrozenEstimator(model)).fit(X, Y)]:
        with pytest.raises(AttributeError, match="fit_path"):
            read()


@pytest.mark.parametrize("wrapper", [DIBSelector, DIBDiscretizer, DIBScorecard])
def test_a_wrapper_trains_what_it_needs(wrapper):
    fitted = wrapper(small()).fit(X, Y)
    assert fitted.estimator_.feature_importances_.argmax() == 0
    assert not fitted.estimator.fit_path

"""Several recipes train, and held-out rows weigh them."""

import pickle
from itertools import product

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LinearRegression, RidgeCV

from sklearn_dib import DIBClassifier, DIBRegressor


def sizes(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.lognormal(0, 1.5, 1000), "idle": rng.normal(size=1000)})
    X["coin"] = rng.random(1000) < 0.5
    return X, X["size"] + X["coin"] + rng.normal(size=1000)


@pytest.fixture(scope="module")
def blended():
    return DIBRegressor(n_steps=400, random_state=0).fit(*sizes(0))


def test_a_heavy_tailed_column_does_as_well_as_in_a_line(blended):
    X, y = sizes(1)
    X.loc[0, "size"] = y[0] = 1.5 * sizes(0)[0]["size"].max()
    assert blended.settings_["parts"]["line"] > 0.5
    assert blended.score(X, y) > LinearRegression().fit(*sizes(0)).score(X, y) - 0.01


@pytest.mark.filterwarnings("ignore::sklearn_dib.InputDriftWarning")
def test_copies_and_readings_describe_what_the_parts_predict(blended):
    X = sizes(1)[0].iloc[[*range(48), 47, 47]]
    X = X.assign(size=np.append(np.geomspace(0.1, 900, 47), [1e9, 1e300, np.nan]))
    predicted = blended.predict(X)
    assert predicted[47] == predicted[48] < 6 * sizes(0)[1].max()  # a trend goes on only so far
    for copy in (
        pickle.loads(pickle.dumps(blended)),
        blended.compact(),
        blended.at(max_features=3),
    ):
        np.testing.assert_array_equal(copy.predict(X), predicted)
    assert np.ptp(predicted - blended.contributions(X).sum(axis=1)) < 1e-6
    session = onnxruntime.InferenceSession(blended.to_onnx().SerializeToString())
    [exported] = session.run(None, {name: X[[name]].to_numpy(float) for name in X})
    np.testing.assert_allclose(exported, predicted, atol=1e-6)
    X, y = sizes(2)
    low, high = blended.predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.035)
    assert np.median(high - low) < 3.8  # the noise alone needs 3.3


def test_limits_and_stated_parameters_bind_every_part(blended):
    X, y = sizes(0)
    assert np.ptp(blended.at(max_features=1).predict(X.assign(size=1.0))) == 0
    limited = blended.at(max_bits=2)
    np.testing.assert_array_equal(limited.predict(X), blended.at(beta=limited.beta_).predict(X))
    quick = {"n_steps": 400, "fit_path": False, "cv": 2, "random_state": 0}
    falling = DIBRegressor(monotonic_cst={"idle": -1}, **quick).fit(X, y)
    assert (falling.predict(X.assign(idle=1.0)) <= falling.predict(X.assign(idle=-1.0))).all()
    assert "line" not in DIBRegressor(hidden_layer_sizes=[8], **quick).fit(X, y).settings_["parts"]
    one = DIBRegressor(beta_range=(1e-4, 50), **quick).fit(X, y)
    assert list(one.settings_["parts"].values()) == [1]


def test_a_game_is_learnt_without_noise():
    boards = np.array(list(product(range(3), repeat=9)))
    boards = np.random.default_rng(0).permutation(boards)[:3000]
    grid = (boards == 1).reshape(-1, 3, 3)
    wins = grid.all(axis=1).any(axis=1) | grid.all(axis=2).any(axis=1)
    model = DIBClassifier(fit_path=False, random_state=0).fit(boards[:1500], wins[:1500])
    assert model.score(boards[1500:], wins[1500:]) > 0.99


def test_many_faint_columns_are_read_past_the_screen():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 200))
    y = X.mean(axis=1) * 200**0.5 + 0.3 * rng.normal(size=1200)
    model = DIBRegressor(n_steps=310, cv=3, fit_path=False, random_state=0).fit(X[:600], y[:600])
    line = RidgeCV().fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > line.score(X[600:], y[600:]) - 0.03


def test_selectors_get_a_ranking_of_faint_columns_and_no_more_noise(quick_regressor):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    model = quick_regressor().fit(X, 2 * X[:, 11] + rng.normal(size=400))
    importances, summary = model.feature_importances_, model.feature_summary_
    faint = (summary["importance"] == 0).to_numpy() & (importances > 0)
    assert faint.sum() >= 5
    assert importances[faint].max() < 1e-9
    evidence = (summary["p_value"] * summary["p_value_alone"] ** 0.5).to_numpy()
    assert importances[faint].argmax() == evidence[faint].argmin()
    assert SelectFromModel(model, prefit=True).get_support(indices=True).tolist() == [11]


@pytest.mark.parametrize("seed", [0, 1])
def test_idle_near_copies_earn_nothing_from_a_line_whose_weights_cancel(seed):
    rng = np.random.default_rng(seed)
    levels, fine = rng.normal(size=(2, 150, 1)), rng.normal(size=(2, 150, 8))
    X = np.hstack(levels + fine / 50)  # two spectra, of which only the first tells anything
    y = levels[0, :, 0] + fine[0, :, 0] - fine[0, :, 1] + rng.normal(size=150) / 3
    model = DIBRegressor(random_state=0).fit(X, y)
    assert model.settings_["parts"]["line"] >= 0.5
    summary = model.feature_summary_
    assert summary["verdict"][:2].tolist() == ["needed"] * 2
    assert (summary["verdict"][8:] == "unproven").all()
    assert summary["importance"][8:].sum() < 0.01

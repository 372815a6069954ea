"""Rows at prediction that are unlike those of fit."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import partial_dependence

from sklearn_dib import DIBRegressor, InputDriftWarning


def make_sales(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "city": rng.choice(["Paris", "Orléans", "Lyon"], n_rows),
            "dollars": rng.lognormal(3, 1, n_rows),
            "age": np.where(rng.random(n_rows) < 0.2, np.nan, rng.uniform(20, 60, n_rows)),
        }
    )
    return X, (X["city"] == "Paris") + np.log(X["dollars"]) + X["age"].fillna(40) / 20


@pytest.fixture(scope="module")
def model():
    return DIBRegressor(n_steps=200, n_checkpoints=8, random_state=0).fit(*make_sales(300, 0))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("city", lambda city: city.replace("Paris", "paris"), "unseen.*'paris'"),
        ("city", lambda city: city + " ", "unseen"),
        ("city", lambda city: city.map(lambda text: unicodedata.normalize("NFD", text)), "unseen"),
        ("dollars", lambda dollars: 100 * dollars, "out of range"),
        ("dollars", lambda dollars: dollars / 100, "out of range"),
        ("age", lambda age: age * np.nan, "missing in 100%"),
    ],
)
def test_a_changed_column_is_named(name, change, message, model):
    X = make_sales(100, 1)[0]
    with pytest.warns(InputDriftWarning, match=f"column '{name}' is .*{message}"):
        model.predict(X.assign(**{name: change(X[name])}))


@pytest.mark.parametrize(
    "reading", ["effects", "contributions", "interactions", "pointwise_kl", "mutual_information"]
)
def test_readings_warn_where_predict_does(reading, model):
    X = make_sales(100, 1)[0]
    with pytest.warns(InputDriftWarning, match="'dollars' is out of range"):
        getattr(model, reading)(X.assign(dollars=100 * X["dollars"]))


def test_partial_dependence_is_no_drift():
    X, y = make_sales(300, 0)
    X.loc[:1, "city"], X["age"] = "Nice", X["age"].round(-1)
    model = DIBRegressor(fit_path=False, n_steps=200, n_checkpoints=8, random_state=0).fit(X, y)
    assert (
        "Nice"
        in partial_dependence(model, X, ["city"], categorical_features=["city"])["grid_values"][0]
    )
    assert np.isnan(partial_dependence(model, X, ["age"])["grid_values"][0][-1])
    with pytest.warns(InputDriftWarning, match="'dollars' is out of range"):
        partial_dependence(model, X.assign(dollars=100 * X["dollars"]), ["age"])


def test_ordinary_rows_and_our_own_readings_stay_quiet(model, recwarn):
    for seed in range(1, 150):
        model.predict(make_sales([1, 4, 10, 50, 1000][seed % 5], seed)[0])
    X = make_sales(100, 1)[0]
    model.predict(X[:1].assign(city="Nice", dollars=1e9))
    for reading in (model.effects, model.contributions, model.interactions):
        reading(X)
    assert not recwarn.list


def test_a_later_date_is_told_what_it_means_for_the_prediction(lean_regressor):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": rng.permutation(pd.date_range("2020", periods=300))})
    model = lean_regressor().fit(X, X["day"].dt.day_of_year + rng.normal(0, 30, 300))
    with pytest.warns(InputDriftWarning, match="predicted as the last date") as caught:
        later = model.predict(X + pd.Timedelta(days=400))
    assert "spelling" not in str(caught[0].message)
    np.testing.assert_allclose(later, model.predict(X.nlargest(1, "day"))[0])

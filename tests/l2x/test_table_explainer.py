import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC

from sklearn_dib import L2XExplainer
from sklearn_dib.datasets import make_gaussian_table, make_l2x_table, median_rank


def products(X):
    return np.where(X["x9"] > 0, X["x0"] * X["x1"], X["x2"] * X["x3"])[:, None]


@pytest.mark.parametrize("seed", range(2))
def test_each_row_gets_the_features_of_its_own_branch(seed):
    X, y, _ = make_l2x_table("xor_switch", 6000, random_state=seed)
    X_test, _, relevant = make_l2x_table("xor_switch", 1000, random_state=9)
    black_box = make_pipeline(FunctionTransformer(products), Ridge())
    explainer = L2XExplainer(black_box, k=3, n_steps=1200, random_state=seed).fit(X, y)
    assert relevant.to_numpy()[explainer.get_mask(X_test).to_numpy()].mean() > 0.9
    assert median_rank(explainer.explain(X_test), relevant).mean() < 2.2
    shares = explainer.selection_frequency(X_test)[["x0", "x2", "x9"]]
    assert shares.tolist() == pytest.approx([0.5, 0.5, 1], abs=0.15)
    assert explainer.score(X_test) > explainer.fixed_mask_score(X_test) + 0.3


@pytest.mark.parametrize("objective", ["random_mask", "joint"])
def test_a_classifier_without_probabilities(objective):
    X, y = make_gaussian_table(1000, coefficients=[1], n_idle=5, random_state=0)
    explainer = L2XExplainer(LinearSVC(), k=1, objective=objective, n_steps=200, random_state=0)
    explainer.fit(X, np.where(y > 0, "up", "down"))
    assert explainer.get_mask(X)["x0"].mean() > 0.5
    assert explainer.score(X) > explainer.random_mask_score(X) + 0.1


def test_a_pipeline_over_a_raw_frame(shop):
    X, y = shop
    columns = make_column_transformer(
        (OneHotEncoder(), ["colour", "open", "hour"]), (SimpleImputer(), ["price", "idle"])
    )
    explainer = L2XExplainer(
        make_pipeline(columns, Ridge()), k=3, categorical_features=["hour"], random_state=0
    ).fit(X, y)
    mask, masked = explainer.get_mask(X), explainer.transform(X)
    assert (mask.sum(axis=1) == 3).all()
    assert masked.dtypes.equals(X.dtypes)
    assert masked[mask].equals(X[mask])
    assert masked["idle"][~mask["idle"]].to_numpy() == pytest.approx(X["idle"].mean())
    assert (masked["open"][~mask["open"]] == X["open"].mode()[0]).all()
    assert explainer.score(X) > 0.9 > explainer.random_mask_score(X)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: pa.table(X.astype({"colour": "category"})).to_pandas(types_mapper=pd.ArrowDtype),
        lambda X: X.astype({"colour": "category"}).set_axis([7] * len(X)),
    ],
)
def test_any_frame_around_our_own_model(convert, shop, lean_regressor):
    X, y = shop
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(X)) % 50, unit="D")
    explainer = L2XExplainer(lean_regressor(), k=2, n_steps=50, random_state=0)
    expected = explainer.fit(X, y).score(X)
    other = convert(X)
    assert explainer.fit(other, y).score(other) == pytest.approx(expected)
    assert type(explainer.transform(other)) is type(other)


def test_a_frozen_model_is_neither_fitted_nor_called_to_explain(monkeypatch):
    X, y = make_gaussian_table(200, random_state=0)
    model = HistGradientBoostingClassifier(max_iter=5).fit(X, y > 0)
    monkeypatch.setattr(model, "fit", None)
    explainer = L2XExplainer(FrozenEstimator(model), k=2, n_steps=20, random_state=0).fit(X)
    monkeypatch.setattr(model, "predict", None)
    monkeypatch.setattr(model, "predict_proba", None)
    assert explainer.explain(X).shape == explainer.transform(X).shape == X.shape


def test_a_group_is_masked_as_one():
    X, y = make_gaussian_table(300, random_state=0)
    groups = {"rest": ["x2", "x3", "x4", "x5"], "main": ["x0", "x1"]}
    explainer = L2XExplainer(Ridge(), k=1, feature_groups=groups, random_state=0).fit(X, y)
    kept = explainer.transform(X) == X
    assert explainer.explain(X).columns.tolist() == ["main", "rest"]
    assert kept["x0"].equals(kept["x1"].rename("x0"))
    assert kept["x0"].mean() > 0.8


def test_an_unseeded_black_box_is_seeded():
    X, y = make_gaussian_table(100, random_state=0)
    explainer = L2XExplainer(RandomForestRegressor(3), k=1, n_steps=10, random_state=0)
    assert explainer.fit(X, y).explain(X).equals(explainer.fit(X, y).explain(X))
    assert explainer.estimator.random_state is None


@pytest.mark.parametrize("k", [0, 7, 1.5, None])
def test_k_out_of_range(k):
    with pytest.raises(ValueError, match=r"^k\b"):
        L2XExplainer(Ridge(), k=k).fit(*make_gaussian_table(20, random_state=0))


@pytest.mark.filterwarnings("ignore::sklearn_dib.InputDriftWarning")
@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t,
        pl.from_arrow,
        pa.Table.to_pandas,
        lambda t: t.to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_dates_and_times_of_day_are_masked_by_their_own_kind(convert, lean_regressor):
    row = np.arange(120)
    day = pa.array([None, *(row[1:] % 9)], pa.int32()).cast(pa.date32())
    X = convert(pa.table({"day": day, "at": pa.array(row % 7 * 3_600 * 10**6, pa.time64("us"))}))
    explainer = L2XExplainer(lean_regressor(), k=1, n_steps=20, random_state=0).fit(X, row % 7)
    masked, kept = (pa.table(t) for t in (explainer.transform(X), explainer.get_mask(X)))
    assert masked.schema.types == pa.table(X).schema.types
    fills = masked["day"].filter(kept["at"]).unique().to_pylist()
    assert [str(fill) for fill in fills] == ["1970-01-04"]


def test_the_balanced_score_is_not_flattered_by_a_rare_class():
    X = np.random.default_rng(0).normal(size=(3000, 8))
    black_box = LogisticRegression().fit(X, X.sum(axis=1) > 5)
    explainer = L2XExplainer(FrozenEstimator(black_box), k=1, n_steps=30, random_state=0).fit(X)
    assert explainer.score(X) > 0.95
    assert explainer.balanced_score(X) == explainer.random_mask_score(X, balanced=True) == 0.5
    with pytest.raises(ValueError, match="needs classes"):
        L2XExplainer(Ridge(), k=1, n_steps=1).fit(X, X[:, 0]).balanced_score(X)

"""Data as users have it."""

import datetime
import io
import tracemalloc
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from sklearn_dib import DIBClassifier, DIBRegressor, DIBReport
from sklearn_dib._table.frame import as_frame


def every_missing(X):
    X = X.astype(object)
    for name in ("price", "colour"):
        rows = np.flatnonzero(X[name].isna())
        for row, marker in zip(rows, [None, np.nan, pd.NA, pd.NaT] * len(rows), strict=False):
            X.loc[row, name] = marker
    return X


FORMS = {
    "nullable": lambda X: X.convert_dtypes(),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "arrow table": pa.Table.from_pandas,
    "polars enum": lambda X: pl.from_pandas(X).cast({"colour": pl.Enum(["red", "green", "blue"])}),
    "object": lambda X: X.astype(object),
    "every missing": every_missing,
    "string": lambda X: X.astype({"colour": "string"}),
    "category": lambda X: X.astype({"colour": pd.CategoricalDtype(["red", "x", "green", "blue"])}),
    "other numbers": lambda X: X.astype({"hour": "uint8"}),
    "floats": lambda X: X.astype({"hour": "float32"}),
    "decimals": lambda X: X.assign(hour=X["hour"].map(lambda hour: Decimal(int(hour)))),
    "odd index": lambda X: X.set_axis(["a", "b"] * (len(X) // 2)),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_data_gives_the_same_model(form, shop, lean_regressor):
    X, y = shop
    clean, other = lean_regressor().fit(X, y), lean_regressor().fit(FORMS[form](X), y)
    np.testing.assert_array_equal(other.predict(X), clean.predict(X))
    np.testing.assert_array_equal(clean.predict(FORMS[form](X)), clean.predict(X))


def test_arrays_and_lists_of_mixed_rows(shop, quick_regressor):
    X, y = shop
    expected = quick_regressor().fit(X, y).predict(X)
    for rows in (X.to_numpy(), X.to_numpy().tolist()):
        model = quick_regressor().fit(rows, y.tolist())
        np.testing.assert_array_equal(model.predict(rows), expected)
        assert model.feature_kl_.columns.tolist() == ["x0", "x1", "x2", "x3", "x4"]


START = pd.Timestamp("2024-01-01")
ENCODINGS = {
    "dates": lambda h: START + pd.to_timedelta(h, unit="D"),
    "seconds": lambda h: (START + pd.to_timedelta(h, unit="D")).astype("datetime64[s]"),
    "arrow dates": lambda h: (START + pd.to_timedelta(h, unit="D")).astype("date32[pyarrow]"),
    "date objects": lambda h: (START + pd.to_timedelta(h, unit="D")).dt.date,
    "zoned": lambda h: START.tz_localize("Europe/Paris") + pd.to_timedelta(h, unit="h"),
    "durations": lambda h: pd.to_timedelta(h, unit="min"),
    "huge": lambda h: (h - 12) * 1e307,
    "tiny": lambda h: h * 1e-300,
    "offset": lambda h: h + 1e15,
    "big integers": lambda h: h + 2**62,
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_any_scale_is_the_same_number_with_its_own_labels(encoding, shop, quick_regressor):
    X, y = shop
    other = X.assign(hour=ENCODINGS[encoding](X["hour"]))
    model = quick_regressor().fit(other, y)
    np.testing.assert_allclose(model.predict(other), quick_regressor().fit(X, y).predict(X))
    labels, expected = model.value_codes("hour").index.tolist(), sorted(set(other["hour"]))
    if type(expected[0]) is datetime.date:
        labels = [label.date() for label in labels]
    assert labels == expected


def test_polars_dates_and_durations(shop, quick_regressor):
    X, y = shop
    X = X.assign(hour=ENCODINGS["zoned"](X["hour"]), idle=ENCODINGS["durations"](X["hour"]))
    X.loc[:20, ["hour", "idle"]] = pd.NaT
    model = quick_regressor().fit(pl.from_pandas(X), y)
    np.testing.assert_array_equal(model.predict(X), quick_regressor().fit(X, y).predict(X))
    assert model.value_codes("hour").index[-1] is pd.NaT


@pytest.mark.parametrize(("scale", "shift"), [(1e300, 0), (1e-300, 0), (1, 1e12)])
def test_any_scale_of_target(scale, shift, shop, quick_regressor):
    X, y = shop
    model, plain = quick_regressor().fit(X, y * scale + shift), quick_regressor().fit(X, y)
    np.testing.assert_allclose((model.predict(X) - shift) / scale, plain.predict(X), atol=0.02)
    errors = [m.information_path_["validation_error"].iloc[0] for m in (model, plain)]
    assert errors[0] / scale == pytest.approx(errors[1], rel=0.01)


def test_a_mostly_zero_column_keeps_its_tail():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(5000) < 0.96, 0, rng.lognormal(size=5000, sigma=3))
    model = DIBRegressor(n_checkpoints=20, random_state=0).fit(x[:, None], np.log1p(x))
    assert (model.value_codes("x0").index > 0).sum() >= 60
    assert model.score(x[x > 0, None], np.log1p(x[x > 0])) > 0.95


def test_odd_columns(shop, quick_regressor):
    X, y = shop
    sizes = pd.Categorical.from_codes(X["hour"] % 3, ["small", "medium", "large"], ordered=True)
    mixed = [[1, "one", 2.5][hour % 3] for hour in X["hour"]]
    X = X.assign(size=sizes, mixed=mixed, constant=7, empty=None, nan=np.nan).set_axis(
        range(10, 20), axis=1
    )
    model = quick_regressor(categorical_features=[10]).fit(X, y)
    matrices = model.confusion_matrices()
    assert matrices[15].index.tolist() == ["small", "medium", "large"]
    assert matrices[16].index.tolist() == [1, 2.5, "one"]
    assert (model.feature_kl_[[17, 18, 19]] == 0).all(axis=None)
    assert model.value_clusters(18)["label"].tolist() == ["missing"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[X.columns[::-1]])


@pytest.mark.parametrize("encoder", ["knots", "mlp"])
@pytest.mark.filterwarnings("ignore::sklearn_dib.InputDriftWarning")
def test_unseen_and_first_missing_entries_carry_no_information(encoder, shop, quick_regressor):
    X, y = shop
    model = quick_regressor(encoder=encoder).fit(X, y)
    bits = model.pointwise_kl(X.assign(colour="mauve", hour=None, open=np.nan))
    assert (bits[["colour", "hour", "open"]] == 0).all(axis=None)
    assert model.pointwise_kl(X.assign(colour=None))["colour"].min() > 0
    np.testing.assert_array_equal(
        model.predict(X.assign(hour=999)), model.predict(X.assign(hour=23))
    )


@pytest.mark.filterwarnings("ignore::sklearn_dib.InputDriftWarning")
def test_an_unseen_level_counts_as_rare(shop, quick_regressor):
    X, y = shop
    X.loc[:11, "colour"] = list("abcdefghijkl")
    model = quick_regressor().fit(X, y)
    assert model.value_codes("colour")["share"]["(rare)"] == pytest.approx(12 / 300)
    unseen, rare = X.assign(colour="mauve"), X.assign(colour="a")
    np.testing.assert_array_equal(model.predict(unseen), model.predict(rare))
    assert model.pointwise_kl(unseen)["colour"].min() > 0


def test_another_dtype_at_prediction_is_the_same_or_an_error(shop, quick_regressor):
    X, y = shop
    model = quick_regressor(categorical_features=["hour"]).fit(X, y)
    as_floats = X.astype({"hour": float, "open": int})
    np.testing.assert_array_equal(model.predict(as_floats), model.predict(X))
    for name in ("hour", "price", "open"):
        with pytest.raises(ValueError, match=f"Column '{name}'"):
            model.predict(X.astype({name: str}))
    with pytest.raises(ValueError, match="Column 'idle' held numbers in fit, but now holds dates"):
        model.predict(X.assign(idle=START))


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        (lambda i: f"{i % 9},5", "looks like numbers"),
        (lambda i: f"{i % 9} %", "looks like numbers"),
        (lambda i: f"$1,{i:03}.50" if i % 50 else "?", "looks like numbers"),
        (lambda i: f"{i % 28 + 1}.02.2024", "looks like dates"),
        (lambda i: f"2024-02-{i % 9 + 10} 12:00", "looks like dates"),
        (lambda i: f"{i % 28 + 1} Feb 2024", "looks like dates"),
        (lambda i: "12345-?"[i % 7], "looks like numbers"),
        (lambda i: f"{i % 150} kg", "rare levels, such as '0 kg'"),
        (lambda i: f"13:{i % 50:02}:{i % 3:02}", "rare levels"),
        (lambda i: f"{i % 28 + 1:02}Jan{2020 + i % 5}", "rare levels"),
        (lambda i: f"user-{i}", "looks like an identifier"),
        (lambda i: ["Red", "red ", "blue"][i % 3], "differ only in case or spaces"),
    ],
)
def test_suspicious_text_warns_by_name(spelling, message, shop, lean_regressor):
    X, y = shop
    saved = X.assign(odd=[spelling(i) for i in range(len(X))]).to_csv(sep=";", index=False)
    with pytest.warns(UserWarning, match=f"Column 'odd' .*{message}"):
        lean_regressor().fit(pd.read_csv(io.StringIO(saved), sep=";"), y)


def test_ordinary_levels_do_not_warn(shop, lean_regressor):
    X, y = shop
    X["income"] = np.array(["$11-$25k", "under $11k", "1st-4th", "10-19"])[X["hour"] % 4]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lean_regressor().fit(X, y)
    assert not caught


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"X": X.assign(idle=np.inf)}, "Column 'idle' contains infinity"),
        (lambda X, y: {"X": X.assign(idle=[[1]] * len(X))}, "Column 'idle' holds a list"),
        (lambda X, y: {"X": X.set_axis([*"abcda"], axis=1)}, r"duplicate column names \['a'\]"),
        (lambda X, y: {"X": sparse.eye(len(X))}, r"X.toarray\(\)"),
        (lambda X, y: {"X": X[:0], "y": y[:0]}, "at least one row"),
        (lambda X, y: {"X": np.zeros((2, 20_001))}, "limit of 20,000"),
        (lambda X, y: {"y": y.where(y > 0)}, "y contains NaN.*Drop the rows"),
        (lambda X, y: {"y": y * np.inf}, "y contains infinity"),
        (lambda X, y: {"y": X["colour"].fillna("none")}, "y must be numbers"),
        (lambda X, y: {"y": X[["idle", "colour"]].fillna("?")}, "Column 'colour' of y"),
        (lambda X, y: {"y": y[1:]}, "inconsistent numbers of samples"),
        (lambda X, y: {"sample_weight": y}, "sample_weight has negative values"),
        (lambda X, y: {"sample_weight": X["price"].abs()}, "sample_weight contains NaN"),
        (lambda X, y: {"groups": X["colour"]}, "groups has missing values"),
        (lambda X, y: {"groups": np.ones(len(y))}, "groups has a single value"),
        (lambda X, y: {"X_val": X}, "X_val and y_val go together"),
    ],
)
def test_bad_data_is_named(change, message, shop, quick_regressor):
    X, y = shop
    with pytest.raises((ValueError, TypeError), match=message):
        quick_regressor(cv="auto").fit(**{"X": X, "y": y, **change(X, y)})


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", None] * 1500, "missing value"),
        (["a", 1] * 1500, "several types"),
        (np.arange(3000), "number of classes"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        DIBClassifier().fit(np.zeros((3000, 1)), labels)


@pytest.mark.parametrize("dtype", [bool, "boolean", object, str, "category", "Int64"])
def test_labels_come_back_as_they_went_in(dtype, shop, lean_classifier):
    X, y = shop[0], (shop[0]["hour"] > 11).astype(dtype)
    model = lean_classifier().fit(X, y)
    assert np.mean(model.predict(X) == y.to_numpy()) > 0.8


@pytest.mark.filterwarnings("ignore::sklearn_dib.NoSignalWarning")
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["yes", "Yes ", "no"], "differ only in case"),
        ([f"4,{i}" for i in range(30)], "like numbers"),
    ],
)
def test_suspicious_classes_warn(labels, message, shop, lean_classifier):
    with pytest.warns(UserWarning, match=f"^y .*{message}"):
        lean_classifier().fit(shop[0], np.resize(labels, 300))


def test_an_arrow_table_keeps_its_names(shop_model, shop_test):
    with pytest.raises(ValueError, match="same order"):
        shop_model.predict(pa.Table.from_pandas(shop_test[0].iloc[:, ::-1]))


def test_text_among_numbers_is_quoted(shop_model, shop_test):
    X = shop_test[0].astype({"idle": object})
    X.loc[5, "idle"] = "n/a"
    with pytest.raises(ValueError, match=r"Column 'idle' .* such as 'n/a'"):
        shop_model.predict(X)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_the_last_date_of_all_has_a_label(zone, shop, quick_regressor):
    days = np.array(["2020-01-01", "2021-06-01", "9999-12-31"], "datetime64[s]")
    X = pd.DataFrame({"until": days[shop[0]["hour"] % 3], "idle": shop[0]["idle"]})
    if zone:
        X["until"] = X["until"].dt.tz_localize("UTC").dt.tz_convert(zone)
    model = quick_regressor().fit(X, shop[0]["hour"] % 3)
    assert "9999-12-3" in model.value_clusters("until")["label"].iloc[-1]
    assert "9999-12-3" in DIBReport(model, X).to_html()


def test_one_long_cell_in_a_list_does_not_widen_the_others():
    rows = [["a" * 50_000, 0], *(["b", row] for row in range(20_000))]
    tracemalloc.start()
    frame = as_frame(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frame.iloc[-1].tolist() == ["b", 19_999]
    assert peak < 2e7


@pytest.mark.parametrize(
    ("name", "kind"), [("price", pa.float64()), ("colour", pa.string_view())], ids=str
)
def test_arrow_columns_with_nan_first_or_views_of_text(name, kind, shop_model, shop_test):
    X = shop_test[0].sort_values(name, na_position="first")
    values = X[name].to_numpy() if name == "price" else X[name].to_numpy(object, na_value=None)
    arrow = X.assign(**{name: pd.arrays.ArrowExtensionArray(pa.array(values, kind))})
    assert X[name].isna().iloc[0]
    np.testing.assert_array_equal(shop_model.predict(arrow), shop_model.predict(X))
    assert isinstance(arrow[name].dtype, pd.ArrowDtype)


@pytest.mark.parametrize("in_pandas", [False, True])
@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([2.5, np.nan, 1.0, 2.5, None], [2.5, 1.0]),
        (["b", None, "a", "b", None], ["b", "a"]),
        ([2**62 + 1, None, 2**62, 2**62 + 1, None], [2**62 + 1, 2**62]),
    ],
    ids=["floats", "text", "integers"],
)
def test_an_arrow_dictionary_is_a_categorical_whose_gaps_are_no_level(values, levels, in_pandas):
    chunks = [pa.array(part).dictionary_encode("encode") for part in (values[:2], values[2:])]
    X = pa.table({"a": pa.chunked_array(chunks)})
    column = as_frame(X.to_pandas(types_mapper=pd.ArrowDtype) if in_pandas else X)["a"]
    assert column.cat.categories.tolist() == levels
    assert column.cat.codes.tolist() == [0, -1, 1, 0, -1]


def test_an_ordered_arrow_dictionary_keeps_its_order():
    sizes = pd.DataFrame({"size": pd.Categorical(["L", "S", None], ["S", "M", "L"], ordered=True)})
    X = pa.Table.from_pandas(sizes)
    for form in (X, X.to_pandas(types_mapper=pd.ArrowDtype)):
        pd.testing.assert_frame_equal(as_frame(form), sizes)

import datetime

import numpy as np
import pandas as pd
import pytest

from sklearn_dib import DIBClassifier, DIBRegressor, DIBScorecard, DIBSurvival
from tests.conftest import QUICK, make_shop

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_dib.InputDriftWarning")

LEVELS = ["it's", 'say "hi"', "back\\slash\\", "'); DROP TABLE rows; --", "NULL", "100% é ?", ""]
NAME = "select \"a\", 'b' \\ from"


def fit(X, y, estimator=DIBRegressor, max_lines=14, **params):
    teacher = estimator(**QUICK | {"n_steps": 300} | params)
    return DIBScorecard(teacher, max_lines=max_lines).fit(X, y)


def around(values, step):
    return pd.concat([values - step, values, values + step], ignore_index=True)


@pytest.fixture(scope="module")
def awkward():
    """A card on every kind of column, and rows at its very cuts, with gaps and unseen levels."""
    rng, n_rows = np.random.default_rng(0), 2500
    days = pd.to_timedelta(rng.integers(12, size=n_rows), unit="D")
    X = pd.DataFrame(
        {
            NAME: rng.choice(LEVELS, n_rows),
            "order": rng.integers(-9, 9, n_rows) / 10,
            "single": (rng.integers(9, size=n_rows) / 10).astype("float32"),
            "when": pd.Timestamp("2024-03-25") + days,
            "zoned": pd.Timestamp("2024-03-25", tz="Europe/Paris") + days[rng.permutation(n_rows)],
            "date": (pd.Timestamp("2024-01-01") + days[rng.permutation(n_rows)]).date,
            "case": rng.random(n_rows) < 0.4,
            "code": pd.Categorical(rng.integers(5, size=n_rows)),
            "gaps": np.where(rng.random(n_rows) < 0.3, np.nan, rng.normal(size=n_rows)),
        }
    )
    holds = [
        X[NAME].isin(LEVELS[1:4]) + 2 * X[NAME].isin(LEVELS[:1] + LEVELS[5:]),
        X["order"].between(-0.25, 0.35),
        X["single"] > 0.45,
        X["when"] > "2024-03-29",
        X["zoned"].dt.month == 4,
        X["date"] > datetime.date(2024, 1, 5),
        X["case"] & X["code"].isin([1, 3]),
        ~(X["gaps"] < 0),
    ]
    card = fit(X, sum(own.astype(float) for own in holds) + rng.normal(0, 0.2, n_rows))
    assert {name for own in card.card_["features"] for name in own} == set(X)
    new = pd.concat([X[:150]] * 3, ignore_index=True).astype({"case": object, "code": object})
    tenths = X["order"][:150]
    new["order"] = np.concatenate([np.nextafter(tenths, -9), tenths, np.nextafter(tenths, 9)])
    new["when"] = around(X["when"][:150], pd.Timedelta(1, "us"))
    new["zoned"] = around(X["zoned"][:150], pd.Timedelta(1, "ms"))
    new.loc[::11, NAME], new.loc[::13, "code"], new.loc[::7, "gaps"] = "never seen", 99, 0.0
    return card, new.mask(rng.random(new.shape) < 0.08)


def test_the_query_agrees_at_the_very_cuts_with_nulls_and_odd_text(awkward, run_card):
    card, X = awkward
    found = run_card(card, X, table=NAME, with_schema=True)
    assert found["points"].tolist() == card.points(X).sum(axis=1).tolist()
    np.testing.assert_allclose(found["prediction"], card.predict(X), rtol=0, atol=1e-9)


KINDS = {
    "two classes": (DIBClassifier, {}, lambda y: np.where(y > 2, "yes", "no")),
    "classes": (DIBClassifier, {}, lambda y: np.array(LEVELS)[np.digitize(y, [1, 3])]),
    "counts": (DIBRegressor, {"loss": "poisson"}, lambda y: np.exp(y / 3).round()),
    "targets": (DIBRegressor, {}, lambda y: pd.DataFrame({"up": y, "do wn": -100 * y})),
    "survival": (DIBSurvival, {}, lambda y: np.column_stack([np.exp(-y), y > -1])),
}


@pytest.fixture(scope="module", params=KINDS)
def of_any_kind(request):
    (estimator, params, target), (X, y) = KINDS[request.param], make_shop(300, 0)
    return fit(X, target(y), estimator, max_lines=4, **params), X[:60]


def test_every_link_agrees(of_any_kind, run_card):
    card, X = of_any_kind
    for own in (card, card.at(max_lines=0)):
        expected = getattr(own, "predict_proba", own.predict)(X).reshape(len(X), -1)
        found = run_card(own, X, prefix="my ").filter(like="my prediction")
        np.testing.assert_allclose(found, expected[:, -found.shape[1] :], rtol=1e-12, atol=1e-9)
    labels = [name.removeprefix("points") for name in card.card_ if name.startswith("points")]
    assert found.columns.tolist() == [f"my prediction{label}" for label in labels]


def test_durations_and_clock_times(run_card):
    rng = np.random.default_rng(0)
    minutes, hours = rng.integers(20, size=(2, 300))
    X = pd.DataFrame({"wait": pd.to_timedelta(minutes, "min"), "at": map(datetime.time, hours)})
    card = fit(X, 1.0 * (minutes > 7) + (hours > 12))
    if run_card.dialect == "sqlite":
        with pytest.raises(ValueError, match="'wait' holds durations"):
            card.to_sql("rows", dialect="sqlite")
    else:
        np.testing.assert_allclose(run_card(card, X)["prediction"], card.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "excel"}, "dialect='excel' is unknown"),
        ({"dialect": None}, "dialect=None is unknown"),
        ({"table": ("a", "b", "c")}, "table must be"),
        ({"table": "a\0"}, "NUL"),
        ({"prefix": 1}, "prefix must be"),
    ],
)
def test_bad_arguments_are_clear_errors(awkward, options, message):
    with pytest.raises(ValueError, match=message):
        awkward[0].to_sql(**{"table": "rows"} | options)


def test_a_clash_of_names_asks_for_a_prefix(shop):
    card = fit(shop[0].rename(columns={"idle": "Points"}), shop[1], max_lines=1)
    with pytest.raises(ValueError, match=r"'Points'\. Pass a prefix"):
        card.to_sql("rows")
    assert '"card_points"' in card.to_sql("rows", prefix="card_")

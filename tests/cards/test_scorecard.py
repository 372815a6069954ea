import pickle
import re
import warnings
from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax
from scipy.stats import entropy
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_dib import (
    DIBClassifier,
    DIBEnsemble,
    DIBRegressor,
    DIBScorecard,
    DIBSurvival,
    NoSignalWarning,
)
from sklearn_dib._cards.fitting import _last_is_worthwhile
from sklearn_dib._likelihoods.numbers import Standardised
from sklearn_dib._path.model import NotStoredError
from sklearn_dib._path.unit_means import UnitMeans
from sklearn_dib.plot import InformationPlaneDisplay
from tests.conftest import QUICK, make_shop

SHORT = {"n_steps": 250, "n_checkpoints": 8, "cv": 3}
KNOWN = {
    "age ≤ 30": -2,
    "age > 60": 3,
    "region in {east, west}": 2,
    "income is missing": 1,
    "6 < hour ≤ 9 or 16 < hour ≤ 19": 2,
    "debt > 0.5 and owner is False": 4,
}


def applicants(seed, n_rows):
    """The rows, and their totals on the known card."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "region": rng.choice(["north", "east", "south", "west", "centre"], n_rows),
            "income": np.where(rng.random(n_rows) < 0.3, np.nan, rng.lognormal(size=n_rows)),
            "hour": rng.integers(24, size=n_rows),
            "debt": rng.random(n_rows),
            "owner": rng.random(n_rows) < 0.5,
            "idle": rng.normal(size=n_rows),
        }
    )
    holds = [
        X["age"] <= 30,
        X["age"] > 60,
        X["region"].isin(["east", "west"]),
        X["income"].isna(),
        X["hour"].isin([7, 8, 9, 17, 18, 19]),
        (X["debt"] > 0.5) & ~X["owner"],
    ]
    return X, np.column_stack(holds) @ list(KNOWN.values()), rng


@pytest.fixture(scope="module")
def known():
    X, totals, rng = applicants(0, 5000)
    y = pd.Series(totals + rng.normal(size=5000), name="risk")
    return DIBScorecard(DIBRegressor(n_steps=500, random_state=0)).fit(X, y)


def as_set(lines):
    return {(frozenset(text.split(" and ")), points) for text, points in lines}


def test_a_known_card_is_found_exactly(known):
    assert as_set(known.card_[["condition", "points"]].to_numpy()) == as_set(KNOWN.items())
    assert (known.intercept_, known.scale_) == pytest.approx((0, 1), abs=0.06)
    ages = np.flatnonzero(known.card_["condition"].str.startswith("age"))
    assert np.diff(ages).tolist() == [1]


def test_a_known_card_is_found_from_yes_or_no():
    X, totals, rng = applicants(0, 5000)
    y = rng.random(5000) < expit(0.7 * totals - 2)
    card = DIBScorecard(DIBClassifier(random_state=0, **SHORT)).fit(X, y)
    X_new, totals, _ = applicants(9, 3000)
    assert len(card.card_) == 6
    assert np.abs(card.predict_proba(X_new)[:, 1] - expit(0.7 * totals - 2)).mean() < 0.03
    linked = card.intercept_ + card.scale_ * card.points(X_new).sum(axis=1)
    np.testing.assert_allclose(logit(card.predict_proba(X_new)[:, 1]), linked, atol=1e-9)
    assert (card.points(X_new, target=False) == -card.points(X_new)).all(axis=None)


def test_an_xor_among_noise_takes_two_lines():
    X = np.random.default_rng(0).normal(size=(800, 12))
    y = (X[:, 3] > 0) ^ (X[:, 7] > 0)
    card = DIBScorecard(DIBClassifier(random_state=0, n_checkpoints=8, cv=2)).fit(X, y)
    assert card.card_["features"].map(sorted).tolist() == [["x3", "x7"]] * 2
    assert card.score(X, y) == 1


@pytest.mark.filterwarnings("ignore::sklearn_dib.InputDriftWarning")
def test_the_printed_conditions_are_the_applied_ones(known):
    X = applicants(1, 400)[0]
    X.loc[:99, "debt"] = np.resize([0.5, np.nextafter(0.5, 1), np.nan], 100)
    for text, points in known.points(X).items():
        query = re.sub(r"is missing", ".isna()", text).replace("≤", "<=").replace(" is ", " == ")
        query = re.sub(r"\{(.*)\}", lambda found: str(found[1].split(", ")), query)
        assert ((points != 0) == X.eval(query, engine="python")).all(), text


@settings(max_examples=20)
@given(st.integers(0, 12))
def test_any_ceiling_takes_a_card_of_the_path(known, limit):
    small, X = known.at(max_lines=limit), applicants(1, 50)[0]
    assert len(small.card_) == small.card_path_["n_lines"].iloc[-1] == min(limit, 6)
    assert small.card_path_.equals(known.card_path_[: limit + 1])
    totals = small.points(X).sum(axis=1)
    np.testing.assert_allclose(small.predict(X), small.intercept_ + small.scale_ * totals)
    assert small.outcomes_["share"].sum() == pytest.approx(1)
    assert len(small.at(max_lines=10).card_) == 6


def test_a_parameter_changes_nothing_until_the_next_fit(known):
    X, small = applicants(1, 50)[0], known.at(max_lines=4)
    changed = pickle.loads(pickle.dumps(known.at(max_lines=4).set_params(max_lines=1)))
    np.testing.assert_array_equal(changed.predict(X), small.predict(X))


def test_bits_are_the_entropies_of_the_answers(known):
    X = applicants(0, 5000)[0]
    singles = known.card_["share"][known.card_["features"].map(len) == 1]
    shares = np.array([*singles, (X["debt"] > 0.5).mean(), X["owner"].mean()])
    assert known.card_path_["bits"].iloc[-1] == pytest.approx(
        entropy([shares, 1 - shares], base=2).sum(), abs=0.005
    )


def test_reasons_name_what_raises_a_row_over_the_average(known):
    row = {"age": 70, "region": "north", "income": 1.0, "hour": 8, "debt": 0.1, "owner": True}
    reasons = known.reasons(pd.DataFrame([row | {"idle": 0.0}], ["ann"]), n=4)
    expected = ["age > 60", "6 < hour ≤ 9", None, None]
    assert reasons.loc["ann"].tolist() == expected


def test_the_figures_are_true_of_fresh_rows_and_shadows_stay_off():
    flattery, covered, lines = [], [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(20_400, 12))
        truth = X[:, 0] + np.abs(X[:, 1]) + X[:, 2] / 2
        y = truth + rng.normal(size=len(X))
        luck = r2_score(y[:400], truth[:400]) - r2_score(y[400:], truth[400:])
        card = DIBScorecard(DIBRegressor(random_state=seed, **SHORT), max_lines=6).fit(
            X[:400], y[:400]
        )
        flattery.append(
            card.card_path_["validation_score"].iloc[-1] - card.score(X[400:], y[400:]) - luck
        )
        totals = card.points(X[400:]).sum(axis=1)
        for band in card.outcomes_.itertuples():
            fresh = y[400:][totals.between(band.points_low, band.points_high)].mean()
            covered.append(band.observed_low < fresh < band.observed_high)
        lines += card.card_["features"].tolist()
    assert np.mean(flattery) < 0.01
    assert np.mean(covered) > 0.8
    assert np.mean([not set(line) <= {"x0", "x1", "x2"} for line in lines]) <= 0.05


@pytest.mark.parametrize(
    ("harm", "unproven", "least", "most"),
    [(0, set(), 0.95, 1), (0.6, set(), 0, 0.05), (0.1, {3}, 0, 0.25), (-0.6, {3}, 0.95, 1)],
)
def test_luck_seldom_cuts_a_card_short_but_harm_or_a_doubtful_feature_does(
    harm, unproven, least, most
):
    rng, means = np.random.default_rng(0), UnitMeans.of(np.arange(200), np.ones(200))
    draws = rng.normal([[5], [2], [2 + harm]], 1, (400, 3, 200))
    kept = [_last_is_worthwhile(list(draw), [set(), set(), unproven], means) for draw in draws]
    assert least <= np.mean(kept) <= most
    assert not _last_is_worthwhile([draws[0, 1], draws[0, 1] + 1e-3], [set(), set()], means)


def test_noise_gives_an_empty_card_and_one_warning(shop):
    X, y = shop[0], np.random.default_rng(0).permutation(shop[1])
    with pytest.warns(NoSignalWarning) as caught:
        card = DIBScorecard(DIBRegressor(**QUICK)).fit(X, y)
    assert len(caught) == 1
    assert card.card_.empty
    np.testing.assert_allclose(card.predict(X), y.mean(), atol=0.05)
    assert "no lines" in str(card)
    assert card.reasons(X).isna().all(axis=None)


def arms(n_rows=3000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"arm": rng.choice(["new", "old", "old"], n_rows), "idle": rng.random(n_rows)})
    return X, (X["arm"] == "new").to_numpy(), rng


def test_a_rate_ratio_with_exposures():
    X, new, rng = arms()
    exposure = rng.uniform(0.2, 3, len(X))
    rate = rng.poisson(exposure * np.where(new, 0.6, 0.3)) / exposure
    card = DIBScorecard(DIBRegressor(loss="poisson", random_state=0, **SHORT)).fit(
        X, rate, exposure
    )
    assert card.card_["condition"].tolist() == ["arm is new"]
    np.testing.assert_allclose(card.outcomes_[["prediction", "observed"]].T, [[0.3, 0.6]] * 2, 0.1)


def test_a_quantile_of_a_skewed_target_adds_up_in_its_own_units():
    X, new, rng = arms()
    y = np.where(new, 5, 1) * rng.lognormal(size=len(X))
    teacher = DIBRegressor(loss="quantile", quantile=0.8, random_state=0, **SHORT)
    card = DIBScorecard(teacher, max_lines=1).fit(X, y)
    expected = [np.quantile(y[arm], 0.8) for arm in (~new, new)]
    np.testing.assert_allclose(card.outcomes_[["prediction", "observed"]].T, [expected] * 2, 0.08)


def test_a_hazard_ratio_on_one_baseline_curve():
    X, new, rng = arms()
    time, end = rng.exponential(np.where(new, 0.25, 1)), rng.uniform(0, 4, len(X))
    y = np.column_stack([np.minimum(time, end), time < end])
    card = DIBScorecard(DIBSurvival(random_state=0, **SHORT)).fit(X, y)
    rows, times = X.iloc[[new.argmin(), new.argmax()]], np.array([0.2, 0.5, 1.5])
    rates = np.bincount(new, y[:, 1]) / np.bincount(new, y[:, 0])  # about 1 and 4
    # Like Cox's model, the card is not told that hazards are constant. This is Cox's estimate.
    arm, event = (part[np.argsort(-y[:, 0])] for part in (new, y[:, 1]))
    cox = brentq(lambda r: event @ (arm - (r * arm).cumsum() / (r**arm).cumsum()), 1.0, 9.0)
    assert np.divide(*card.predict(rows)) == pytest.approx(1 / cox, rel=0.05)
    curves = card.predict_survival_function(rows, times)
    np.testing.assert_allclose(curves, np.exp(-np.outer(rates, times)), atol=0.04)
    assert card.predict_survival_function(rows)[1](0.5) == pytest.approx(curves[1, 1], rel=1e-12)
    steps = card.predict_survival_function(rows, return_array=True)
    np.testing.assert_array_equal(steps, card.predict_survival_function(rows, card.unique_times_))
    with pytest.raises(ValueError, match="return_array=True"):
        card.predict_survival_function(rows, True)
    np.testing.assert_allclose(card.outcomes_["observed"], card.outcomes_["prediction"], rtol=0.1)
    assert card.score(X, y) == pytest.approx(card.card_path_["validation_score"].iloc[-1], abs=0.02)


def test_several_classes_have_a_column_of_points_each(shop):
    X, y = shop[0], pd.cut(shop[1], [-9, 1, 4, 19], labels=["low", "mid", "top"]).astype(str)
    card = DIBScorecard(DIBClassifier(**QUICK), max_lines=5).fit(X, y)
    assert card.card_.columns[2:5].tolist() == ["points_low", "points_mid", "points_top"]
    totals = np.column_stack([card.points(X, target=name).sum(axis=1) for name in card.classes_])
    expected = softmax(card.intercept_ + card.scale_ * totals, axis=1)
    np.testing.assert_allclose(card.predict_proba(X), expected)
    assert card.score(X, y) > 0.75
    assert card.outcomes_.groupby("target")["share"].sum().tolist() == pytest.approx([1] * 3)


def test_limits_and_given_features_are_obeyed(shop):
    plain = (
        DIBScorecard(DIBRegressor(**QUICK), max_lines=5, max_features=2, pairs=False)
        .fit(*shop)
        .card_
    )
    assert {name for [name] in plain["features"]} in ({"hour", "price"}, {"hour", "colour"})
    teacher = DIBRegressor(given=["idle", "hour"], random_state=0, **SHORT)
    card = DIBScorecard(teacher, max_lines=5, max_features=1).fit(*shop)
    used = {name for line in card.card_["features"] for name in line}
    assert used in ({"idle", "hour", "price"}, {"idle", "hour", "colour"})
    first, last = card.card_path_.iloc[[0, -1]].itertuples()
    assert (first.n_lines, first.n_features, first.bits, last.n_features) == (2, 0, 0, 1)
    assert abs(first.explained) < 0.03 < last.explained < 0.5  # either is half of what is left
    with pytest.raises(ValueError, match="2 given features"):
        card.at(max_lines=1)


def test_weights_decide_the_points_and_the_shares():
    X, new, rng = arms(600)
    heavy = rng.random(600) < 0.5
    y = new * np.where(heavy, 1, -3) + rng.normal(0, 0.1, 600)
    card = DIBScorecard(DIBRegressor(**QUICK), max_lines=1).fit(X, y, weights := 0.5 + 19.5 * heavy)
    expected = np.average(y[new], weights=weights[new])
    assert card.predict(X)[new][0] == pytest.approx(expected, abs=0.05)
    assert card.card_["share"][0] == pytest.approx(np.average(new, weights=weights))


def test_what_only_names_a_group_earns_no_line():
    rng = np.random.default_rng(0)
    groups = np.arange(900) // 20
    X = pd.DataFrame(rng.normal(size=(45, 4))[groups]).add_prefix("of group ")
    X["of row"] = rng.normal(size=900)
    y = (X["of row"] > 0) + rng.normal(0, 0.5, 45)[groups] + rng.normal(0, 0.2, 900)
    card = DIBScorecard(DIBRegressor(random_state=0, **SHORT)).fit(X, y, groups=groups)
    assert card.card_["condition"].tolist() in (["of row > 0"], ["of row ≤ 0"])


def test_validation_rows_never_train_and_a_series_ends_on_every_row(shop):
    X, y = shop
    shifted = DIBScorecard(DIBRegressor(**QUICK | {"cv": "auto"}), max_lines=3).fit(
        X, y, X_val=X, y_val=y + 1
    )
    assert shifted.predict(X).mean() == pytest.approx(y.mean(), abs=0.02)
    drifting = y + np.linspace(0, 1, len(y))
    card = DIBScorecard(DIBRegressor(**QUICK | {"cv": TimeSeriesSplit(3)}), max_lines=3).fit(
        X, drifting
    )
    assert card.predict(X).mean() == pytest.approx(drifting.mean(), abs=0.02)


def test_a_frozen_teacher_is_said_to_flatter_unless_there_are_new_rows(shop_model, shop):
    X, y = make_shop(2000, 1)
    with pytest.warns(UserWarning, match="frozen teacher may have seen"):
        card = DIBScorecard(FrozenEstimator(shop_model), max_lines=4).fit(X, y)
    assert not card.held_out_
    assert "may flatter" in str(card)
    small = FrozenEstimator(shop_model.at(max_features=2).compact())
    card = DIBScorecard(small, max_lines=4).fit(X, y, X_val=shop[0], y_val=shop[1])
    assert card.held_out_
    assert card.card_path_["validation_score"].iloc[-1] == pytest.approx(card.score(*shop))
    assert len({name for line in card.card_["features"] for name in line}) == 2


@pytest.mark.parametrize("cv", [2, TimeSeriesSplit(2)])
def test_new_rows_judge_a_frozen_teacher_whatever_its_cv_was(shop, cv):
    teacher, new = DIBRegressor(**QUICK).set_params(cv=cv).fit(*shop), make_shop(500, 1)
    card = DIBScorecard(FrozenEstimator(teacher), max_lines=3)
    card.fit(*shop, X_val=new[0], y_val=new[1])
    assert card.held_out_
    assert card.card_path_["validation_score"].iloc[-1] == pytest.approx(card.score(*new))
    assert teacher.cv is cv
    assert card.estimator_.cv is not None


def test_ensembles_pipelines_and_searches(shop):
    X, y = shop[0][["hour", "idle"]], shop[1]
    card = DIBScorecard(DIBEnsemble(DIBRegressor(**QUICK), n_estimators=2), max_lines=1).fit(X, y)
    assert card.card_["condition"].tolist() == ["6 < hour ≤ 9 or 15 < hour ≤ 19"]
    pipeline = make_pipeline(StandardScaler(), DIBScorecard(DIBRegressor(**QUICK)))
    with warnings.catch_warnings(action="ignore", category=NoSignalWarning):
        search = GridSearchCV(pipeline, {"dibscorecard__max_lines": [0, 2]}, cv=2).fit(X, y)
    assert search.best_params_ == {"dibscorecard__max_lines": 2}


def test_it_prints_and_is_stored_with_users_text_as_text():
    X, new, rng = arms(300)
    X = X.replace({"new": "<b>$a, b$</b>"}).rename(columns={"arm": "<i>"})
    card = DIBScorecard(DIBRegressor(**QUICK)).fit(X, new + rng.normal(0, 0.2, 300))
    assert '<i> is "<b>$a, b$</b>"' in str(card)
    assert "&lt;i&gt; is" in card._repr_html_()
    assert "<i>" not in card._repr_mimebundle_()["text/html"]
    assert str(pickle.loads(pickle.dumps(card))) == str(card)
    assert b"sklearn_dib._" not in pickle.dumps(card)


def test_the_cards_are_drawn_on_their_teachers_plane(known):
    X, totals, _ = applicants(1, 500)
    held_out = InformationPlaneDisplay.from_estimator(known).card_line_
    np.testing.assert_array_equal(held_out.get_xdata(), known.card_path_["bits"])
    assert held_out.get_ydata()[-1] == pytest.approx(1, abs=0.1)
    assert InformationPlaneDisplay.from_estimator(known, X, totals).card_line_.get_ydata()[-1] < 0.1
    plt.close("all")


def test_a_teacher_may_skip_its_path_or_use_a_cache_unless_it_is_frozen(shop, tmp_path):
    teacher = DIBRegressor(fit_path=False, memory=str(tmp_path), **QUICK)
    frozen = FrozenEstimator(clone(teacher).fit(*shop))
    first, again = (DIBScorecard(teacher, max_lines=2).fit(*shop) for _ in range(2))
    assert len(first.card_) == 2
    assert str(again) == str(first)
    with pytest.raises(NotStoredError, match=r"DIBScorecard needs .* fit_path=True"):
        DIBScorecard(frozen).fit(*shop)


@dataclass(frozen=True)
class LogCosh(Standardised):
    """A loss that the package does not know."""

    error_name = "log cosh"

    def _compare(self, outputs, encoded):
        return 2 * (outputs - encoded).cosh().log()

    def error(self, mean_losses):
        return float(np.mean(mean_losses))


def test_a_new_loss_is_one_class(monkeypatch):
    def fit_likelihood(self, targets, weights):
        return LogCosh(targets.mean(axis=0), targets.std(axis=0))

    monkeypatch.setattr(DIBRegressor, "_fit_likelihood", fit_likelihood)
    X, new, rng = arms(300)
    card = DIBScorecard(DIBRegressor(**QUICK)).fit(X, 7 + 3 * new + rng.normal(0, 0.3, 300))
    assert isinstance(card._model.likelihood, LogCosh)
    np.testing.assert_allclose(card.outcomes_[["prediction", "observed"]].T, [[7, 10]] * 2, 0.02)


@pytest.mark.parametrize("name", ["sample_weight", "groups"])
def test_a_frozen_teachers_weights_and_groups_are_asked_for_again(
    name, shop, shop_test, quick_regressor
):
    passed = {name: 1.5 + np.arange(300) % 40}
    card = DIBScorecard(FrozenEstimator(quick_regressor().fit(*shop, **passed)), max_lines=2)
    with pytest.warns(UserWarning, match=f"Pass {name} again"):
        card.fit(*shop, X_val=shop_test[0], y_val=shop_test[1])
    card.fit(*shop, X_val=shop_test[0], y_val=shop_test[1], **passed)

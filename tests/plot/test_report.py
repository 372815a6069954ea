"""What the report says, against tables whose truth is known."""

import re
from html import unescape
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score

from benchmarks.agreement.page import cards_in, parse, rows_named, table_in, text_of
from sklearn_dib import (
    DependentRowsWarning,
    DIBClassifier,
    DIBRegressor,
    DIBReport,
    DIBScorecard,
    DIBSurvival,
    NoSignalWarning,
)
from sklearn_dib.plot._report.words import number
from tests.conftest import QUICK

SMALL = QUICK | {"n_steps": 200, "n_checkpoints": 5, "hidden_layer_sizes": (24,)}
FIGURE = r"(−?[\d.,]*\d)"


def read(*args, **options):
    return plain(DIBReport(*args, **options).to_html())


def plain(html):
    main = html.split("<main>")[1].split("</main>")[0]
    inline = re.sub(r"</?(bdi|strong|small|b|span)\b[^>]*>", "", main)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", inline)).split())


def cards(*args, section="values", **options):
    return cards_in(parse(DIBReport(*args, **options).to_html())[0], section)


def figures(pattern, text):
    found = re.search(pattern.replace("#", FIGURE), text)
    assert found, text
    return [float(figure.replace(",", "").replace("−", "-")) for figure in found.groups()]


def _survival(level, rng):
    times, ends = level * rng.weibull(4, len(level)), rng.uniform(40, 100, len(level))
    return np.column_stack([np.minimum(times, ends), times <= ends])


def numbers(cells):
    return [figures("#", cell)[0] for cell in cells]


# The estimator, a target at some level, the caption, and the figure as a multiple of the level.
KINDS = {
    "numbers": (DIBRegressor(), lambda m, rng: rng.normal(m, 4), "Average stay (days)", 1),
    "counts": (
        DIBRegressor(loss="poisson"),
        lambda m, rng: rng.poisson(m),
        "Average stay (days)",
        1,
    ),
    "costs": (
        DIBRegressor(loss="gamma"),
        lambda m, rng: rng.gamma(9, m / 9),
        "Average stay (days)",
        1,
    ),
    "quantile": (
        DIBRegressor(loss="quantile", quantile=0.8),
        lambda m, rng: rng.uniform(0, 2 * m),
        "80th percentile stay (days)",
        1.6,
    ),
    "classes": (
        DIBClassifier(),
        lambda m, rng: rng.random(len(m)) < m / 60,
        "Share with stay",
        100 / 60,
    ),
}
WEIGHTED = ("numbers", "counts", "classes")


@pytest.mark.parametrize("kind", KINDS)
def test_a_card_gives_the_true_figures_in_their_unit(kind):
    estimator, draw, caption, factor = KINDS[kind]
    rng, n_rows, weighted = np.random.default_rng(0), 3000, kind in WEIGHTED
    X = pd.DataFrame({"ward": rng.choice(["east", "west"], n_rows), "noise": rng.random(n_rows)})
    X["old"] = rng.random(n_rows) < 0.5
    y = draw(np.where(X["ward"] == "east", 10, 20) * (1.0 + X["old"].to_numpy()), rng)
    # With weights, four rows in five are old, and the mean level is 1.8 times the young rows'.
    weights, mix = (np.where(X["old"], 1.6, 0.4), 1.8) if weighted else (None, 1.5)
    model = type(estimator)(**estimator.get_params() | SMALL).fit(X, y, weights)
    options = {"sample_weight": weights, "unit": "days", "labels": {"y": "stay", "ward": "Ward"}}
    html = DIBReport(model, X, y, **options).to_html()
    text, drawn = plain(html), cards_in(parse(html)[0], "values")
    assert caption in text_of(drawn["Ward"])
    table = table_in(drawn["Ward"], "bars").loc[["east", "west"]]
    found = numbers([*table["Really seen"], *table["All else equal"]])
    assert found == pytest.approx(factor * mix * np.array([10, 20, 10, 20]), rel=0.1)
    assert figures("Bars start at #", text) == [pytest.approx(factor * mix * 15, 0.1)]
    [size] = numbers([table_in(drawn["old"], "bars").loc["True", "Weight" if weighted else "Rows"]])
    assert size == (pytest.approx(80, abs=3) if weighted else X["old"].sum())
    assert ("95% range" in text) == (kind != "quantile")
    assert re.search("noise (0%|under 1%)", text)
    assert not re.search(r"\de\+\d", text)
    assert "leak" not in text
    assert not re.search(r"entropy|deviance|RMSE|member|sparse|levels|\bp [<=]|R²|nan\b", text)
    if kind == "quantile":  # the stored means are of something else
        assert "It predicts the 80th percentile, which 80 in 100 rows stay under" in text
        assert "Really seen:" not in read(model, X, **options)


def test_survival_is_the_share_that_survives_a_time_which_the_rows_reach():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"ward": rng.choice(["east", "west"], 3000), "noise": rng.random(3000)})
    y = _survival(np.where(X["ward"] == "east", 20, 30), rng)
    model = DIBSurvival(**SMALL).fit(X, y)
    html = DIBReport(model, X, y, unit="days").to_html()
    text, card = plain(html), cards_in(parse(html)[0], "values")["ward"]
    [time] = figures("Share surviving to # days", text)
    table = table_in(card, "bars").loc[["east", "west"], ["Really seen", "All else equal"]]
    truth = 100 * np.exp(-((time / np.array([20, 20, 30, 30])) ** 4))
    assert numbers(table.stack()) == pytest.approx(truth, abs=4)
    assert "so a plain Cox model gives another figure" in text
    assert figures(r"Highest \d+% #% #%", text) == pytest.approx(truth[2:], abs=5)
    # Rows that left early say nothing of the later days.
    early = np.column_stack([y[:, 0].clip(max=9), 0 * y[:, 1]])
    left = np.where((X[["ward"]] == "west") & (X[["noise"]].to_numpy() < 0.5), early, y)
    kept = (X["ward"] == "east") | (X["noise"] < 0.5)
    seen = table_in(cards(model, X[kept], left[kept])["ward"], "bars")["Really seen"]
    assert (seen["west"], seen["east"] == "–") == ("–", False)
    text = read(model)  # fit stored its checks as mean times, up to the longest follow-up
    assert "Share with an event during follow-up" in text
    assert "come true" not in text


@pytest.fixture(scope="module")
def clinic():
    """The sick get the drug and the lab test. The drug halves the odds; testing does nothing."""
    rng, n_rows = np.random.default_rng(0), 26_000
    X = pd.DataFrame({"sick": rng.normal(size=n_rows), "age": rng.uniform(20, 90, n_rows)})
    X["drug"] = (rng.random(n_rows) < expit(2 * X["sick"])).astype(int)
    X["shock"] = (rng.random(n_rows) < 0.02).astype(int)
    lab = rng.integers(1, 30, n_rows) / 10
    odds = 1.5 * X["sick"] + 0.04 * (X["age"] - 55) - 0.7 * X["drug"] + 2 * X["shock"] - 1.5
    is_tested = rng.random(n_rows) < expit(1 + 2 * X["sick"])
    odds += 0.6 * (lab - 1.5) * is_tested
    X["lab"] = np.where(is_tested, lab * (1 - 1.5e-4), np.nan)  # stored as SUPPORT2's are
    y = (rng.random(n_rows) < expit(odds)).rename("death")
    model = DIBClassifier(**SMALL).fit(X[:6000], y[:6000])
    return model, X, y, odds


@pytest.fixture(scope="module")
def clinic_page(clinic):
    model, X, y, _ = clinic
    return parse(DIBReport(model, X[:6000], y[:6000]).to_html())


def test_two_classes_lead_with_pairs_told_right_and_the_lists_use_that_measure(clinic):
    model, X, y, odds = clinic
    text = read(model)
    assert "Given one row with death and one without" in text
    [headline] = figures(r"which is which # times in 100 \(guessing: 50\)", text)
    assert headline == pytest.approx(100 * roc_auc_score(y, odds), abs=3)
    [one] = figures("1 sick # in 100 2 sick and", text)
    assert one == pytest.approx(100 * roc_auc_score(y, X["sick"]), abs=3)
    assert "That is why the short lists above can name other columns" in text
    assert "Really seen: what happened in the training rows" in text
    assert "All else equal" not in text


def test_a_missing_value_has_what_was_seen_beside_what_it_does(clinic, clinic_page):
    _, X, y, _ = clinic
    table = table_in(cards_in(clinic_page[0], "values")["lab"], "bars")
    seen, modelled = numbers(table.loc["missing", ["Really seen", "All else equal"]])
    assert seen == pytest.approx(100 * y[:6000][X["lab"][:6000].isna()].mean(), abs=0.5)
    assert abs(modelled - 100 * y.mean()) < abs(seen - 100 * y.mean()) / 3


def test_a_drug_for_the_sick_looks_harmful_and_leads_with_its_true_ratio(clinic, clinic_page):
    drawn = cards_in(clinic_page[0], "values")
    without, taking = numbers(table_in(drawn["drug"], "bars")["Really seen"])
    assert without < taking
    assert [table.get("class") for table in drawn["drug"].iter("table")] == ["estimates", "bars"]
    slope = "for each 10 more, on the best straight line"
    for name, label, truth in [("drug", "1 against 0", -0.7), ("age", slope, 0.4)]:
        line = table_in(drawn[name], "estimates").loc[label].iloc[0]
        ratio, low, high = figures(r"# \(# to #", line)
        assert low < np.exp(truth) < high < 1.3 * ratio
    other = table_in(cards(clinic[0], target=False)["age"], "estimates").iloc[0, 0]
    assert figures(r"# \(# to #", other) == pytest.approx([1 / ratio, 1 / high, 1 / low], abs=0.01)


def test_every_column_has_a_card_which_is_marked_if_no_test_confirms_it(shop_model, shop_test):
    X, y = shop_test
    drawn = cards(shop_model, X, y)
    assert [name for name, card in drawn.items() if "Unconfirmed" in text_of(card)] == list(drawn)[
        3:
    ]
    assert set(list(drawn)[3:]) == {"open", "idle"}
    seen = numbers(table_in(drawn["open"], "bars")["Really seen"].sort_index())
    assert seen == pytest.approx(y.groupby(X["open"]).mean().tolist(), abs=0.005)
    # A target in plain numbers has a difference to quote. One slope would misstate the rush hours.
    estimates = table_in(drawn["colour"], "estimates")
    sign = -1 if estimates.index.name.endswith("against red") else 1
    assert max(sign * np.array(numbers(estimates.iloc[:, 0]))) == pytest.approx(2, abs=0.1)
    assert table_in(drawn["hour"], "estimates") is None


@pytest.mark.parametrize(("unit", "name"), [("bikes", "number of bikes"), ("$", "amount in $")])
def test_a_target_without_a_name_goes_by_its_unit(unit, name, shop, quick_regressor):
    model = quick_regressor(n_checkpoints=3).fit(shop[0][["hour"]], shop[1].to_numpy())
    text = read(model, unit=unit)
    assert f"What predicts the {name}?" in text
    assert f"Average {name} Value" in text


def test_labels_are_round_and_no_value_has_two(clinic, clinic_page):
    drawn = cards_in(clinic_page[0], "values")
    ages, labs = (table_in(drawn[name], "bars").index for name in ("age", "lab"))
    every = pd.Series(np.arange(20, 90, 0.05).round(2))
    assert (np.sum([rows_named(label, every) for label in ages], axis=0) == 1).all()
    clusters = [c[0] for s in clinic_page[1]["stops"] for k in s["cards"] for c in k["clusters"]]
    assert len(labs) > 3
    assert not re.search(r"\.\d*99\d", " ".join([*labs, *clusters]))


def test_a_small_share_of_many_rows_is_enough(clinic, clinic_page):
    table = table_in(cards_in(clinic_page[0], "values")["shock"], "bars")
    assert table["Rows"].to_dict() == {
        str(v): f"{n:,}" for v, n in clinic[1]["shock"][:6000].value_counts().items()
    }


def test_what_was_seen_rests_on_enough_of_the_given_rows(clinic):
    model, X, y, _ = clinic
    rows = np.append(np.flatnonzero(X["shock"])[:4], np.flatnonzero(X["shock"] == 0)[:300])
    assert table_in(cards(model, X.iloc[rows], y.iloc[rows])["shock"], "bars") is None
    assert "what happened in the training rows" in read(model, X[:40], y[:40])


def test_the_slider_counts_information(clinic, clinic_page):
    model, data = clinic[0], clinic_page[1]
    drug = [feature["name"] for feature in data["features"]].index("drug")
    bits = [stop["cards"][drug]["bits"] for stop in data["stops"]]
    assert 0.5 < max(bits) <= 1 < model.feature_kl_["drug"].max()
    total = float(data["stops"][-1]["summary"].split()[0])
    assert total == pytest.approx(model.information_path_["total_information"].max(), abs=0.006)


@pytest.mark.parametrize(
    ("values", "step", "texts"),
    [
        ([3.43, 5.51], 5.5, ["3.43", "5.51"]),
        ([6.35, 461.4, -0.01], 455, ["6.3", "461", "0.0"]),
        ([1000.012, -1000.031], 0.02, ["1,000.0120", "−1,000.0310"]),
        ([2e-12, 3.5e20], 1e-12, ["2e-12", "3.5e+20"]),
    ],
)
def test_figures_that_stand_together_have_the_same_decimals(values, step, texts):
    assert [number(value, step) for value in values] == texts


def test_many_classes_say_how_often_they_are_named_right_and_what_was_seen():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 3)), columns=["a", "b", "c"])
    y = pd.Series((X > 0) @ np.array([4, 2, 1]), name="kind")
    model = DIBClassifier(**SMALL).fit(X[:2000], y[:2000])
    html = DIBReport(model, X[2000:], y[2000:]).to_html()
    text, pair = plain(html), model.at(max_features=2).score(X[2000:], y[2000:])
    assert figures(r" 2 \w and \w # in 100", text) == [pytest.approx(100 * pair, abs=5)]
    headline = re.search("8 classes (.*?) times in 100", text)[1]
    assert f"All 3 columns {headline} in 100" in text
    [fresh] = figures(r"flatters it. The model names the right one of 8 classes (?:over )?#", text)
    assert fresh == pytest.approx(min(100 * model.score(X[2000:], y[2000:]), 99), abs=0.5)
    table = table_in(cards_in(parse(html)[0], "values")["a"], "grid").drop("Rows")
    for label in table:
        shares = y[2000:][rows_named(label, X["a"][2000:])].value_counts(normalize=True)
        truth = 100 * shares.reindex(range(8), fill_value=0)
        assert numbers(table[label]) == pytest.approx(truth.tolist(), abs=0.5)
    alone = cards(model, X[800:1100], y[800:1100], target=7)["a"]
    assert "Share with kind 7" in text_of(alone)
    assert numbers(table_in(alone, "bars")["All else equal"])[0] < 2


def test_several_targets_share_a_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(3, size=600), "b": rng.normal(size=600)})
    y = pd.DataFrame({"small": X["a"] / 100, "large": 1000 * (X["b"] - X["a"])})
    y += rng.normal(0, [0.001, 100], y.shape)
    model = DIBRegressor(**SMALL).fit(X, y)
    for drawn in (cards(model), cards(model, X, y)):
        table = table_in(drawn["a"], "grid").sort_index()
        for name, step in [("small", 1e-4), ("large", 1)]:
            assert numbers(table[name]) == pytest.approx(y[name].groupby(X["a"]).mean(), abs=step)


def test_a_series_keeps_its_slow_column_and_says_what_is_unsure():
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"year": np.arange(1200) // 600, "rain": rng.normal(size=1200)})
    X["level"] = rng.normal(size=1200).cumsum()
    y = X["year"] + X["rain"] + lfilter([0.3], [1, -0.98], rng.normal(size=1200))
    y += rng.normal(0, 0.7, 1200)
    with pytest.warns(DependentRowsWarning):
        model = DIBRegressor(**SMALL).fit(X, y)
    assert model.feature_summary_.loc["year", "verdict"] == "unproven"
    text = read(model, X, y)
    top, rest = text.split("Which few columns are enough?")
    assert "The scores may be too good. Neighbouring rows are alike" in top
    assert "TimeSeriesSplit" not in top
    assert "TimeSeriesSplit" in rest
    assert "2 rain and year" in rest
    assert rest.count("its effect cannot be told from a drift") >= 2
    assert "year Unconfirmed: in rows that are so alike" in rest


def test_shares_of_a_weight_are_named_and_a_heavy_group_is_not_rare():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(np.indices((4, 4, 4)).reshape(3, -1).T, columns=["age", "car", "town"])
    policies = rng.integers(300, 600, 64) * np.array([1, 2, 3, 12])[X["age"]]
    rate = rng.poisson(policies * 0.1 * np.exp(0.3 * X["car"] - 0.3 * X["age"])) / policies
    model = DIBRegressor(loss="poisson", **SMALL).fit(X, rate, policies)
    main, data = parse(DIBReport(model, labels={"sample_weight": "policies"}).to_html())
    table = table_in(cards_in(main, "values")["age"], "bars")
    shares = pd.Series(policies).groupby(X["age"]).sum() / policies.sum()
    assert table["Policies"].tolist() == [f"{share:.0%}" for share in shares]
    assert "Policies" in data["head"]
    assert "–" not in str(data)


def test_a_weak_model_says_how_little_it_explains():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 2)), columns=list("ab"))
    text = read(DIBRegressor(**SMALL).fit(X, 0.25 * X["a"] + rng.normal(size=len(X))))
    assert figures("explains #% of the variation", text) == [pytest.approx(6, abs=2)]


def test_gaps_bands_and_lone_rows():
    rng, bands = np.random.default_rng(0), ["<25", "25-29", "30-35", ">35"]
    X = pd.DataFrame(rng.random((1500, 2)), columns=["albumin", "urea"])
    band, gaps = rng.integers(4, size=len(X)), rng.random((2, len(X))) < 0.3
    y = 10 + 4 * X["albumin"] + 4 * X["urea"] + 3 * gaps[1] + np.array([2, 0, 3, 1])[band]
    X = X.mask(gaps.T).assign(age=np.array(bands)[band])
    X.loc[0, "albumin"], y[0] = 5000, 40
    X.loc[1:30, "age"] = None
    drawn = cards(DIBRegressor(**SMALL).fit(X, y + rng.normal(0, 0.5, len(X))), X)
    albumin, urea = (table_in(drawn[name], "bars") for name in ("albumin", "urea"))
    for kind in ("Really seen", "All else equal"):
        *known, gap = numbers(albumin[kind])
        assert gap == pytest.approx(16.4, rel=0.03)
        assert known == sorted(known)
        assert known[-1] < 19  # the lone row at 5000 has 40
        *known, gap = numbers(urea[kind])
        assert gap - np.average(known, weights=numbers(urea["Rows"])[:-1]) == pytest.approx(
            3, abs=0.4
        )
    assert table_in(drawn["age"], "bars").index.tolist() == [*bands, "missing"]


def shifts(n_rows, peak, seed=0):
    """Nights are quiet. On working days, mornings are busier by ``peak``."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"hour": rng.integers(24, size=n_rows), "work": rng.integers(2, size=n_rows)})
    y = 50 * (X["hour"] > 6) + 1.5 * (X["hour"].clip(upper=6) - 3) ** 2 + 20 * X["work"]
    return X, y + peak * X["work"] * X["hour"].between(7, 9) + rng.normal(0, 3, n_rows)


def test_a_pair_has_a_table_that_keeps_its_hours_apart():
    X, y = shifts(2000, 100)
    model = DIBRegressor(**SMALL).fit(X, y)
    [(name, card)] = cards(model, X, y, section="pairs").items()
    table = table_in(card, "grid")
    assert (name, table.index.tolist()) == ("hour and work", list(map(str, range(24))))
    for (hour, work), text in table.stack().items():
        rows = X[(X["hour"] == int(hour)) & (X["work"] == int(work))]
        seen, modelled = figures(r"# \(#", text)
        assert seen == pytest.approx(y[rows.index].mean(), abs=0.5)
        assert modelled == pytest.approx(model.predict(rows[:1])[0], abs=0.5)
    text = read(model, X)
    assert "A cell gives the prediction with all else equal" in text
    assert text.count("Its effect depends on another column") == 2


def test_a_product_is_no_pair_where_the_link_makes_it_a_sum():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(2000, 2)), columns=["a", "b"])
    y = rng.poisson(np.exp(1.5 * X["a"] + 1.5 * X["b"]))
    text = read(DIBRegressor(loss="poisson", **SMALL).fit(X, y), X, y)
    assert "The model has no strong pair of columns" in text
    assert "The rows may hold a pair that it missed" in text


def test_a_leak_reaches_the_page():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["size", "noise"])
    y = 1000 * np.exp(0.3 * X["size"] + rng.normal(0, 0.2, len(X)))
    text = read(DIBRegressor(**SMALL).fit(X.assign(tax=0.0016 * y * rng.normal(1, 0.03, 600)), y))
    assert "This may be a leak. tax alone gives almost the whole answer" in text


@pytest.mark.parametrize("name", ["format_2/varied_group", "format_3/counts"])
def test_a_stored_model_has_a_page_without_what_it_did_not_store(name):
    text = read(joblib.load(Path(__file__).parents[1] / "stored" / f"{name}.joblib"))
    assert "Which columns matter?" in text
    assert not re.search(r"95% range|nan\b", text)


def test_predictions_are_set_beside_outcomes_that_have_drifted(shop_model, shop_test):
    X, y = shop_test
    for shift in (0, 3):
        predicted, seen = figures(r"Highest \d+% # #", read(shop_model, X, y + shift))
        assert seen - predicted == pytest.approx(shift, abs=0.15)


def test_a_card_says_which_of_its_columns_the_verdicts_do_not_back():
    rng = np.random.default_rng(0)
    X, noise = pd.DataFrame(rng.normal(size=(900, 2)), columns=["a", "b"]), rng.normal(size=900)
    teacher = FrozenEstimator(DIBRegressor(**SMALL).fit(X[:300], (2 * X["a"] + noise)[:300]))

    def page(y):
        card = DIBScorecard(teacher, max_lines=4)
        return read(card.fit(X[300:600], y[300:600], X_val=X[600:], y_val=y[600:]))

    assert "the part played by b could be chance" in page(2 * X["a"] + 2 * X["b"] + noise)
    assert "no proof" not in page(2 * X["a"] + noise)


def test_any_value_that_is_left_out_gets_a_note():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=3000), "b": rng.choice(["x", "y"], 3000)})
    y = X["a"] + (X["b"] == "x") + 0.3 * rng.normal(size=3000)
    X.loc[:5, ["a", "b"]], X["c"] = (np.nan, "z"), rng.random(3000)
    drawn = cards(DIBRegressor(**SMALL).fit(X, y), X, y)
    assert table_in(drawn["b"], "bars").index.tolist() == ["y", "x"]
    assert "The rarest values are left out: under 1% of rows" in text_of(drawn["b"])
    assert "A few missing values are left out: under 1% of rows" in text_of(drawn["a"])
    assert "left out" not in text_of(drawn["c"])


def test_a_card_comes_with_its_lines_under_readable_names(shop, quick_regressor):
    card = DIBScorecard(quick_regressor(), max_lines=3).fit(*shop)
    text = read(card, labels={"hour": "Hour of day"})
    assert all(line.replace("hour", "Hour of day") in text for line in card.card_["condition"])
    [reached] = figures("The card explains #% of the variation", text)
    assert reached == pytest.approx(100 * card.card_path_["explained"].iloc[-1], abs=1)


def test_a_card_for_two_classes_explains_its_figures_on_its_own_sheet(shop):
    X, y = shop[0], np.where(shop[1] > shop[1].median(), "sold", "kept")
    card = DIBScorecard(DIBClassifier(**SMALL | {"cv": None}), max_lines=1)
    card.fit(X, y, X_val=X, y_val=y)
    sheet = read(card).partition("A card to add up by hand")[2].partition("A check:")[0]
    [told] = figures(
        r"sold and one without, the card tells which is which # times in 100",
        sheet,
    )
    assert told == pytest.approx(100 * roc_auc_score(y, card.predict_proba(X)[:, 1]), abs=0.5)
    assert "Total Chance of sold" in sheet


@pytest.mark.parametrize("wrong", [{"labels": ["a"]}, {"unit": 3}, {"sample_weight": [1]}])
def test_bad_options_are_named(shop_model, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        DIBReport(shop_model, **wrong)


def test_no_signal_is_said_plainly(shop, quick_regressor):
    X, y = shop[0], pd.Series(np.random.default_rng(0).permutation(shop[1]), name="sales")
    with pytest.warns(NoSignalWarning):
        html = DIBReport(quick_regressor().fit(X, y), X, y).to_html()
    assert "What predicts sales?" in html
    assert "Nothing was found" in html
    assert 'class="cards" data-first="0"' in html
    assert "flatters it.</strong> The model explains" in html


def test_groups_dates_and_huge_texts_are_bounded(shop, quick_regressor):
    X, y = shop
    X = X.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(X["hour"], unit="D"))
    X = X.replace({"colour": {"red": "r" * 100_000}}).rename(columns={"price": "p" * 100_000})
    model = quick_regressor(feature_groups={"look": ["colour", "open"]}, n_checkpoints=3).fit(
        X.drop(columns="hour"), y
    )
    html = DIBReport(model, X.drop(columns="hour"), y).to_html()
    assert re.search("after 2024-01-", html)
    assert "r" * 100 not in html
    assert "p" * 100 not in html


def test_a_duration_has_a_step_of_its_size_and_a_group_of_numbers_is_only_near_its_labels():
    rng = np.random.default_rng(0)
    minutes, sizes = rng.uniform(0, 300, 1500), rng.normal(size=(2, 1500))
    X = pd.DataFrame({"wait": pd.to_timedelta(minutes, unit="m"), "a": sizes[0], "b": sizes[1]})
    y = rng.poisson(np.exp(0.3 * minutes / 60 + 0.3 * sizes[0]))
    model = DIBRegressor(loss="poisson", feature_groups={"size": ["a", "b"]}, **SMALL).fit(X, y)
    drawn = cards(model, X, y)
    ratio = (
        table_in(drawn["wait"], "estimates").filter(like="for each 1 hour more", axis=0).iloc[0, 0]
    )
    assert figures("#", ratio) == [pytest.approx(np.exp(0.3), abs=0.04)]
    assert table_in(drawn["size"], "bars").index.str.startswith("near (").all()


def test_a_failed_save_leaves_the_old_report(clinic, tmp_path, monkeypatch):
    def full_disk(path, *args, **kwargs):
        path.write_bytes(b"half")
        raise OSError("no space")

    (tmp_path / "report.html").write_text("old")
    report = DIBReport(clinic[0])
    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(OSError, match="no space"):
        report.save(tmp_path / "report.html")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_page_is_one_small_file(shop_model):
    html = DIBReport(shop_model).to_html()
    assert "http" not in html
    assert len(html) < 2e6


def test_the_page_counts_groups_and_says_why_a_column_has_no_figure_to_quote():
    rng, groups = np.random.default_rng(0), np.arange(480) // 12
    X = pd.DataFrame({"years": rng.integers(3, size=480), "age": rng.normal(size=480)})
    X["degree"] = np.array(["none", "school", "college"])[X["years"]]
    y = X["years"] + X["age"] ** 2 + rng.normal(0, 0.5, 480)
    text = read(DIBRegressor(**SMALL).fit(X, y, groups=groups), X, y)
    assert "They come in groups, and count as about 40." in text
    assert "It follows from 'years'" in text
    assert "too uncertain" not in text
    assert text.count("No straight line sums up these figures.") == 1

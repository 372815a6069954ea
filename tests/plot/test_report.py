"""What the report says, against tables whose truth is known."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score

from sklearn_dib import (
    DependentRowsWarning,
    DIBClassifier,
    DIBRegressor,
    DIBReport,
    DIBScorecard,
    DIBSurvival,
    NoSignalWarning,
)

SMALL = {"cv": 2, "n_steps": 400, "n_checkpoints": 12, "random_state": 0}
FIGURE = r"([\d.,]*\d)"


def read(*args, **options):
    """The page as plain text."""
    main = DIBReport(*args, **options).to_html().split("<main>")[1].split("</main>")[0]
    inline = re.sub(r"</?(bdi|strong|small|b)\b[^>]*>", "", main)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", inline)).split())


def figures(pattern, text):
    found = re.search(pattern.replace("#", FIGURE), text)
    assert found, text
    return [float(own.replace(",", "")) for own in found.groups()]


def _survival(level, rng):
    times, ends = level * rng.weibull(4, len(level)), rng.uniform(40, 100, len(level))
    return np.column_stack([np.minimum(times, ends), times <= ends])


# The estimator, a target at some level, what is quoted of it, and that as a multiple of the level.
KINDS = {
    "numbers": (DIBRegressor(), lambda m, rng: rng.normal(m, 4), "predicted stay is # days", 1),
    "counts": (
        DIBRegressor(loss="poisson"),
        lambda m, rng: rng.poisson(m),
        "predicted stay is # days",
        1,
    ),
    "costs": (
        DIBRegressor(loss="gamma"),
        lambda m, rng: rng.gamma(9, m / 9),
        "predicted stay is # days",
        1,
    ),
    "quantile": (
        DIBRegressor(loss="quantile", quantile=0.8),
        lambda m, rng: rng.uniform(0, 2 * m),
        "predicted 80th percentile is # days",
        1.6,
    ),
    "classes": (
        DIBClassifier(),
        lambda m, rng: rng.random(len(m)) < m / 60,
        "predicted chance is #%",
        100 / 60,
    ),
    "survival": (DIBSurvival(), _survival, "predicted survival time is # days", 0.906),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_sentence_gives_the_true_figures_in_their_unit(kind, weighted):
    estimator, draw, quoted, factor = KINDS[kind]
    rng, n_rows = np.random.default_rng(0), 3000
    X = pd.DataFrame({"ward": rng.choice(["east", "west"], n_rows), "noise": rng.random(n_rows)})
    X["old"] = rng.random(n_rows) < 0.5
    y = draw(np.where(X["ward"] == "east", 10, 20) * (1.0 + X["old"].to_numpy()), rng)
    # With weights, four rows in five are old, and the mean level is 1.8 times the young rows'.
    weights, mix = (np.where(X["old"], 1.6, 0.4), 1.8) if weighted else (None, 1.5)
    model = type(estimator)(**estimator.get_params() | SMALL).fit(X, y, weights)
    labels = {"y": "stay", "ward": "Ward of arrival"}
    text = read(model, X, y, sample_weight=weights, labels=labels, unit="days")
    start = rf"Ward of arrival For east \(#% of rows\) the {quoted}; for west \(\d+%\) it is #"
    share, east, west, average = figures(start + r"\D* The average (?:prediction )?is #", text)
    assert share == pytest.approx(50, abs=3)
    assert [east, west, average] == pytest.approx(factor * mix * np.array([10, 20, 15]), rel=0.1)
    assert figures(r"True \(#%", text) == [pytest.approx(80 if weighted else 50, abs=3)]
    # A test at 5% lets some noise through. Even then it has no share, and its figures are true.
    assert re.search("noise (0%|under 1%)", text)
    if not re.search("noise (has no card|On average, its common values make almost no)", text):
        contrast = rf"noise .*?\(\d+% of rows\) the {quoted}; .*?\(\d+%\) it is #"
        card = text[text.index("Which way does each column push?") :]
        assert figures(contrast, card) == pytest.approx([factor * mix * 15] * 2, rel=0.05)
    assert not re.search(r"\de\+\d", text)
    assert "leak" not in text
    assert not re.search(r"entropy|deviance|RMSE|member|sparse|levels|\bp [<=]|R²|nan\b", text)


def test_a_rare_class_leads_with_pairs_told_right_and_the_lists_use_that_measure():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(26_000, 4)), columns=["strong", "weak", "idle", "void"])
    odds = 1.2 * X["strong"] + 0.7 * X["weak"] - 3.5
    y = (rng.random(len(X)) < expit(odds)).rename("default")
    text = read(DIBClassifier(**SMALL).fit(X[:6000], y[:6000]))
    assert "default can be partly predicted" in text
    [headline] = figures(r"which is which # times in 100 \(guessing: 50\)", text)
    one, two = figures("1 strong # in 100 2 strong and weak # in 100 All", text)
    assert [headline, two] == pytest.approx([100 * roc_auc_score(y, odds)] * 2, abs=3)
    assert one == pytest.approx(100 * roc_auc_score(y, X["strong"]), abs=3)


def test_a_weak_model_says_how_little_it_explains():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 3)), columns=list("abc"))
    text = read(DIBRegressor(**SMALL).fit(X, 0.25 * X["a"] + rng.normal(size=len(X))))
    assert "predicted only slightly" in text
    assert figures("explains #% of the variation", text) == [pytest.approx(6, abs=2)]


def test_gaps_bands_and_lone_rows():
    rng, bands = np.random.default_rng(0), ["<25", "25-29", "30-35", ">35"]
    X = pd.DataFrame(rng.random((1500, 2)), columns=["albumin", "urea"])
    band, gaps = rng.integers(4, size=len(X)), rng.random((2, len(X))) < 0.3
    y = 10 + 4 * X["albumin"] + 4 * X["urea"] + 3 * gaps[1] + np.array([2, 0, 3, 1])[band]
    X = X.mask(gaps.T).assign(age=np.array(bands)[band])
    X.loc[0, "albumin"], y[0] = 5000, 40
    text = read(DIBRegressor(**SMALL).fit(X, y + rng.normal(0, 0.5, len(X))), X)
    albumin, urea = (re.search(rf"{n} Up to.*?known", text)[0] for n in ("albumin", "urea"))
    assert figures("missing in #% of rows.* is #, about as", albumin) == pytest.approx(
        [30, 16.4], rel=0.1
    )
    gap, known = figures("is #, against # when", urea)
    assert gap - known == pytest.approx(3, abs=0.4)
    assert "rises as the value grows" in albumin
    assert figures("it is #", albumin)[0] < 19  # the lone row at 5000 has 40
    assert re.search(r"[^A-Za-z]+".join(bands), text)


def test_a_product_is_a_pair_unless_the_link_makes_it_a_sum():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(2000, 2)), columns=["a", "b"])
    y = rng.poisson(np.exp(1.5 * X["a"] + 1.5 * X["b"]))
    X["noise"] = rng.random(len(X))
    text = read(DIBRegressor(**SMALL).fit(X, y), X)
    cells = figures(r"depends on .* 0 # # 1 # # The table", text)
    assert cells == pytest.approx(np.exp([0, 1.5, 1.5, 3]), abs=0.7)
    text = read(DIBRegressor(loss="poisson", **SMALL).fit(X, y), X)
    assert "No pair stands out" in text
    assert "multiplies the rate" in text


def test_leaks_copies_and_warnings_reach_the_page():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["size", "noise"])
    y = 1000 * np.exp(0.3 * X["size"] + rng.normal(0, 0.2, len(X)))
    text = read(DIBRegressor(**SMALL).fit(X.assign(tax=0.0016 * y * rng.normal(1, 0.03, 600)), y))
    assert "This may be a leak. tax alone gives almost the whole answer" in text
    assert "Most of what size tells is also told by tax" in text
    walks = rng.normal(size=(600, 3)).cumsum(axis=0)
    with pytest.warns(DependentRowsWarning):
        model = DIBRegressor(**SMALL).fit(walks[:, 1:], walks[:, 0])
    assert "The rows seem to form a series or groups" in read(model)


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


def test_a_few_missing_values_are_not_also_called_rarer_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=500)})
    y = X["a"] + 0.3 * rng.normal(size=500)
    X.iloc[:10] = np.nan
    text = read(DIBRegressor(**SMALL).fit(X, y), X)
    assert "missing in 2% of rows, too few to judge" in text
    assert "Rarer values" not in text


def test_a_card_comes_with_its_lines_under_readable_names(shop, quick_regressor):
    card = DIBScorecard(quick_regressor(), max_lines=3).fit(*shop)
    text = read(card, labels={"hour": "Hour of day"})
    assert all(line.replace("hour", "Hour of day") in text for line in card.card_["condition"])
    [reached] = figures("It reaches #%", text)
    assert reached == pytest.approx(100 * card.card_path_["explained"].iloc[-1], abs=1)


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
    assert "Which way" not in html


def test_groups_dates_and_huge_texts_are_bounded(shop, quick_regressor):
    X, y = shop
    X = X.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(X["hour"], unit="D"))
    X = X.replace({"colour": {"red": "r" * 100_000}}).rename(columns={"price": "p" * 100_000})
    model = quick_regressor(feature_groups={"look": ["colour", "open"]}).fit(
        X.drop(columns="hour"), y
    )
    html = DIBReport(model, X.drop(columns="hour"), y).to_html()
    assert "2024-01-08" in html
    assert "r" * 100 not in html
    assert "p" * 100 not in html


def test_a_failed_save_leaves_the_old_report(shop, quick_regressor, tmp_path, monkeypatch):
    def full_disk(path, *args, **kwargs):
        path.write_bytes(b"half")
        raise OSError("no space")

    (tmp_path / "report.html").write_text("old")
    report = DIBReport(quick_regressor().fit(*shop))
    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(OSError, match="no space"):
        report.save(tmp_path / "report.html")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_page_is_one_small_file(shop_model, odd):
    html = DIBReport(shop_model).to_html()
    assert "http" not in html
    assert len(html) < 2e6
    assert DIBReport(odd[0]).to_html().count("</script>") == 2

"""What a person reads: the lines, the rules, the reasons, the look-up and its check."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sklearn_dib import DIBClassifier, DIBScorecard
from sklearn_dib._cards.card import Levels, Thresholds
from sklearn_dib._cards.lookup import listed_totals
from sklearn_dib._cards.reasons import strongest_reasons
from sklearn_dib._cards.wording import line_text, reading_rules
from tests.cards.written import Written
from tests.conftest import QUICK

DAYS = pd.date_range("2024-03-24", periods=4)
X = pd.DataFrame(
    {
        "hormon": [0, 1, 0, 1],
        "sz": ["<=20", "20-50", ">50", "is not"],
        "age": [50, 70, 80, np.nan],
        "pgr": [0, 50, 60, 70],
        "owner": [True, False] * 2,
        "day": DAYS,
        "zoned": DAYS.tz_localize("Europe/Paris"),
        "moment": DAYS + pd.Timedelta("7h"),
    }
)
MISSING = 'A missing value meets only a condition that says "missing".'


@pytest.mark.parametrize(
    ("line", "text", "rule"),
    [
        (("hormon", [0], True), "hormon is 0", "above 0 counts as 1, and any other as 0"),
        (("hormon", [0], False), "hormon is 1", "above 0 counts as 1, and any other as 0"),
        (("sz", ["<=20"], False), 'sz is "<=20"', None),
        (("sz", ["is not"], False), 'sz is "is not"', None),
        (("sz", ["20-50", ">50"], True), 'sz not in {20-50, ">50"}', 'meets its "not in".'),
        (("age", [70], True), "age ≤ 70", MISSING),
        (("pgr", [50], False), "pgr > 50", None),
        (("day", DAYS[1:2], True), "day ≤ 2024-03-25", None),
        (("zoned", X["zoned"][1:2], True), "zoned ≤ 2024-03-25", "midnight in Europe/Paris"),
        (("moment", DAYS[1:2], True), "moment ≤ start of 2024-03-25", None),
        (("moment", X["moment"][1:2], True), "moment ≤ 2024-03-25 07:00", None),
    ],
)
def test_a_condition_reads_plainly_and_brings_only_its_own_rule(line, text, rule):
    written = Written(X, [(*line, False)])
    [conditions] = written.card.lines
    assert line_text(conditions, written.columns) == text
    rules = list(reading_rules(conditions, written.columns))
    assert [rule in found for found in rules] == ([True] if rule else [])


def test_the_words_settle_whether_a_missing_value_meets_is_not():
    written = Written(X, [("sz", ["20-50"], True, missing) for missing in (False, True)])
    answers = written.card.answers(written.columns, X[:1].assign(sz=None))
    assert answers.tolist() == [[False, True]]
    without, with_missing = written.card.lines
    assert line_text(with_missing, written.columns) == "sz is not 20-50 or is missing"
    [rule] = reading_rules(without, written.columns)
    assert rule.endswith('meets its "is not". A missing value does not.')


def test_a_long_run_of_ordered_levels_is_named_by_its_ends():
    [column] = Written(pd.DataFrame({"grade": list("abcdefghijklmnopqrstuvwxyz") * 10}), []).columns
    text = line_text([Levels(0, np.arange(13, 26), False, False)], [replace(column, direction=1)])
    assert text == "grade is from n to z"


def reasons(lines, points, rows, fitted_on=X, joined=None):
    """Each line holds for half of the training rows. ``joined`` lists the conditions of each."""
    written = Written(fitted_on, [(*line, False) for line in lines])
    parts = [condition for [condition] in written.card.lines]
    lines = [[parts[at] for at in line] for line in joined] if joined else written.card.lines
    card = replace(written.card, lines=lines, shares=np.full(len(lines), 0.5))
    found = strongest_reasons(card, np.array(points), written.columns, rows, 3)
    return [list(filter(None, row)) for row in found]


def test_a_reason_says_what_is_true_of_the_row_and_names_its_column_once():
    lines = [
        ("age", [70], True),
        ("pgr", [50], False),
        ("pgr", [0, 60], True),
        ("owner", [False], False),
    ]
    assert reasons(lines, [-8, -4, -2, -1], X, joined=[[0, 1], [0], [2], [3]]) == [
        ["pgr ≤ 50", "owner is True"],
        ["0 < pgr ≤ 50"],
        ["age > 70", "0 < pgr ≤ 60", "owner is True"],
        ["age is missing"],
    ]


def test_reasons_rank_a_column_by_the_sum_of_its_lines():
    lines = [("age", [50], False), ("pgr", [0], False), ("pgr", [50], False)]
    found = reasons(lines, [3, 2, 2], X)
    assert found == [[], ["age > 50"], ["pgr > 50", "age > 50"], ["pgr > 50"]]


def test_the_columns_of_a_line_share_its_points():
    lines = [("age", [50], False), ("pgr", [50], False), ("owner", [True], False)]
    found = reasons(lines, [4, 3], X[2:3], joined=[[0, 1], [2]])
    assert found == [["owner is True", "age > 50", "pgr > 50"]]


@pytest.mark.parametrize(
    ("seen", "named", "new", "facts"),
    [
        (
            ["a", "b", "c"],
            ["a"],
            ["b", "c", "new", None],
            ["is b", "is c", "is not a", "is missing"],
        ),
        ([36, 60], [36], [60, 48, None], ["is 60", "> 36", "is missing"]),
    ],
)
def test_a_reason_never_gives_a_row_a_value_that_it_does_not_have(seen, named, new, facts):
    seen, new = pd.DataFrame({"x": seen}), pd.DataFrame({"x": new})
    found = reasons([("x", named, seen["x"].dtype == int)], [-1], new, seen)
    assert found == [[f"x {fact}"] for fact in facts]


def test_a_line_on_being_missing_gives_no_other_reason():
    rows = pd.DataFrame({"x": ["a", "b", None], "z": [1, 2, None]})
    found = reasons([("x", [], True), ("z", [], True)], [2, 1], rows, rows)
    assert found == [["x is known", "z is known"]] * 2 + [[]]


def test_the_look_up_has_the_possible_totals_or_an_even_ladder():
    written = Written(X, [("pgr", [0], True, False), ("pgr", [50], False, False)])
    totals, is_complete = listed_totals(written.card, written.columns)
    assert (totals.tolist(), is_complete) == ([0, 1, 2], True)  # no row meets both
    pair = [Thresholds(2, np.array([70.0]), True, False), *written.card.lines[0]]
    card = replace(written.card, lines=[pair] * 8, points=(-2) ** np.arange(8)[:, None])
    totals, is_complete = listed_totals(card, written.columns)
    assert (totals.tolist(), is_complete) == (list(range(-170, 86, 5)), False)


@pytest.fixture(scope="module")
def balanced():
    """A rare class, which class_weight makes as heavy as the other."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2500, 3)), columns=list("abc"))
    y = X @ [1.5, 1, 0.5] + rng.logistic(size=len(X)) > 3
    y = y.map({False: "(paid)", True: "<late>"})
    teacher = DIBClassifier(class_weight="balanced", **QUICK)
    return DIBScorecard(teacher, max_lines=10).fit(X, y), X


def test_the_look_up_gives_every_row_its_own_prediction(balanced):
    card, X = balanced
    strips = re.findall(r"^Total +([-\d ]+)\nChance of <late> +(.*)$", str(card), re.MULTILINE)
    totals, chances = (" ".join(row).replace("%", "").split() for row in zip(*strips, strict=True))
    printed = pd.Series(map(float, chances), map(int, totals))
    assert len(printed) > len(card.outcomes_)
    found = printed[card.points(X).sum(axis=1)]
    np.testing.assert_allclose(found, 100 * card.predict_proba(X)[:, 1], atol=0.05)
    assert all(f"<b>{total}</b>" in card._repr_html_() for total in totals)
    assert "<br>Chance of &lt;late&gt;</span>" in card._repr_html_()
    needed = re.search(r"It needs 3 columns: (.), (.) and (.)\.", str(card))
    assert sorted(needed.groups()) == ["a", "b", "c"]
    assert "missing" not in str(card)


def test_what_was_seen_has_the_weights_of_the_prediction_beside_it(balanced):
    bands = balanced[0].outcomes_
    assert bands["share"] @ (bands["observed"] - bands["prediction"]).abs() < 0.05
    assert "class_weight" in str(balanced[0])


def test_no_mean_of_fewer_than_five_rows_is_stored(quick_regressor):
    x = np.arange(300.0)[:, None] % 3
    y = 10 * x[:, 0] + np.random.default_rng(0).normal(size=300)
    new = np.repeat([0.0, 1, 2], [100, 5, 4])[:, None]
    y_new = 10 * new[:, 0] + np.linspace(-1, 1, 109)
    card = DIBScorecard(quick_regressor(cv=None), max_lines=2).fit(x, y, X_val=new, y_val=y_new)
    seen = card.outcomes_.filter(like="observed")
    assert seen["observed"][1] == pytest.approx(y_new[100:105].mean())
    assert seen.isna().to_numpy().tolist() == [[False] * 3, [False] * 3, [True] * 3]


def test_a_merged_row_counts_for_all_of_its_copies(quick_regressor):
    x = np.arange(300.0)[:, None] % 2
    card = DIBScorecard(quick_regressor(cv=None), max_lines=2).fit(x, 10 * x[:, 0])
    assert card.outcomes_["observed"].tolist() == pytest.approx([0, 10])

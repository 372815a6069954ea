"""What the search must find, what it must leave, and which cards held-out rows judge."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from sklearn_dib import DIBEnsemble, DIBScorecard, NoSignalWarning
from sklearn_dib._cards.cells import ColumnCells, Grid
from sklearn_dib._cards.finder import CardFinder
from sklearn_dib._cards.proposals import Proposer
from sklearn_dib._glm.solver import bounded_step
from sklearn_dib._table.fitting import find_distinct_rows, fit_table
from sklearn_dib._table.rows import Rows


def test_a_constraint_that_one_target_ignores_costs_the_card_nothing(quick_regressor):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=list("abc"))
    Y = np.column_stack([X["a"], X["b"] - X["a"] / 10]) + rng.normal(0, 0.1, (600, 2))
    with pytest.warns(UserWarning, match="only rise with column 'a'"):
        card = DIBScorecard(quick_regressor(monotonic_cst={"a": 1}), max_lines=6).fit(X, Y)
    assert len(card.card_) == 6
    assert card.score(X, Y) > 0.8
    assert (card.predict(X.assign(a=X["a"] + 0.5)) >= card.predict(X)).all()


def test_a_bounded_step_refits_the_free_coefficients():
    gram, scores = np.array([[[2.0, 1], [1, 2]]] * 2), np.array([[3.0, 3], [3, -6]])
    step = bounded_step(gram, scores, np.array([[0.0, 0], [1, 1]]), np.array([0, 1]))
    assert step == pytest.approx(np.array([[1, 2], [1, -1]]))


def test_a_cut_can_lie_far_out_in_either_tail(quick_regressor):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"amount": rng.lognormal(4, 1.5, 3000)})
    holds = np.column_stack([X["amount"] <= 1.5, X["amount"] > 2500])
    card = DIBScorecard(quick_regressor(n_steps=300)).fit(
        X, holds @ [-50, 100] + rng.normal(size=3000)
    )
    assert card.card_["condition"].tolist() == ["amount ≤ 1.5", "amount > 2500"]
    np.testing.assert_allclose(card.predict(X), holds @ [-50, 100], atol=1)


@pytest.mark.parametrize("n_rare", [0, 50])
def test_a_list_is_short_and_names_the_levels_that_matter(quick_regressor, n_rare):
    rng = np.random.default_rng(0)
    shop = np.append(np.repeat(np.arange(60), [100] * 10 + [12] * 50), 60 + np.arange(n_rare))
    shop = rng.permutation(shop)
    X, y = pd.DataFrame({"shop": np.char.add("s", shop.astype(str))}), shop % 2
    card = DIBScorecard(quick_regressor(), max_lines=2).fit(X, y + rng.normal(0, 0.1, len(y)))
    lists = card.card_["condition"].str.findall(r"s\d+")
    assert lists.map(len).max() == 12
    assert card.score(X, y) > 0.6


@pytest.fixture
def searches(monkeypatch):
    """The teacher and the allowed features of each search. The first finds the delivered cards."""
    calls, find = [], CardFinder.find

    def recording(self, members, teacher, allowed, *rest):
        calls.append((teacher, allowed))
        return find(self, members, teacher, allowed, *rest)

    monkeypatch.setattr(CardFinder, "find", recording)
    return calls


@pytest.mark.parametrize("limit", [{"max_bits": 0.7}, {"beta": "sparse", "max_features": 1}])
def test_the_judged_cards_obey_the_teachers_limit(quick_regressor, shop, searches, limit):
    DIBScorecard(quick_regressor(n_steps=300, **limit), max_lines=1).fit(*shop)
    delivered, *judged = (allowed for _, allowed in searches)
    assert 0 < delivered.sum() < 5
    assert [allowed.any() and not allowed[~delivered].any() for allowed in judged] == [True] * 2


def test_an_ensemble_never_teaches_the_card_that_its_own_rows_judge(
    quick_regressor, shop, searches
):
    ensemble = DIBEnsemble(quick_regressor(cv=None, validation_fraction=0.3), n_estimators=2)
    assert DIBScorecard(ensemble, max_lines=1).fit(*shop).held_out_
    assert [len(teacher.members) for teacher, _ in searches] == [2, 1]


@pytest.mark.parametrize(("n_rows", "fraction"), [(19, 0.1), (200, None)])
def test_without_held_out_rows_noise_earns_no_line_and_a_signal_does(
    quick_regressor, n_rows, fraction
):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(n_rows, 5)), rng.normal(size=n_rows)
    card = DIBScorecard(quick_regressor(cv="auto", validation_fraction=fraction))
    with pytest.warns(NoSignalWarning):
        assert card.fit(X, noise).card_.empty
    assert card.fit(X, noise + 8 * (X[:, 0] > 0)).card_["features"].tolist() == [["x0"]]


def test_a_pair_must_earn_more_than_two_plain_lines(quick_regressor):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((1000, 4)) < [0.8, 0.8, 0.5, 0.5], columns=list("abcd"))
    # "a and b" explains more than a or b does, but less than both. "c and d" is the real thing.
    y = 1.0 * X["a"] + 1.0 * X["b"] + 3.0 * (X["c"] & X["d"]) + rng.normal(0, 0.3, 1000)
    card = DIBScorecard(quick_regressor(), max_lines=2).fit(X, y)
    assert sorted(map(sorted, card.card_["features"])) in ([["a"], ["c", "d"]], [["b"], ["c", "d"]])


@pytest.mark.parametrize(
    "loss", [{"loss": "absolute_error"}, {"loss": "quantile", "quantile": 0.7}]
)
def test_a_quantile_among_many_zeros_is_exactly_zero_where_it_should_be(quick_regressor, loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(16, size=1500), "b": rng.random(1500)})
    # b changes how often there is a claim, and yet not the quantile.
    claims = rng.random(1500) < np.where(X["a"] == 15, 0.9, 0.1 * (X["b"] > 0.8))
    y = claims * rng.lognormal(4, 0.3, 1500)
    card = DIBScorecard(quick_regressor(n_steps=300, **loss)).fit(X, y)
    assert card.card_["condition"].tolist() == ["a > 14"]
    expected = np.quantile(y[X["a"] == 15], loss.get("quantile", 0.5)) * (X["a"] == 15)
    np.testing.assert_allclose(card.predict(X), expected, rtol=0.05, atol=0)


@pytest.mark.parametrize("weight", [1, 8.5])
def test_no_line_gives_the_mean_of_fewer_than_five_rows(quick_regressor, weight):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.permutation(120)})
    few = X["x"] >= 117
    y = 5.0 * (X["x"] >= 60) + 20 * few + rng.normal(0, 0.1, 120)
    card = DIBScorecard(quick_regressor()).fit(X, y, np.where(few, weight, 1))
    n_rows = (card.points(X) != 0).sum()
    assert np.minimum(n_rows, 120 - n_rows).min() >= 5


def test_the_search_takes_memory_in_proportion_to_a_columns_levels():
    shops = np.char.add("s", np.arange(20_000).astype(str))
    X, counts = pd.DataFrame({"shop": shops}), np.full(len(shops), 10.0)
    options = {"categorical_features": "auto", "feature_groups": None, "weight_kind": "frequency"}
    table, positions = fit_table(find_distinct_rows(X, counts, counts, **options))
    cells = ColumnCells(table.columns[0], 0, X["shop"], Rows(positions, counts, counts), 0.01)
    tracemalloc.start()
    Proposer(Grid([cells], positions, np.ones(1), np.ones(1)), 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cells.size == len(shops)
    assert peak < 1_000 * len(shops)

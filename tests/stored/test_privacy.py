"""No model, card or page holds a rare level's text, or a mean of fewer than five rows."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_dib import DIBDiscretizer, DIBRegressor, DIBReport, DIBScorecard
from sklearn_dib._table.slot_means import slot_means
from tests.conftest import QUICK


@pytest.mark.parametrize("n_rows", [40, 150])
def test_a_rare_levels_text_is_in_the_warning_and_nowhere_else(n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "job": rng.choice(["cook", "clerk"], n_rows)})
    X["email"] = [f"secret{row}@example.org" for row in range(n_rows)]
    X.loc[:3, "job"] = "secret agent", "secret agent", "secret agent", "Secret Agent"
    y = 3 * X["x"] + (X["job"] == "cook") + rng.normal(0, 0.3, n_rows)
    with pytest.warns(UserWarning, match="such as 'secret0@|'Secret Agent'"):
        card = DIBScorecard(DIBRegressor(**QUICK), max_lines=3).fit(X, y)
    for stored in (card, card.estimator_.at(max_features=1).compact()):
        assert b"secret" not in pickle.dumps(stored).lower()
    with pytest.warns(UserWarning, match="such as 'secret"):
        page = DIBReport(card, X.assign(job="secret police"), y).to_html()
    assert "looks like an identifier" in page
    assert "secret" not in page.lower()


def test_an_earlier_releases_warnings_lose_their_values():
    model = joblib.load(Path(__file__).parent / "format_3" / "warned.joblib")
    assert b"@example" not in pickle.dumps(model)
    assert "200 different levels in 200 rows. Rare levels" in DIBReport(model).to_html()


def test_a_designed_experiment_keeps_its_small_levels():
    X = pd.DataFrame({"plot": np.repeat(list("abcdefghijkl"), 4), "x": np.arange(48) % 5})
    X = X.sample(frac=1, random_state=0)
    model = DIBRegressor(**QUICK).fit(X, X["x"])
    assert model.value_codes("plot").index.tolist() == list("abcdefghijkl")


def test_no_stored_mean_is_one_rows_target_and_bins_stay_exact():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=120), "kind": rng.choice(["a", "b"], 120)})
    y = 4 * (X["x"] > 0) + rng.normal(size=120)
    X.loc[0, "x"], X.loc[1, "kind"], X.loc[2, "kind"] = np.nan, None, "c"
    binner = DIBDiscretizer(DIBRegressor(**QUICK)).fit(X, y)
    stored = np.concatenate([c.means for c in binner.estimator_._point.model.table.columns])
    assert not np.isclose(stored, y.to_numpy(), rtol=0, atol=1e-9).any()
    *ranges, missing = binner.bins_["x"]["mean_target"]
    np.testing.assert_allclose(ranges, y.groupby(binner.transform(X)[:, 0]).mean()[:-1])
    assert np.isnan(missing)


@given(st.lists(st.integers(0, 11), min_size=1, max_size=60), st.integers(0, 12))
def test_a_slots_mean_spreads_over_five_rows_and_its_own(slots, n_ordered):
    slots, counts = np.array(slots), np.bincount(slots, minlength=12)
    # With a column for each row, a mean shows whose values are in it.
    means = slot_means(np.eye(len(slots)), np.ones(len(slots)), slots, 12, n_ordered)
    for slot, shares in enumerate(means):
        if np.isnan(shares).any():
            assert (counts[:n_ordered].sum() if slot < n_ordered else counts[slot]) < 5
        else:
            assert shares.max() <= 1 / 5
            assert shares[slots == slot].all()

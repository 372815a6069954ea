"""Real bits against theory. The benchmarks make the same checks over more draws."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy, norm

from benchmarks.information import DESIGNS, SHAPES, varied_columns
from sklearn_dib import DIBClassifier, DIBRegressor, NoSignalWarning
from sklearn_dib._information import divergences_from_mixture
from sklearn_dib._likelihoods.numbers import SquaredError
from sklearn_dib._path.telling import Teller
from sklearn_dib.plot import (
    FeatureConfusionDisplay,
    InformationPlaneDisplay,
    InformationSummaryDisplay,
)
from tests.conftest import QUICK

SHORT = {"n_steps": 300, "n_checkpoints": 8, "cv": 2, "random_state": 0}


@given(st.floats(0, 12), st.floats(0.01, 0.5), st.floats(0.3, 3))
def test_a_coins_information_is_that_of_quadrature(gap, share, ratio):
    mean, std, shares = (
        np.array([[0], [gap]]),
        np.array([[1], [ratio]]),
        np.array([1 - share, share]),
    )
    grid = np.linspace(-20, 32, 20_001)
    logs = norm.logpdf(grid, mean, std)
    ratios = logs - np.logaddexp(*(logs + np.log(shares)[:, None]))
    exact = shares @ np.trapezoid(np.exp(logs) * ratios, grid) / np.log(2)
    found = shares @ divergences_from_mixture(mean, std, shares, 2048 * shares)
    assert found == pytest.approx(exact, abs=0.01)


@pytest.fixture(scope="module")
def varied():
    X, y = varied_columns(np.random.default_rng(0), 2000)
    return DIBRegressor(feature_groups={"pair": ["left", "right"]}, **SHORT).fit(X, y), X


def test_each_features_information_lies_within_its_bounds_on_the_rows(varied):
    model, X = varied
    for row, beta in model.information_path_["beta"][::2].items():
        bounds, held = (
            model.at(beta=beta).mutual_information(X),
            model.feature_information_.loc[row],
        )
        slack = np.maximum(0.03, 0.02 * held) + 0.02  # the last is the error of the bounds
        assert held.between(bounds["lower"] - slack, bounds["upper"] + slack).all()


def test_nothing_holds_more_than_its_kl_or_its_entropy(varied):
    model, X = varied
    held, path = model.feature_information_, model.information_path_
    assert (held <= model.feature_kl_).all(axis=None)
    for name in ("coin", "die", "levels"):
        assert held[name].max() <= entropy(X[name].value_counts(), base=2) + 1e-9
    assert held["coin"].max() > 0.95
    assert model.feature_kl_["coin"].max() > 1.5
    np.testing.assert_allclose(path["total_information"], held.sum(axis=1))
    assert (path["target_information"] <= path["total_information"]).all()
    assert np.isnan(model.target_entropy_)


def test_the_values_information_averages_to_the_features(varied):
    model, _ = varied
    for point in (model, model.at(beta="sparse"), model.at(max_features=2).compact()):
        for name, used in point.information_summary_["used"].items():
            codes = point.value_codes(name)
            assert codes["share"] @ codes["information"] == pytest.approx(used, abs=1e-6)
    assert model.value_codes("die")["information"].max() < np.log2(6) + 0.2


@pytest.mark.parametrize("name", [name for name in DESIGNS if "shuffled" not in name])
def test_alone_and_unique_are_those_of_theory(name):
    model, X, y, *truths = DESIGNS[name](np.random.default_rng(0))
    summary = model.set_params(n_steps=200, random_state=0).fit(X, y).information_summary_
    for kind, truth in zip(("alone", "unique"), truths, strict=True):
        assert (summary[kind] - truth).abs().mean() < 0.03
        low, high = summary[f"{kind}_low"] - 1e-9, summary[f"{kind}_high"] + 1e-9
        assert ((low <= truth) & (truth <= high)).all()


def test_a_shuffled_target_is_told_nothing():
    model, X, y, *_ = DESIGNS["a shuffled target"](np.random.default_rng(0))
    with pytest.warns(NoSignalWarning):
        summary = model.set_params(**QUICK).fit(X, y).information_summary_
    assert not summary[["alone_low", "unique_low"]].any(axis=None)
    assert model.information_path_["target_information"].max() < 0.005


def test_subsets_overlaps_and_pictures_of_two_copies_of_a_die():
    rng = np.random.default_rng(0)
    die, coin, idle = rng.integers([[4], [2], [2]], size=(3, 1000))
    X = pd.DataFrame({"die": die, "copy": pd.Categorical(die), "coin": coin, "idle": idle})
    model = DIBClassifier(**SHORT | {"cv": "auto"}).fit(X, 2 * die + coin)
    assert model.target_entropy_ == pytest.approx(3, abs=0.01)
    np.testing.assert_allclose(model.subset_path_["information"][:3], [0, 2, 3], atol=0.03)
    np.testing.assert_allclose(model.overlaps_["information"], [2, 0, 0, 0, 0, 0], atol=0.03)
    np.testing.assert_allclose(model.information_summary_["unique"], [0, 0, 1, 0], atol=0.03)
    clusters = model.value_clusters("coin", target=0)
    assert set(clusters["target"]) == {0}
    assert (clusters["commonest"] % 2).tolist() == [0, 1]

    plane = InformationPlaneDisplay.from_estimator(model, kind="information", max_bits=6)
    np.testing.assert_allclose(plane.subset_line_.get_xydata()[:2], [[2, 2], [3, 3]], atol=0.05)
    assert "information" in plane.ax_.get_xlabel()
    bars = InformationSummaryDisplay.from_estimator(model).bars_["alone"]
    assert [bar.get_width() for bar in bars] == pytest.approx([2, 2, 1, 0], abs=0.03)
    grid = FeatureConfusionDisplay.from_estimator(model, information=True, max_bits=[6])
    assert "idle" not in grid.shares
    assert grid.information[6]["coin"].between(0.5, 1.1).all()


@pytest.mark.parametrize(
    "name", ["a coin sets the spread", "a coin sets a zero", "two alike targets"]
)
@pytest.mark.filterwarnings("ignore::sklearn_dib.NoSignalWarning")
def test_any_shape_of_number_has_its_true_bits(name):
    model, X, y, *truths = SHAPES[name](np.random.default_rng(1))
    summary = model.set_params(n_steps=300, random_state=0).fit(X, y).information_summary_
    for kind, truth in zip(("alone", "unique"), truths, strict=True):
        np.testing.assert_allclose(summary[kind], truth, atol=0.07)
        assert ((summary[f"{kind}_low"] <= truth) & (truth <= summary[f"{kind}_high"])).all()
    assert summary.columns[-1] == "used"


def test_the_tables_bits_follow_neither_the_loss_nor_a_rising_function(shop, quick_regressor):
    X, y = shop
    plain, *others = (
        quick_regressor(loss=loss).fit(X, target)
        for loss, target in [("squared_error", y), ("gamma", np.exp(y)), ("absolute_error", y**3)]
    )
    for model in others:
        pd.testing.assert_frame_equal(
            *(m.information_summary_.drop(columns="used") for m in (plain, model))
        )
        pd.testing.assert_series_equal(
            *(m.overlaps_["information"].sort_values(ignore_index=True) for m in (plain, model))
        )
        assert model.subset_path_["information"].iloc[-1] > 0.1
        assert model.information_path_["target_information"].max() > 0.1


def test_no_figure_is_above_the_entropy_of_a_coin():
    rng = np.random.default_rng(0)
    coin = rng.random(1000) < 0.5
    X, y = np.column_stack([coin, coin, rng.normal(size=1000)]), 10 * coin + rng.normal(size=1000)
    model = DIBRegressor(**SHORT).fit(X, y)
    figures = [
        model.information_summary_["alone"].max(),
        model.information_path_["target_information"].max(),
        model.subset_path_["information"].max(),
        model.overlaps_["information"].max(),
    ]
    assert 0.7 < min(figures) <= max(figures) <= 1
    assert model.information_summary_["unique"].max() < 0.02
    curve = InformationPlaneDisplay.from_estimator(model, X, y, kind="information").curve
    assert 0.7 < curve["target_information"].max() <= 1


def test_class_weights_change_no_bits_of_the_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = rng.logistic(size=3000) < 1.5 * X[:, 0] - 4
    plain, weighted = (DIBClassifier(class_weight=w, **SHORT).fit(X, y) for w in (None, "balanced"))
    assert weighted.target_entropy_ == pytest.approx(entropy(np.bincount(y), base=2))
    for read in (
        lambda model: model.information_summary_["alone"],
        lambda model: model.information_summary_["unique"],
        lambda model: model.subset_path_["information"],
        lambda model: model.information_path_["target_information"].max(),
    ):
        np.testing.assert_allclose(read(weighted), read(plain), atol=0.015)


@pytest.mark.parametrize("seed", range(3))
def test_what_a_prediction_tells_never_collapses_on_few_rows(seed):
    rng, noise = np.random.default_rng(seed), np.repeat([2, 1, 0.5, 0.2], 40)
    y, weights = rng.normal(size=(300, 1)), np.ones(300)
    predictions = torch.tensor(y + noise[:, None, None] * rng.normal(size=(160, 300, 1)))
    told = Teller(SquaredError.fit(y, weights), y, weights).bits(predictions)
    np.testing.assert_allclose(told, np.log2(1 + noise**-2) / 2, atol=0.45)


@pytest.mark.parametrize("first", [np.positive, np.negative, np.square, np.ones_like])
def test_a_target_that_follows_from_another_gives_noise_no_bits(first, quick_regressor):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 2))
    y = X[:, 0] + 0.5 * rng.normal(size=400)
    summary = quick_regressor().fit(X, np.column_stack([first(y), y])).information_summary_
    assert 0.2 < summary["alone"]["x0"] < 1.3  # of 1.16
    assert summary["alone"]["x1"] < 0.03


@pytest.mark.parametrize("first", ["constant", "twice"])
def test_a_prediction_tells_of_a_target_that_stands_after_a_dropped_one(first):
    rng = np.random.default_rng(0)
    x, other, noise = rng.normal(size=(3, 2000))
    idle = [np.ones(2000)] if first == "constant" else [other, other]
    targets, weights = np.column_stack([*idle, x + 0.5 * noise]), np.ones(2000)
    outputs = torch.tensor(np.column_stack([*np.zeros_like(idle), x]))[None].float()
    teller = Teller(SquaredError.fit(targets, weights), targets, weights)
    assert teller.bits(outputs)[0] == pytest.approx(np.log2(5) / 2, abs=0.1)


@pytest.mark.parametrize("seed", [0, 1])
def test_many_small_levels_tell_most_of_their_bits_and_the_interval_holds_the_rest(seed):
    rng = np.random.default_rng(seed)
    shop, effects = np.arange(1200) % 60, rng.normal(size=60)
    y = 0.6 * (effects / effects.std())[shop] + rng.normal(size=1200)
    X = pd.DataFrame({"shop": pd.Categorical(shop), "idle": pd.Categorical(rng.permutation(shop))})
    summary = DIBRegressor(**SHORT | {"cv": 5}).fit(X, y).information_summary_
    truth = np.log2(1.36) / 2
    assert truth * 0.6 < summary["alone"]["shop"] < truth * 1.1
    assert summary.loc["shop", ["alone_high", "unique_high"]].min() > truth
    assert summary.loc["idle", ["alone", "unique"]].max() < 0.02

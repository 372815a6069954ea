"""Effects and contributions as odds, rate and hazard ratios that are known."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from sklearn_dib import DIBClassifier, DIBRegressor, DIBSurvival
from sklearn_dib.plot import (
    ContributionDisplay,
    EffectDisplay,
    FeatureConfusionDisplay,
    InteractionDisplay,
)

RNG, N = np.random.default_rng(0), 4000
X = pd.DataFrame({"dose": RNG.normal(size=N), "arm": RNG.random(N) < 0.5, "idle": RNG.random(N)})
LINK = X["dose"] + np.log(3) * X["arm"] - 1
TIME, END = RNG.exponential(100 * np.exp(-LINK)), RNG.uniform(0, 900, N)
SETTINGS = {"n_steps": 300, "n_checkpoints": 8, "cv": 2, "random_state": 0}
KINDS = {
    "odds": (DIBClassifier(**SETTINGS), RNG.logistic(size=N) < LINK),
    "rate": (DIBRegressor(loss="poisson", **SETTINGS), RNG.poisson(np.exp(LINK))),
    "hazard": (DIBSurvival(**SETTINGS), np.column_stack([np.minimum(TIME, END), TIME < END])),
}


@pytest.fixture(scope="module")
def models():
    yield {kind: model.fit(X, y) for kind, (model, y) in KINDS.items()}
    plt.close("all")


@pytest.mark.parametrize("kind", KINDS)
def test_a_difference_is_the_log_of_the_true_ratio(models, kind):
    effects = models[kind].effects(X, scale="link")
    assert np.exp(np.diff(effects["arm"]["effect"])) == pytest.approx(3, rel=0.15)
    assert np.ptp(effects["idle"]["effect"]) < 0.2
    found = models[kind].contributions(X[:200], scale="link")
    assert np.polyfit(X["dose"][:200], found["dose"], 1)[0] == pytest.approx(1, abs=0.12)


def test_contributions_add_up_to_the_link_of_the_prediction(models):
    rows = X[:50]
    links = {
        "odds": logit(models["odds"].predict_proba(rows)[:, 1]),
        "rate": np.log(models["rate"].predict(rows)),
    }
    for kind, link in links.items():
        models[kind].contributions(rows)  # what this keeps must not serve the other scale
        assert np.ptp(link - models[kind].contributions(rows, scale="link").sum(axis=1)) < 1e-9


def test_without_a_link_the_scales_agree(shop_model, shop):
    plain, linked = (shop_model.contributions(shop[0][:5], scale=s) for s in ("prediction", "link"))
    pd.testing.assert_frame_equal(plain, linked)
    with pytest.raises(ValueError, match="scale must be 'prediction' or 'link'"):
        shop_model.effects(shop[0], scale="logit")


@pytest.mark.parametrize("kind", KINDS)
def test_displays_name_the_ratio_and_place_its_marks(models, kind):
    axes = EffectDisplay.from_estimator(
        models[kind], X, features=["arm"], scale="link"
    ).axes_.item()
    [side] = axes.child_axes
    names = {"odds": "log odds", "rate": "log rate", "hazard": "log relative hazard"}
    assert names[kind] in axes.get_ylabel()
    assert side.get_ylabel().startswith(f"{kind} ratio")
    ratios = np.log([float(text.get_text()) for text in side.get_yticklabels()])
    middle = models[kind].effects(X, scale="link")["arm"]["effect"].mean()
    np.testing.assert_allclose(side.get_yticks() - ratios, middle, atol=0.02)
    axes = ContributionDisplay.from_estimator(models[kind], X, row=0, scale="link").ax_
    assert axes.child_axes[0].get_xlabel().startswith(f"{kind} ratio")


def test_survival_figures_show_time(models):
    model = models["hazard"]
    display = EffectDisplay.from_estimator(model, X)
    assert "survival time" in display.axes_[0, 0].get_ylabel()
    matrices = FeatureConfusionDisplay.from_estimator(model, X, effects=True)
    for untreated, treated in (display.effects["arm"]["effect"], matrices.effects["arm"]):
        assert untreated > treated > 0
    assert (InteractionDisplay.from_estimator(model, X).joint > 0).all(axis=None)
    steps = ContributionDisplay.from_estimator(model, X, row=3)
    total = steps.baseline + steps.contributions.to_numpy().sum()
    assert total == pytest.approx(-model.predict(X[3:4])[0])

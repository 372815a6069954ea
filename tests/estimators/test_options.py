"""Each parameter does what it says."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning
from skorch.callbacks import Callback, EarlyStopping, LRScheduler
from torch import nn


def small_network(n_inputs, n_outputs):
    return nn.Sequential(
        nn.Linear(n_inputs, 16),
        nn.BatchNorm1d(16),
        nn.Tanh(),
        nn.Dropout(0.05),
        nn.Linear(16, n_outputs),
    )


@pytest.mark.parametrize(
    "params",
    [
        {"encoder": "mlp", "latent_dim": 8, "batch_size": 64},
        {"encoder": small_network},
        {"decoder": small_network},
        {"hidden_layer_sizes": ()},
        {"latent_dim": 1, "dropout": 0.3},
        {"feature_groups": {"all": ["hour", "price", "colour", "open", "idle"]}},
    ],
)
def test_networks_learn_and_end_empty(params, shop, quick_regressor):
    X = shop[0]
    y = X["hour"] / 7 + 2 * (X["colour"] == "red")
    model = quick_regressor(n_steps=300, **params).fit(X, y)
    assert model.score(X, y) > 0.85
    assert model.information_path_["total_kl"].iloc[-1] < 0.01
    assert all(len(matrix) > 1 for matrix in model.confusion_matrices().values())


def test_users_modules_are_seeded_without_touching_the_global_generator(shop, quick_regressor):
    before = torch.get_rng_state()
    first = quick_regressor(encoder=small_network).fit(*shop).predict(shop[0])
    assert torch.equal(before, torch.get_rng_state())
    with torch.random.fork_rng([]):
        torch.manual_seed(123)
        again = quick_regressor(encoder=small_network).fit(*shop).predict(shop[0])
    np.testing.assert_array_equal(first, again)


def test_a_group_has_one_bottleneck(shop, quick_regressor):
    X, y = shop
    model = quick_regressor(feature_groups={"look": ["colour", 3]}).fit(X, y)
    assert model.feature_kl_.columns.tolist() == ["hour", "price", "look", "idle"]
    assert model.feature_importances_[2] == model.feature_importances_[3] > 0
    assert model.get_feature_names_out()[6:9].tolist() == ["look_0", "look_1", "look_2"]
    codes = model.value_codes("look")
    assert len(codes) == 8
    share = ((X["colour"] == "red") & X["open"]).mean()
    assert codes["share"]["red", True] == pytest.approx(share)
    changed = model.transform(X.assign(open=~X["open"])) != model.transform(X)
    assert changed.any(axis=0).tolist() == [False] * 6 + [True] * 3 + [False] * 3


@pytest.mark.parametrize("spec", [["hour"], [0], [True, False, False, False, False]])
def test_categorical_features(spec, shop, lean_regressor):
    X, y = shop
    model = lean_regressor(categorical_features=spec).fit(X, y)
    as_category = X.astype({"hour": "category"})
    np.testing.assert_array_equal(model.predict(X), lean_regressor().fit(as_category, y).predict(X))


def test_a_custom_loss_sees_the_units_of_y(shop, quick_regressor):
    X, y = shop[0], 1000 * shop[1] + 5000
    built_in = quick_regressor().fit(X, y)
    custom = quick_regressor(loss=lambda p, t: ((p - t) ** 2).mean(dim=1)).fit(X, y)
    np.testing.assert_allclose(
        custom.information_path_["validation_error"].iloc[[0, -1]] ** 0.5,
        built_in.information_path_["validation_error"].iloc[[0, -1]],
        rtol=0.02,
    )
    np.testing.assert_allclose(
        custom.feature_importances_, built_in.feature_importances_, atol=0.01
    )


def test_several_targets_count_equally_whatever_their_scales(quick_regressor):
    X = np.random.default_rng(0).normal(size=(500, 3))
    model = quick_regressor(n_steps=300, n_checkpoints=30).fit(X, X[:, :2] * [1, 1e6])
    assert model.predict(X).shape == (500, 2)
    assert model.feature_importances_ == pytest.approx([0.5, 0.5, 0], abs=0.05)


def test_balanced_classes_end_at_one_bit(shop, quick_classifier):
    X, y = shop[0], shop[1] > 5
    model = quick_classifier(class_weight="balanced", n_steps=300).fit(X, y)
    assert y.mean() < 0.2
    assert model.information_path_["train_error"].iloc[-1] == pytest.approx(1, abs=0.03)


def test_own_validation_rows(shop, shop_test, quick_regressor):
    weights = np.arange(2000) % 3
    X_val, y_val = shop_test
    model = quick_regressor(cv="auto").fit(
        *shop, X_val=X_val, y_val=y_val, sample_weight_val=weights
    )
    path = model.information_path_
    for beta, score in zip(path["beta"], path["validation_score"], strict=True):
        assert model.at(beta=beta).score(X_val, y_val, weights) == pytest.approx(score, abs=1e-5)
    assert model.beta_ == path["beta"][path["validation_score"].idxmax()]


def test_a_given_beta_range_is_followed_and_warns_if_short(shop, quick_regressor):
    with pytest.warns(ConvergenceWarning, match="bits left"):
        model = quick_regressor(beta_range=(1e-3, 1e-2), n_steps=400).fit(*shop)
    betas = model.information_path_["beta"]
    assert (betas.iloc[0], betas.iloc[-1]) == pytest.approx((1e-3, 1e-2), rel=0.1)
    assert len(betas) == 8
    with pytest.raises(ValueError, match="No checkpoint is within"):
        model.at(max_bits=0.5)


def test_users_callbacks_see_the_sweep_and_are_left_unchanged(shop, quick_regressor):
    betas, most_batches = [], []

    class Watch(Callback):
        def on_batch_end(self, net, **_):
            self.used = True
            betas.append(net.beta_)

        def on_train_end(self, net, **_):
            most_batches.append(max(len(epoch["batches"]) for epoch in net.history))

    callbacks = [Watch(), LRScheduler("StepLR", step_size=5, gamma=0.9)]
    before = [dict(vars(callback)) for callback in callbacks]
    quick_regressor(skorch_callbacks=callbacks).fit(*shop)
    assert len(betas) >= 80
    assert pd.Series(betas).is_monotonic_increasing
    assert most_batches == [1]
    assert [vars(callback) for callback in callbacks] == before


def test_early_stopping_ends_the_sweep_and_is_not_ctrl_c(shop, quick_regressor):
    stopper = EarlyStopping(monitor="train_loss", patience=2, sink=lambda text: None)
    with pytest.warns(ConvergenceWarning, match="bits left"):
        model = quick_regressor(skorch_callbacks=[stopper], n_steps=300).fit(*shop)
    assert model.score(*shop) > 0.5


def test_verbose_shows_one_bar_and_quiet_nothing(shop, quick_regressor, capsys):
    quick_regressor().fit(*shop)
    assert capsys.readouterr() == ("", "")
    quick_regressor(verbose=1).fit(*shop)
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1
    assert all(word in shown for word in ("100%", "beta=", "bits=", "error="))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"beta": -1}, "beta must be"),
        ({"beta": 0.1, "max_bits": 2}, "cannot go with"),
        ({"max_bits": float("nan")}, "max_bits must be"),
        ({"max_features": 1.5}, "max_features must be"),
        ({"beta_range": (2, 1)}, "beta_range must be"),
        ({"n_steps": 0}, "n_steps must be"),
        ({"validation_fraction": 1}, "validation_fraction must be"),
        ({"weight_kind": "survey"}, "weight_kind must be"),
        ({"encoder": "tree"}, "encoder must be"),
        ({"decoder": nn.Identity()}, "decoder must be"),
        ({"decoder": lambda n_in, n_out: nn.Linear(n_in, 3)}, "decoder must return"),
        ({"encoder": lambda n_in, n_out: nn.Linear(n_in, 3)}, "encoder must return"),
        ({"encoder": lambda n_in, n_out: None}, "must return a torch Module"),
        ({"hidden_layer_sizes": (8, 0)}, "hidden_layer_sizes must be"),
        ({"dropout": 1}, "dropout must be"),
        ({"loss": "huber"}, "loss must be"),
        ({"loss": lambda p, t: (p - t).abs().mean()}, "one loss per row"),
        ({"random_state": "seven"}, "random_state must be"),
        ({"device": "cuda:99"}, "device='cuda:99' is not available"),
        ({"device": "mps"}, "MPS is not supported"),
        ({"categorical_features": ["size"]}, "'size', which is not a column"),
        ({"categorical_features": [True, False]}, "mask of 2 entries"),
        ({"feature_groups": {"a": ["hour"], "b": [0]}}, "must not overlap"),
        ({"feature_groups": {"a": []}}, "is empty"),
        ({"feature_groups": {"hour": ["price"]}}, "Rename the group"),
        ({"n_checkpoints": 10**8}, "Lower n_checkpoints"),
        ({"hidden_layer_sizes": (10**6, 10**6)}, "hidden_layer_sizes"),
        ({"latent_dim": 3000}, "Lower latent_dim"),
        ({"cv": 1}, "cv must be"),
        ({"cv": 101}, "Use fewer splits"),
        ({"cv": []}, "cv gives no splits"),
        ({"cv": [([0, 1], [300])]}, "Split 0 of cv"),
        ({"loss": "tweedie", "power": 0.5}, "power must be"),
        ({"loss": "quantile", "quantile": 1}, "quantile must be"),
    ],
)
def test_bad_parameters_are_named(params, message, shop, quick_regressor):
    with pytest.raises((ValueError, TypeError), match=message):
        quick_regressor(**params).fit(*shop)

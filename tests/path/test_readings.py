import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error

from sklearn_dib import DIBRegressor
from tests.conftest import make_shop


def test_the_path_is_ordered_dense_and_complete(shop_model):
    path, bits = shop_model.information_path_, shop_model.feature_kl_
    assert 30 < len(path) <= shop_model.n_checkpoints
    assert (path["beta"].diff().dropna() > 0).all()
    assert path["total_kl"].iloc[-1] < 0.01
    # Hour, colour and price explain 3.3, 0.85 and 0.95 of the variance, and the others none.
    entries = {name: path["beta"][own >= 0.05].max() for name, own in bits.items()}
    assert entries["hour"] > 2 * max(entries["price"], entries["colour"])
    assert not bits[["open", "idle"]][path["beta"] > 0.02].ge(0.05).any(axis=None)
    assert set(path["n_features"][path["beta"].between(0.02, 0.1)]) == {3}
    for budget in (2, 4, 8):
        assert path["total_kl"].between(0.85 * budget, budget).any()


def test_errors_come_from_sampled_codes_and_scores_from_means(shop_model, shop_test):
    X, y = shop_test
    path = shop_model.evaluate_path(X, y, scoring="neg_mean_absolute_error")
    row = path.loc[(path["total_kl"] - 1.5).abs().idxmin()]
    from_means = shop_model.at(beta=row["beta"]).predict(X)
    assert row["score"] == pytest.approx(-mean_absolute_error(y, from_means))
    assert row["error"] > 1.1 * np.sqrt(np.mean((from_means - y) ** 2))
    assert path["error"].iloc[-1] == pytest.approx(y.std(), rel=0.02)
    held_out = shop_model.information_path_
    gaps = (path["error"] - held_out["validation_error"]).abs()
    assert (gaps < 4 * 2**0.5 * held_out["validation_error_se"]).all()


def test_at_replaces_the_choice_and_leaves_the_original(shop_model, shop_test):
    before, path = shop_model.predict(shop_test[0]), shop_model.information_path_.set_index("beta")
    small = shop_model.at(max_bits=2)
    assert small.get_params()["max_bits"] == 2
    assert 1 < path["total_kl"][small.beta_] <= 2
    assert small.at().beta_ == shop_model.beta_
    assert small.at(beta=path.index[5] * 1.001).beta_ == path.index[5]
    assert shop_model.at(max_bits=0).beta_ == path.index[-1]
    assert shop_model.max_bits is None
    np.testing.assert_array_equal(shop_model.predict(shop_test[0]), before)


def test_features_outside_max_features_have_no_effect(shop_model, shop_test):
    X, model = shop_test[0], shop_model.at(max_features=1)
    other = X.assign(price=5.0, colour="blue", idle=-X["idle"])
    np.testing.assert_array_equal(model.predict(other), model.predict(X))
    assert model.transform(X).any(axis=0)[: model.latent_dim].any()
    assert not model.transform(X)[:, model.latent_dim :].any()


def test_matrices_are_labelled_in_the_users_values(shop_model):
    matrices = shop_model.confusion_matrices(beta=0.1)
    assert matrices["hour"].index.tolist() == list(range(24))
    assert matrices["open"].columns.tolist() == [False, True]
    assert matrices["colour"].index[:3].tolist() == ["blue", "green", "red"]
    assert matrices["price"].shape == (65, 65)
    assert pd.isna(matrices["colour"].index[-1])
    assert pd.isna(matrices["price"].index[-1])
    assert (
        matrices["colour"].loc["blue", "green"] > 0.9 > 0.5 > matrices["colour"].loc["blue", "red"]
    )
    assert matrices["idle"].min(axis=None) > 0.95


def test_clusters_find_the_planted_runs(shop_model):
    clusters = shop_model.at(beta=0.1).value_clusters("hour")
    assert clusters["label"].tolist() == ["0–6, 10–15, 20–23", "7–9, 16–19"]
    assert clusters["values"][1] == [7, 8, 9, 16, 17, 18, 19]
    assert clusters["share"].tolist() == pytest.approx([17 / 24, 7 / 24], abs=0.03)
    assert len(shop_model.value_clusters("hour", threshold=0)) == 1


def test_every_pair_in_a_cluster_is_confused(shop_model):
    matrix = shop_model.confusion_matrices(features=["price"])["price"]
    clusters = shop_model.value_clusters("price", threshold=0.8)
    assert sum(map(len, clusters["values"])) == len(matrix)
    assert all(matrix.loc[v, v].min(axis=None) >= 0.8 for v in clusters["values"])


def test_pointwise_kl_is_highest_for_the_telling_values(shop_model):
    X, model = make_shop(2000, 1)[0][::-1], shop_model.at(beta=0.1)
    bits = model.pointwise_kl(X)
    expected = model.feature_kl_[model.information_path_["beta"] == model.beta_].iloc[0]
    assert bits.index.equals(X.index)
    np.testing.assert_allclose(bits.mean(), expected, atol=0.005)
    assert bits["hour"][X["hour"] == 8].min() > bits["hour"][X["hour"] == 2].max()


@pytest.fixture(scope="module")
def flat_model():
    return DIBRegressor(cv=None, latent_dim=2, n_steps=500, random_state=0).fit(*make_shop(2000, 1))


@pytest.mark.parametrize("beta", [0.02, 0.2])
def test_mutual_information_matches_quadrature_of_the_learnt_channel(beta, flat_model, shop_test):
    X, model = shop_test[0], flat_model.at(beta=beta)
    codes = model.value_codes("hour")
    shares = X["hour"].value_counts(normalize=True).sort_index().to_numpy()[:, None, None]
    grid, step = np.linspace(-7, 7, 500, retstep=True)
    u, v = (norm.pdf(grid, codes[[f"mean_{d}"]], codes[[f"std_{d}"]]) for d in range(2))
    density = u[:, :, None] * v[:, None, :] + 1e-300
    exact = (shares * density * np.log2(density / (shares * density).sum(0))).sum() * step**2
    table = model.mutual_information(X)
    assert table.loc["hour", ["lower", "upper"]].tolist() == pytest.approx([exact] * 2, abs=0.03)
    assert ((table["lower"] <= table["upper"]) & (table["upper"] <= table["kl"])).all()


def test_bad_readings_are_named(shop_model):
    with pytest.raises(ValueError, match="'size' is not a feature"):
        shop_model.value_clusters("size")
    with pytest.raises(ValueError, match="threshold must be"):
        shop_model.value_clusters("hour", threshold=2)
    with pytest.raises(ValueError, match="beta must be"):
        shop_model.confusion_matrices(0)
    with pytest.raises(ValueError, match="Lower n_samples"):
        shop_model.mutual_information(make_shop(5, 0)[0], n_samples=10**9)
    with pytest.raises(NotFittedError):
        DIBRegressor().confusion_matrices()


def test_the_sparse_point_keeps_most_of_the_gain_with_few_bits(shop_model, shop_test):
    sparse, path = shop_model.at(beta="sparse"), shop_model.evaluate_path(*shop_test)
    gain = path["error"].iloc[-1] ** 2 - path.set_index("beta")["error"] ** 2
    bits = path.set_index("beta")["total_kl"]
    assert 0.87 < gain[sparse.beta_] / gain.max() < 0.94
    assert bits[sparse.beta_] < bits[shop_model.beta_] / 2
    assert bits[shop_model.at(beta="sparse", max_bits=2).beta_] <= 2
    pd.testing.assert_frame_equal(sparse.feature_summary_, shop_model.feature_summary_)


def test_a_sample_of_many_rows_gives_nearly_their_path(shop, quick_regressor):
    model, rows = quick_regressor().fit(*shop), make_shop(30_000, 3)
    sampled, whole = (model.evaluate_path(*rows, max_rows=most) for most in (20_000, None))
    assert whole.set_index("beta")["score"][model.beta_] == pytest.approx(
        model.score(*rows), abs=1e-5
    )
    np.testing.assert_allclose(sampled, whole, rtol=0.015, atol=0.005)

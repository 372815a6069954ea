import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

from sklearn_dib import DIBClassifier, DIBDiscretizer, DIBRegressor, DIBSelector, NoSignalWarning
from sklearn_dib.plot import ImportanceDisplay, OverlapDisplay, SubsetPathDisplay
from tests.conftest import make_shop

SHORT = {"n_steps": 200, "n_checkpoints": 8}


def overlap_of(model, *pair):
    table = model.overlaps_
    return table[table["feature_1"].isin(pair) & table["feature_2"].isin(pair)].iloc[0]


# An AND has an entropy of 0.811 bit, of which either input removes 0.311.
@pytest.mark.parametrize(
    ("gate", "alone", "overlap"), [(np.logical_xor, 0, -1), (np.logical_and, 0.384, -0.233)]
)
@pytest.mark.parametrize("idle", [0, 2])
def test_gates_and_copies_match_theory(gate, alone, overlap, idle):
    rng = np.random.default_rng(idle)
    a, b = rng.permutation(np.indices((2, 2)).reshape(2, -1).repeat(300, axis=1), axis=1)
    X = pd.DataFrame(rng.normal(size=(1200, idle))).add_prefix("idle").assign(a=a, b=b, copy=a)
    model = DIBClassifier(random_state=0, **SHORT).fit(X, gate(a, b))
    np.testing.assert_allclose(model.feature_summary_["explained_alone"][-3:], alone, atol=0.02)
    for pair, expected in {
        ("a", "b"): overlap,
        ("copy", "b"): overlap,
        ("a", "copy"): alone,
    }.items():
        assert overlap_of(model, *pair)["overlap"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("correlation", [0.7, 0, -0.5])
def test_correlated_gaussians_match_theory(correlation):
    rng = np.random.default_rng(0)
    X = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 6000)
    model = DIBRegressor(random_state=0, **SHORT).fit(X, X.sum(axis=1) + rng.normal(size=6000))
    variance = 3 + 2 * correlation
    expected = (2 * (1 + correlation) ** 2 - (variance - 1)) / variance
    found = overlap_of(model, "x0", "x1")
    assert found["overlap"] == pytest.approx(expected, abs=0.03)
    assert found["overlap_low"] - 0.005 < expected < found["overlap_high"] + 0.005


@pytest.fixture(scope="module")
def graded():
    """``grade`` is a coarse, noisy reading of ``rate``, which with ``size`` makes the target."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(800, 3)), columns=["rate", "size", "idle"])
    X["grade"] = pd.qcut(X["rate"] + rng.normal(size=800), 5, labels=list("ABCDE")).astype(str)
    y = X["rate"] + X["size"] / 2 + rng.normal(size=800)
    return X, y, DIBRegressor(random_state=0).fit(X, y)


def test_a_column_that_the_model_has_from_another_is_covered_by_it(graded):
    summary = graded[2].feature_summary_
    assert summary["verdict"].tolist() == ["needed", "needed", "unproven", "covered"]
    assert summary.loc["grade", "stand_in"] == "rate"
    np.testing.assert_allclose(summary["explained_alone"], [0.444, 0.111, 0, 0.2], atol=0.06)
    compact = graded[2].at(max_features=3).compact().feature_summary_
    assert compact["verdict"].equals(summary["verdict"][compact.index])


def test_the_displays_draw_the_readings_and_leave_noise_blank(graded):
    model = graded[2]
    path, overlaps = SubsetPathDisplay.from_estimator(model), OverlapDisplay.from_estimator(model)
    np.testing.assert_array_equal(path.line_.get_ydata(), model.subset_path_["explained"])
    assert path.feature_ax_.get_yticklabels()[0].get_text() == "rate"
    names = [label.get_text() for label in overlaps.ax_.get_yticklabels()]
    cells = pd.DataFrame(overlaps.im_.get_array().filled(np.nan), names, names)
    assert cells.loc["rate", "grade"] == overlap_of(model, "rate", "grade")["overlap"]
    assert cells["idle"].isna().all()
    legend = ImportanceDisplay.from_estimator(model).ax_.get_legend()
    assert [text.get_text().split(":")[0] for text in legend.texts] == [
        "needed",
        "covered",
        "unproven",
    ]


def clinic(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    age, marker, noise, blur, idle = rng.normal(size=(5, n_rows))
    sex = rng.integers(2, size=n_rows)
    X = pd.DataFrame({"age": age, "sex": sex, "echo": age + sex + blur / 3, "square": age**2})
    return X.assign(idle=idle, marker=marker + age), age + age**2 / 2 + sex + marker + noise


@pytest.mark.parametrize("seed", range(3))
def test_given_features_are_always_in_and_the_others_count_by_what_they_add(seed):
    X, y = clinic(seed)
    model = DIBRegressor(given=["sex", "age"], random_state=seed).fit(X, y)
    summary, path = model.feature_summary_, model.subset_path_
    assert summary["verdict"].tolist() == ["given"] * 2 + ["unproven"] * 3 + ["needed"]
    assert summary.loc["marker", "importance"] > 0.95
    assert not model.feature_kl_[["age", "sex"]].any(axis=None)
    assert path["features"][1] == ["marker"]
    before, after = (1 - model.at(max_features=k).score(*clinic(9, 5000)) for k in (0, 1))
    # The marker removes one of the two units of variance that age and sex leave.
    assert 1 - after / before == pytest.approx(0.5, abs=0.08)
    known = X[["age", "square", "sex", "marker"]]
    left = [1 - LinearRegression().fit(own, y).score(own, y) for own in (known.iloc[:, :3], known)]
    for found in (path["explained"][1], summary.loc["marker", "explained_alone"]):
        assert found == pytest.approx(1 - left[1] / left[0], abs=0.05)  # in these very rows
    assert path["n_features"].tolist() == [0, 1, 2, 3, 4]
    assert model.at(max_features=0).score(*clinic(9, 5000)) == pytest.approx(1.75 / 3.75, abs=0.05)
    small = model.at(max_features=1).compact()
    assert small.feature_names_in_.tolist() == ["age", "sex", "marker"]
    assert small.feature_summary_["verdict"].tolist() == ["given", "given", "needed"]
    for options in ({"tolerance": 0.1}, {"max_features": 1}, {"fdr": 0.05}):
        selector = DIBSelector(FrozenEstimator(model), **options).fit(X, y)
        assert selector.get_feature_names_out().tolist() == ["age", "sex", "marker"]
    assert len(DIBDiscretizer(FrozenEstimator(model)).fit(X).bins_["sex"]) == 2
    assert "age" in model.at(max_bits=0, max_features=0).compact().feature_names_in_


def test_echoes_alone_add_nothing():
    X, y = clinic(0)
    with pytest.warns(NoSignalWarning, match="given features"):
        model = DIBRegressor(given=[0, 1], random_state=0).fit(X.iloc[:, :5].to_numpy(), y)
    assert (model.subset_path_["explained_low"] < 0.01).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"given": ["weight"]}, "given lists 'weight', which is not a column"),
        ({"given": "age"}, "given must be"),
        ({"given": list(range(6))}, "every feature"),
        ({"given": ["age"], "feature_groups": {"who": ["age", "sex"]}}, "list 'who'"),
    ],
)
def test_a_wrong_given_is_a_clear_error(params, message):
    with pytest.raises(ValueError, match=message):
        DIBRegressor(**params).fit(*clinic(0))


def test_a_group_can_be_given(quick_regressor):
    model = quick_regressor(given=["who"], feature_groups={"who": ["age", "sex"]}, n_steps=300)
    assert model.fit(*clinic(0)).feature_summary_.loc["who", "verdict"] == "given"


def test_a_wild_value_does_not_undo_what_a_rate_explains_alone():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = rng.poisson(np.exp(0.7 * X[:, 0]))
    X[0, 0], y[0] = 15, 1
    model = DIBRegressor(loss="poisson", random_state=0, **SHORT).fit(X, y)
    assert model.feature_summary_["explained_alone"].iloc[0] > 0.25  # about 0.4 without that row


def test_many_classes_with_rare_ones_that_a_column_nearly_separates():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"wind": rng.normal(size=21_500), "hour": rng.integers(24, size=21_500)})
    cuts = np.array([-2.5, -2.2, -1.2, -0.4, 0.7, 2.0, 2.3, 2.6])
    y = np.digitize(X["wind"] + 0.2 * rng.normal(size=len(X)), cuts)
    chances = np.diff(norm.cdf((cuts - X[["wind"]].to_numpy()) / 0.2), prepend=0, append=1)
    truth = 1 - entropy(chances.T).mean() / entropy(np.bincount(y))
    model = DIBClassifier(random_state=0, cv=3, **SHORT).fit(X[:1500], y[:1500])
    np.testing.assert_allclose(model.feature_summary_["explained_alone"], [truth, 0], atol=0.04)
    assert overlap_of(model, "wind", "hour")["overlap"] == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("seed", [0, 1])
def test_independent_features_tell_no_bits_twice_of_a_target_with_sharp_peaks(
    seed, quick_regressor
):
    X, y = make_shop(400, seed)
    pairs = quick_regressor().fit(X.assign(copy=X["price"]), y).overlaps_
    bits = pairs.set_index(["feature_1", "feature_2"])["information"]
    assert bits["hour", "price"] < 0.1
    assert bits["price", "copy"] > 0.5

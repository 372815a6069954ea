"""Every export runs in ONNX Runtime, and agrees with the model."""

import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from sklearn_dib import DIBClassifier, DIBEnsemble, DIBRegressor, DIBScorecard, DIBSurvival
from tests.conftest import QUICK
from tests.stored import samples

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_dib.InputDriftWarning")
SETTINGS = QUICK | {"n_checkpoints": 4}


def as_input(values, is_text):
    """What the docs ask of a caller."""
    if is_text:
        return np.array([["" if pd.isna(value) else str(value)] for value in values], dtype=object)

    def number(value):
        if isinstance(value, pd.Period):
            value = value.to_timestamp()
        if isinstance(value, pd.Timestamp | pd.Timedelta):
            return value.timestamp() if isinstance(value, pd.Timestamp) else value.total_seconds()
        return np.nan if pd.isna(value) else float(value)

    return np.array([[number(value)] for value in values])


def compare(model, X, exported=None):
    """Gives the names of the inputs."""
    exported = exported or model.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    inputs = session.get_inputs()
    feed = {own.name: as_input(frame[own.name], "string" in own.type) for own in inputs}
    outputs = session.run(None, feed)
    if hasattr(model, "classes_"):
        assert outputs[0].tolist() == model.predict(X).tolist()
    expected = model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)
    assert outputs[-1].shape == expected.shape
    np.testing.assert_allclose(outputs[-1], expected, rtol=1e-6, atol=1e-6)
    return [own.name for own in inputs]


def make_table(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    steps = rng.integers(11, size=(5, n_rows))
    X = pd.DataFrame(
        {
            "number": rng.lognormal(size=n_rows),
            "tenths": (steps[0] / 10).astype(np.float32),
            "text": rng.choice(
                ["a'b", "ü", "c", "rare", None], n_rows, p=[0.3, 0.3, 0.3, 0.004, 0.096]
            ),
            "flag": rng.random(n_rows) < 0.5,
            "code": pd.Categorical(steps[1] % 3 * 10),
            "when": pd.Timestamp("2024-03-30", tz="Europe/Paris") + pd.to_timedelta(steps[2], "h"),
            "wait": pd.to_timedelta(steps[3] * 1100, "ms"),
            "predict": rng.normal(size=n_rows),
        }
    )
    y = np.log(X["number"]) + 2 * (steps[0] > 3) + 2 * X["text"].isin(["ü"]) * (1 + X["flag"])
    y += steps[1] % 3 + 2 * (steps[2] > 5) + 2 * (steps[3] > 2) + X["predict"]
    X.loc[::9, ["number", "when"]] = None
    return X, y


X, Y = make_table(0)
NEW = make_table(1, 120)[0].astype({"code": float, "flag": object})
NEW.loc[::7, ["tenths", "code", "wait", "flag"]] = None  # none of these was missing in fit
NEW.loc[1::7, "text"], NEW.loc[2::7, "code"] = "unseen", 15
NEW.loc[3::7, "number"], NEW.loc[4::7, "number"] = 1e300, -1e300
GROUPED = {"feature_groups": {"both": ["number", "text"], "levels": ["flag", "code"]}}
ORDERED = {"monotonic_cst": {"number": 1, "flag": 1, "when": 1}}
TIMES = np.column_stack([np.exp(-Y / 3), np.arange(len(Y)) % 4 > 0])
CLASSES = pd.qcut(Y, 3, ["low", "mid", "top"]).astype(str)


def own_module(n_inputs, n_outputs):
    return nn.Sequential(
        nn.Linear(n_inputs, 8), nn.Tanh(), nn.Dropout(0.1), nn.Linear(8, n_outputs)
    )


MODELS = {
    "numbers": (DIBRegressor(**SETTINGS), Y),
    "targets": (DIBRegressor(**SETTINGS | {"hidden_layer_sizes": (8, 8)}), np.outer(Y, [1, -50])),
    "counts": (DIBRegressor(loss="poisson", **GROUPED, **SETTINGS), np.exp(Y / 4).round()),
    "quantile": (DIBRegressor(loss="quantile", quantile=0.8, **SETTINGS), np.exp(Y)),
    "two classes": (DIBClassifier(**ORDERED, **SETTINGS), Y > 5),
    "classes": (DIBClassifier(decoder="additive", **SETTINGS), CLASSES),
    "ordered sum": (DIBRegressor(decoder="additive", **ORDERED, **SETTINGS), Y),
    "survival": (DIBSurvival(**SETTINGS | {"hidden_layer_sizes": ()}), TIMES),
    "mlp encoder": (DIBRegressor(encoder="mlp", **SETTINGS), Y),
    "own modules": (DIBClassifier(encoder=own_module, decoder=own_module, **SETTINGS), Y > 5),
    "ensemble": (DIBEnsemble(DIBClassifier(**SETTINGS), n_estimators=2), (Y > 5).astype(int)),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_and_its_small_versions(name):
    model = MODELS[name][0].fit(X, MODELS[name][1])
    assert len(compare(model, NEW)) > 5
    compare(model, NEW[:1])
    assert len(compare(model.at(max_features=0), NEW)) == 1
    compare(model.at(max_features=2, beta="sparse"), NEW)
    if hasattr(model, "compact"):
        small = model.at(max_features=2).compact()
        assert compare(small, NEW) == small.feature_names_in_.tolist()


@pytest.mark.parametrize("name", ["numbers", "counts", "two classes", "classes", "survival"])
def test_cards_at_their_very_cuts(name):
    card = DIBScorecard(MODELS[name][0]).fit(X, MODELS[name][1])
    assert len(card.card_) > 3
    cuts = np.arange(1, 41) / 20
    edges = np.concatenate([cuts, np.nextafter(cuts, 9), cuts.astype(np.float32)])
    for rows in (NEW, NEW.assign(number=edges, tenths=edges, predict=edges - 1)):
        compare(card, rows)
    compare(card.at(max_lines=0), NEW)


@pytest.fixture(scope="module")
def unnamed():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(300), rng.integers(9, size=300) / 10, rng.normal(0, 1e-9, 300)])
    model = DIBRegressor(**SETTINGS).fit(X, 50 * (X[:, 1] > 0.35) + 3e10 * X[:, 2])
    return model, model.to_onnx()


@settings(max_examples=25)
@given(
    st.lists(st.floats(allow_infinity=False) | st.floats(0, 1, width=32), min_size=1, max_size=9)
)
def test_any_number_at_all(unnamed, values):
    model, exported = unnamed
    compare(model, np.outer(values, [0, 1, 1e-9]), exported)


def test_unnamed_columns_keep_their_numbers(unnamed):
    small = unnamed[0].at(max_features=2).compact()
    assert compare(small, np.array([[1, 0.4, 0]])) == ["x1", "x2"]


@pytest.mark.parametrize("folder", ["format_1", "format_2"])
@pytest.mark.parametrize("name", ["classifier", "odd_columns", "own_modules", "ensemble"])
def test_models_of_earlier_releases(folder, name):
    model = joblib.load(Path(samples.__file__).parent / folder / f"{name}.joblib")
    compare(model, samples.ODD if name == "odd_columns" else samples.X)


SERVER = """
import sys
sys.modules.update(torch=None, sklearn_dib=None, sklearn=None, pandas=None, onnx=None)
import numpy as np, onnxruntime
row = {"hour": [[8.0]], "price": [[np.nan]], "colour": [["red"]], "open": [[1.0]], "idle": [[0.0]]}
session = onnxruntime.InferenceSession(sys.argv[1])
print(session.run(None, {own.name: row[own.name] for own in session.get_inputs()})[-1].item())
"""


def test_served_without_torch_or_this_package(shop_model, tmp_path):
    onnx.save(shop_model.to_onnx(), tmp_path / "model.onnx")
    printed = subprocess.check_output([sys.executable, "-c", SERVER, tmp_path / "model.onnx"])
    row = pd.DataFrame([[8, np.nan, "red", True, 0.0]], columns=shop_model.feature_names_in_)
    assert float(printed) == pytest.approx(shop_model.predict(row)[0], abs=1e-6)


class Branching(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs if inputs.sum() > -1e9 else -inputs)


class Exotic(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs + torch.lgamma(inputs.abs() + 1))


@pytest.mark.parametrize(("role", "module"), [("decoder", Branching), ("encoder", Exotic)])
def test_a_module_that_cannot_be_exported_is_refused_by_name(role, module):
    model = DIBRegressor(**{role: module}, **SETTINGS).fit(X[["tenths", "predict"]], Y)
    with pytest.raises(ValueError, match=f"Your {role}, a {module.__name__}, cannot be exported"):
        model.to_onnx()


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        (["a", ""], 'level ""'),
        (["a", "b"] * 199 + ["", "a"], 'level ""'),
        ([1.5, "1.5", "a", "b"], "tell apart"),
    ],
)
def test_levels_that_would_be_confused_are_refused_by_name(levels, message):
    rows = pd.DataFrame({"odd": levels * (400 // len(levels))})
    model = DIBRegressor(**SETTINGS).fit(rows, np.arange(400) % 2 + Y / 100)
    with pytest.raises(ValueError, match=f"Column 'odd' has .*{message}"):
        model.to_onnx()

"""Stored models open in every later release. Add formats here; never change what is checked."""

import copy
import json
import pickle
import pickletools
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.frozen import FrozenEstimator

import sklearn_dib
from sklearn_dib import DIBRegressor, DIBReport, DIBSelector
from sklearn_dib._storage import estimator as storage
from sklearn_dib.datasets import make_gaussian_table
from tests.stored.samples import ODD, READERS, X, Y

FOLDERS = sorted(Path(__file__).parent.glob("format_*"))
# A new version needs an entry here, and so the samples of the format that it writes.
RELEASED_FORMATS = {"0.1.0": 1, "0.2.0": 2, "0.3.0": 3, "0.4.0": 4, "0.5.0": 5}
FILES = [file for folder in FOLDERS for file in sorted(folder.glob("*.joblib"))]
# Readings that are worked out on demand, and by another method than that of the format's release.
REWORKED = {"format_1": ["information"], "format_2": ["interactions"]}
ESTIMATORS = [name for name in READERS if name != "net"]
# One sample holds scikit-learn's own wrapper, which warns under any other version of that library.
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator FrozenEstimator")


def test_every_released_format_has_stored_models():
    assert len(FOLDERS) == RELEASED_FORMATS[sklearn_dib.__version__]
    assert {file.stem for file in FOLDERS[-1].glob("*.joblib")} == set(READERS)


def _without_wrong_bits(model, columns, values):
    """Release 0.4 took every number for Gaussian, and let class weights change the bits."""
    values = np.array(values, float)
    if hasattr(model, "loss") or getattr(model, "class_weight", None):
        wrong = columns.str.match("(target_)?information$|alone|unique")
        values[:, wrong[: values.shape[1]]] = np.nan
    return values


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_stored_model_gives_its_recorded_outputs(file):
    model, name = joblib.load(file), file.stem
    expected = json.loads(file.with_suffix(".json").read_text())
    expected.pop("conditions", None)  # a card's words are worked out on demand, and may improve
    for opened in (model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        readings = READERS[name](opened)
        for key, values in expected.items():
            if key in REWORKED.get(file.parent.name, ()):
                assert np.isfinite(np.asarray(readings[key], float)).all(), key
                continue
            actual = np.asarray(readings[key], float)
            if file.parent.name == "format_4" and key in ("path", "subsets", "overlaps", "told"):
                values = _without_wrong_bits(model, readings[key].columns, values)
            if key in ("path", "subsets") or key.startswith(
                "codes "
            ):  # later releases may add columns
                actual = actual[:, : len(values[0])]
            np.testing.assert_allclose(actual, values, rtol=1e-6, atol=1e-6, err_msg=key)


@pytest.mark.parametrize(
    "file", [file for file in FILES if file.stem.startswith("varied")], ids=lambda file: file.stem
)
def test_the_varied_samples_record_no_constant(file):
    for key, values in json.loads(file.with_suffix(".json").read_text()).items():
        assert np.ptp(np.nan_to_num(values, posinf=9), axis=0).max() > 0.01, key


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_newer_format_is_refused(name, monkeypatch):
    model = joblib.load(FOLDERS[-1] / f"{name}.joblib")
    with monkeypatch.context() as later:
        later.setattr(storage, "FORMAT_VERSION", 99)
        stored = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        pickle.loads(stored)


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_pickle_is_plain_data_under_public_names(file):
    if file.stem in ("net", "own_modules", "own_loss"):
        pytest.skip("holds the user's own torch modules")
    model = joblib.load(file)
    READERS[file.stem](model)
    texts = [arg for _, arg, _ in pickletools.genops(pickle.dumps(model)) if type(arg) is str]
    assert "sklearn_dib" in texts
    assert not [text for text in texts if text.startswith("sklearn_dib.")]
    packages = {text.split(".")[0] for text in texts}
    assert not packages & {"torch", "pandas", "skorch", "category_encoders", "pytz", "zoneinfo"}


@pytest.mark.parametrize(
    "name", ["odd_columns", "classes", "ensemble", "survival", "bins", "card_numbers", "monotone"]
)
def test_skops_needs_to_trust_only_public_classes(name):
    model = joblib.load(FOLDERS[-1] / f"{name}.joblib")
    stored = skops.io.dumps(model)
    unknown = skops.io.get_untrusted_types(data=stored)
    assert all(kind.split(".")[-1] in sklearn_dib.__all__ for kind in unknown)
    opened = READERS[name](skops.io.loads(stored, trusted=unknown))
    for key, values in READERS[name](model).items():
        np.testing.assert_array_equal(opened[key], values)


def test_format_1_gains_the_new_readings_and_lacks_what_it_never_stored():
    model = joblib.load(FOLDERS[0] / "regressor.joblib")
    summary = model.feature_summary_
    np.testing.assert_array_equal(summary["importance"], model.feature_importances_)
    assert summary.drop(columns="importance").isna().all(axis=None)
    assert model.value_clusters("level")["mean_target"].isna().all()
    assert np.ptp(model.predict(X) - model.contributions(X).sum(axis=1)) < 1e-9
    np.testing.assert_array_equal(model.compact().predict(X), model.predict(X))
    assert "tested nothing" in DIBReport(model, X, Y).to_html()
    assert model.get_params()["cv"] == "auto"
    with pytest.raises(ValueError, match="fdr needs p-values"):
        DIBSelector(FrozenEstimator(model), fdr=0.1).fit(X, Y)


@pytest.mark.parametrize("folder", FOLDERS[:2], ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", ["regressor", "ensemble"])
def test_earlier_formats_say_that_they_have_no_subsets(folder, name):
    model = joblib.load(folder / f"{name}.joblib")
    for reading in ("subset_path_", "overlaps_"):
        assert not hasattr(model, reading)
        with pytest.raises(ValueError, match=f"{reading} was not stored.*Fit it again"):
            getattr(model, reading)
    assert model.feature_summary_[["explained_alone", "p_value_alone"]].isna().all(axis=None)


@pytest.mark.parametrize("folder", FOLDERS[:3], ids=lambda folder: folder.name)
def test_earlier_formats_gain_real_bits_and_say_that_they_have_no_estimates(folder):
    model = joblib.load(folder / "regressor.joblib")
    held = model.feature_information_
    assert (held <= model.feature_kl_ + 1e-9).all(axis=None)
    assert held["flag"].max() <= 1
    assert held.sum(axis=1).max() > 0.3
    for reading in ("effect_summary_", "information_summary_"):
        with pytest.raises(ValueError, match=f"{reading} was not stored.*Fit it again"):
            getattr(model, reading)


def test_zones_intervals_and_periods_come_back_as_themselves():
    model = joblib.load(FOLDERS[-1] / "odd_columns.joblib")
    for name in ("when", "band", "month"):
        assert set(model.value_codes(name).index) == set(pd.Series(ODD[name]))
    assert str(model.value_codes("when").index.tz) == "Europe/Paris"


def test_a_pickle_does_not_grow_with_the_table():
    model = DIBRegressor(n_steps=300, n_checkpoints=2, hidden_layer_sizes=(8,), random_state=0)
    small, large = (
        len(pickle.dumps(model.fit(*make_gaussian_table(n_rows, n_idle=0, random_state=0))))
        for n_rows in (6000, 18_000)
    )
    assert large - small < 12_000 / 4  # even one byte for each further row would show


def test_the_modules_that_skops_names_stay_where_they_are():
    for name in ("regressor", "classifier", "survival", "ensemble", "selector", "scorecard"):
        estimator = getattr(sklearn_dib, f"DIB{name.title()}")
        assert estimator.__module__ == f"sklearn_dib._estimators.{name}"
    assert sklearn_dib.DIBDiscretizer.__module__ == "sklearn_dib._estimators.discretizer"
    assert sklearn_dib.L2XExplainer.__module__ == "sklearn_dib._l2x.table_explainer"
    assert sklearn_dib.L2XTextExplainer.__module__ == "sklearn_dib._l2x.text_explainer"
    assert DIBReport.__module__ == "sklearn_dib.plot._report.page"

"""Stored models open in every later release. Add formats here; never change what is checked."""

import copy
import json
import pickle
import pickletools
from pathlib import Path

import joblib
import numpy as np
import pytest

from sklearn_dib import DIBRegressor, _fitted
from sklearn_dib.datasets import make_gaussian_table
from tests.stored.samples import READERS

FOLDERS = sorted(Path(__file__).parent.glob("format_*"))


def test_every_format_has_stored_models():
    assert len(FOLDERS) == _fitted.FORMAT_VERSION


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_model_gives_its_recorded_outputs(folder, name):
    model = joblib.load(folder / f"{name}.joblib")
    expected = json.loads((folder / f"{name}.json").read_text())
    for opened in (model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        readings = READERS[name](opened)
        for key, values in expected.items():
            actual = np.asarray(readings[key], float)
            np.testing.assert_allclose(actual, values, rtol=1e-6, atol=1e-6, err_msg=key)


@pytest.mark.parametrize("name", READERS)
def test_a_newer_format_is_refused(name, monkeypatch):
    model = joblib.load(FOLDERS[0] / f"{name}.joblib")
    with monkeypatch.context() as later:
        later.setattr(_fitted, "FORMAT_VERSION", 99)
        stored = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        pickle.loads(stored)


def test_a_pickle_holds_no_torch_pandas_or_skorch_objects(shop_model, shop_test):
    shop_model.predict(shop_test[0])
    texts = [arg for _, arg, _ in pickletools.genops(pickle.dumps(shop_model)) if type(arg) is str]
    assert "sklearn_dib._path.path" in texts
    packages = {text.split(".")[0] for text in texts}
    assert not packages & {"torch", "pandas", "skorch", "category_encoders"}


def test_a_pickle_does_not_grow_with_the_table():
    model = DIBRegressor(n_steps=500, n_checkpoints=4, hidden_layer_sizes=(8,), random_state=0)
    small, large = (
        len(pickle.dumps(model.fit(*make_gaussian_table(n_rows, random_state=0))))
        for n_rows in (1000, 10_000)
    )
    assert large < 1.01 * small

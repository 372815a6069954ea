"""Interrupts, divergence, threads and ambient torch state."""

import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import joblib
import numpy as np
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from skorch.callbacks import Callback

from sklearn_dib import L2XExplainer
from sklearn_dib.datasets import make_gaussian_table


class CtrlC(Callback):
    def on_batch_end(self, net, **_):
        if net.step_ == 25:
            raise KeyboardInterrupt


def test_ctrl_c_stops_a_grid_search(shop, quick_regressor):
    search = GridSearchCV(quick_regressor(skorch_callbacks=[CtrlC()]), {"latent_dim": [1, 2]})
    with pytest.raises(KeyboardInterrupt):
        search.fit(*shop)


def test_an_interrupted_fit_changes_nothing(shop, quick_classifier):
    X, y = shop
    model = quick_classifier(skorch_callbacks=[CtrlC()])
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y > 2)
    with pytest.raises(NotFittedError):
        model.predict(X)

    before = model.set_params(skorch_callbacks=None).fit(X, y > 2).predict_proba(X)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(skorch_callbacks=[CtrlC()]).fit(X[["price"]], X["hour"] % 3)
    assert model.classes_.tolist() == [False, True]
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("params", [{"learning_rate": 1e4}, {"loss": lambda p, t: (p - t).log()}])
def test_divergence_says_what_to_change(params, shop, quick_regressor):
    with pytest.raises(ValueError, match=r"diverged.*Lower learning_rate"):
        quick_regressor(**params).fit(*shop)


@pytest.mark.filterwarnings("ignore:The sweep stopped")
@pytest.mark.parametrize("n_steps", [1, 20])
def test_a_short_sweep_warns(n_steps, shop, quick_regressor):
    with pytest.warns(ConvergenceWarning, match="too short"):
        quick_regressor(n_steps=n_steps).fit(*shop)


@contextmanager
def changed(getter, setter, value):
    before = getter()
    setter(value)
    try:
        yield
        assert getter() == value
    finally:
        setter(before)


@pytest.fixture(params=["knots", "users' modules", "l2x"])
def run(request, quick_regressor):
    X, y = make_gaussian_table(200, random_state=0)
    if request.param == "l2x":
        return lambda: L2XExplainer(Ridge(), k=2, n_steps=30, random_state=0).fit(X, y).explain(X)
    params = {} if request.param == "knots" else {"decoder": torch.nn.Linear}
    return lambda: quick_regressor(**params).fit(X, y).predict(X)


def test_ambient_state_does_not_change_the_result(run):
    expected = run()
    for context in [
        torch.no_grad(),
        torch.inference_mode(),
        torch.autocast("cpu"),
        changed(torch.get_default_dtype, torch.set_default_dtype, torch.float64),
        changed(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "medium"),
        torch.device("meta"),
    ]:
        with context:
            np.testing.assert_array_equal(run(), expected)


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs torch 2.9")
def test_a_lower_precision_of_the_backends_is_undone_and_restored(run):
    def precision(backend, value):
        return changed(
            lambda: backend.fp32_precision, partial(setattr, backend, "fp32_precision"), value
        )

    expected, cpu, cuda = run(), torch.backends.mkldnn.matmul, torch.backends.cuda.matmul
    with precision(cpu, "none"), precision(cuda, "none"):
        with precision(torch.backends, "tf32"):
            np.testing.assert_array_equal(run(), expected)
            assert cpu.fp32_precision == cuda.fp32_precision == "tf32"
        assert cpu.fp32_precision == cuda.fp32_precision == "none"


def test_threads_and_processes_give_the_same_result(run):
    expected = run()
    with changed(torch.get_num_threads, torch.set_num_threads, 2):
        for backend in ("threading", "loky"):
            for result in joblib.Parallel(2, backend=backend)(joblib.delayed(run)() for _ in "ab"):
                np.testing.assert_allclose(result, expected, rtol=1e-10)
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == 2


def test_global_state_is_untouched_even_without_a_seed(shop, quick_regressor):
    def state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        denormal = float(torch.tensor(1e-30) * 1e-10)
        return joblib.hash(
            [random.getstate(), numpy_state, torch.get_rng_state().numpy(), denormal]
        )

    before = state()
    first, second = (quick_regressor(random_state=None).fit(*shop) for _ in "ab")
    first.mutual_information(shop[0], n_samples=1)
    first.evaluate_path(*shop)
    assert state() == before
    assert not np.array_equal(first.predict(shop[0]), second.predict(shop[0]))


def test_concurrent_readings_of_one_model(shop_model, shop_test):
    X = shop_test[0]
    expected = shop_model.predict(X)

    def read(beta):
        shop_model.confusion_matrices(beta)
        return shop_model.predict(X)

    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(read, np.geomspace(1e-3, 2, 24)):
            np.testing.assert_allclose(result, expected, rtol=1e-12)


def test_predictions_during_refits_are_one_models_or_the_others(shop, lean_regressor):
    X, y = shop
    targets, model = [y, 100 - 5 * y], lean_regressor()
    expected = [model.fit(X, own).predict(X[:3]) for own in targets]
    with ThreadPoolExecutor(1) as pool:
        refits, seen = pool.submit(lambda: [model.fit(X, own) for own in targets]), set()
        while not refits.done():
            found = model.predict(X[:3])
            seen.add(tuple(np.allclose(found, own) for own in expected))
            time.sleep(0.02)
        refits.result()
    assert seen == {(True, False), (False, True)}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_steps_do_not_synchronise_and_the_model_lives_on_the_cpu(shop, quick_regressor):
    class ForbidSync(Callback):
        def on_batch_begin(self, net, **_):
            torch.cuda.set_sync_debug_mode("error" if net.step_ else "default")

        def on_batch_end(self, net, **_):
            torch.cuda.set_sync_debug_mode("default")

    model = quick_regressor(device="cuda", n_steps=300, skorch_callbacks=[ForbidSync()]).fit(*shop)
    assert model.score(*shop) > 0.8
    assert b"torch" not in pickle.dumps(model)


def test_a_short_sweep_is_told_the_steps_of_the_recipe_that_ran(lean_regressor):
    X = np.random.default_rng(0).normal(size=(6000, 2))
    with pytest.warns(ConvergenceWarning, match=r"'auto' \(1\d\d\d for"):
        model = lean_regressor(n_steps=110, cv=None).fit(X, X[:, 0])
    assert model.settings_["recipe"] == "deep"


def test_a_warning_points_to_the_users_line(shop, lean_regressor):
    with pytest.warns(ConvergenceWarning) as caught:
        make_pipeline(lean_regressor(n_steps=20)).fit(*shop)
    assert {warning.filename for warning in caught} == {__file__}

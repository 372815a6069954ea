import os
from functools import partial

# Tests run in parallel, one core each. This must precede the first import of torch.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from sklearn_dib import DIBClassifier, DIBRegressor

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

QUICK = {
    "n_steps": 100,
    "n_checkpoints": 8,
    "hidden_layer_sizes": (16,),
    "cv": 2,
    "random_state": 0,
}


@pytest.fixture(scope="session")
def quick_regressor():
    """A factory of small, fast models, for tests that are not about accuracy."""
    return lambda **params: DIBRegressor(**{**QUICK, **params})


@pytest.fixture(scope="session")
def quick_classifier():
    return lambda **params: DIBClassifier(**{**QUICK, **params})


@pytest.fixture(scope="session")
def lean_regressor(quick_regressor):
    """The same at a third of the cost, for tests that take no reading."""
    return partial(quick_regressor, fit_path=False)


@pytest.fixture(scope="session")
def lean_classifier(quick_classifier):
    return partial(quick_classifier, fit_path=False)


def make_shop(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "hour": rng.integers(24, size=n_rows),
            "price": rng.normal(size=n_rows),
            "colour": rng.choice(["red", "green", "blue"], n_rows),
            "open": rng.random(n_rows) < 0.5,
            "idle": rng.normal(size=n_rows),
        }
    )
    rush = X["hour"].between(7, 9) | X["hour"].between(16, 19)
    y = 4 * rush + X["price"] + 2 * (X["colour"] == "red") + 0.2 * rng.normal(size=n_rows)
    X.loc[rng.random(n_rows) < 0.05, "price"] = np.nan
    X.loc[rng.random(n_rows) < 0.05, "colour"] = None
    return X, y


@pytest.fixture
def shop():
    """A small frame with integers, floats, text, booleans and missing values."""
    return make_shop(300, 0)


@pytest.fixture(scope="session")
def shop_test():
    return make_shop(2000, 2)


@pytest.fixture(scope="session")
def shop_model():
    return DIBRegressor(random_state=0).fit(*make_shop(2000, 1))

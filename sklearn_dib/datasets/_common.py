"""What the generators share."""

from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._parameters import check_values, draw_seeds, integer


def start(random_state: Any, n_samples: int, n_idle: int = 0) -> np.random.Generator:
    """Check the sizes, and give a private generator."""
    rules = {"n_samples": integer(1), "n_idle": integer(0)}
    check_values(rules, n_samples=n_samples, n_idle=n_idle)
    return np.random.default_rng(draw_seeds(random_state, 1))


def as_table(X: Any, y: Any) -> tuple[pd.DataFrame, pd.Series]:
    return pd.DataFrame(X).add_prefix("x"), pd.Series(y, name="y")

"""Time and peak memory on generated tables, each in a process of its own."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import torch

from benchmarks.tables import timed
from sklearn_dib import DIBRegressor

PLANTED = 10


def _fit(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    planted = rng.permutation(n_columns)[:PLANTED]
    x = X[:, planted].T
    y = x[:5].sum(axis=0) + 2 * (x[5] > 0.5) + 1.5 * np.abs(x[6]) + np.sin(2 * x[7])
    y += x[8] * (1 + np.tanh(x[9])) + 0.5 * x[9] + rng.standard_normal(n_rows)
    torch.optim.SGD([torch.zeros(1)])
    model, seconds = timed(DIBRegressor(random_state=0).fit, X, y)
    found = np.isin(np.argsort(-model.feature_importances_)[:PLANTED], planted).sum()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        n_rows,
        n_columns,
        seconds,
        peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
        found,
    )


def _measure(shapes):
    # A spawned process would inherit this one's peak memory.
    fresh = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        rows = [pool.submit(_fit, *shape).result() for shape in shapes]
    return pd.DataFrame(rows, columns=["rows", "columns", "s", "peak GB", "planted in top 10"])


def growth(folder, quick):
    shapes = [(10_000, 10), (100_000, 10), (10_000, 100), (1_000_000, 10), (10_000, 1_000)]
    return _measure(shapes[:3] if quick else shapes).iloc[:, :-1]


def planted_features(folder, quick):
    return _measure([(2_000, 200)] if quick else [(2_000, 1_000), (1_000_000, 136)])

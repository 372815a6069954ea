"""The path and the time of a default fit on Bikeshare's fold 0, and the time of small calls."""

import pickle

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error
from sklearn.preprocessing import StandardScaler

from benchmarks import paper
from benchmarks.tables import bikeshare, timed
from sklearn_dib import DIBRegressor

BUDGETS = (2, 4, 8, 16)


def _first_fold(folder):
    table = bikeshare(folder)
    train, test = table.folds()[0]
    return table.X.iloc[train], table.y.iloc[train], table.X.iloc[test], table.y.iloc[test]


def _errors_at_budgets(path):
    path = path.sort_values("total_kl")
    errors = np.interp(BUDGETS, path["total_kl"], path["error"], left=np.nan, right=np.nan)
    return {f"{budget} bits": error for budget, error in zip(BUDGETS, errors, strict=True)}


def path_and_time(folder, quick):
    X, y, X_test, y_test = _first_fold(folder)
    rows = []
    for seed in range(1 if quick else 5):
        model, seconds = timed(DIBRegressor(random_state=seed).fit, X, y)
        path = model.evaluate_path(X_test, y_test)
        bits = path["total_kl"]
        rows.append(
            {
                "fit": f"seed {seed}",
                **_errors_at_budgets(path),
                "RMSE": root_mean_squared_error(y_test, model.predict(X_test)),
                "s": seconds,
                "widest gap below a budget": max(1 - bits[bits <= b].max() / b for b in BUDGETS),
                "first": X.columns[model.feature_importances_.argmax()],
            }
        )
    return pd.DataFrame(rows)


def papers_recipe(folder, quick):
    n_steps = 500 if quick else paper.STEPS
    path, seconds = paper.run(*_first_fold(folder), n_steps)
    result = {"s": seconds * paper.STEPS / n_steps}
    if not quick:  # a few steps tell its time, but not its path
        result |= {**_errors_at_budgets(path), "RMSE": path["error of means"].min()}
    return pd.DataFrame([result])


def peers(folder, quick):
    from interpret.glassbox import ExplainableBoostingRegressor
    from lassonet import LassoNetRegressor

    X, y, X_test, y_test = _first_fold(folder)
    if quick:
        X, y = X[::10], y[::10]
    scaler = StandardScaler().fit(X)

    def lassonet():
        model = LassoNetRegressor(hidden_dims=(100,), random_state=0, torch_seed=0, verbose=0)
        standard = ((y - y.mean()) / y.std()).to_numpy(copy=True)
        path = model.path(scaler.transform(X), standard, return_state_dicts=True)
        model.load(min(path, key=lambda point: point.val_loss))
        return model.predict(scaler.transform(X_test)).ravel() * y.std() + y.mean()

    fits = {
        "LassoNet, best of its path": lassonet,
        "EBM": lambda: ExplainableBoostingRegressor(n_jobs=1).fit(X, y).predict(X_test),
    }
    results = {name: timed(fit) for name, fit in fits.items()}
    rows = [(name, root_mean_squared_error(y_test, p), s) for name, (p, s) in results.items()]
    return pd.DataFrame(rows, columns=["model", "RMSE", "s"])


def latency(folder, quick):
    X, y, _, _ = _first_fold(folder)
    model, many = DIBRegressor(random_state=0).fit(X, y), pd.concat([X] * 15)
    small, wide = (
        make_friedman1(n, d, noise=1, random_state=0) for n, d in [(500, 10), (2000, 200)]
    )
    wide_model, wide_seconds = timed(DIBRegressor(random_state=0).fit, *wide)
    many_targets = pd.concat([y] * 15)

    def median_seconds(repeats, function, *args):
        return np.median([timed(function, *args)[1] for _ in range(repeats)])

    figures = {
        "fit on 500 × 10, s": median_seconds(3, DIBRegressor(random_state=0).fit, *small),
        "predict, thousand rows a second": len(many) / median_seconds(3, model.predict, many) / 1e3,
        "predict one row, ms": 1e3 * median_seconds(200, model.predict, X[:1]),
        "pickled Bikeshare model, MB": len(pickle.dumps(model)) / 1e6,
        "the same, compact with six features, MB": len(
            pickle.dumps(model.at(max_features=6).compact())
        )
        / 1e6,
        "evaluate_path on 208,000 rows, s": timed(model.evaluate_path, many, many_targets)[1],
        "fit on 2,000 × 200, s": wide_seconds,
        "its mutual_information, s": timed(wide_model.mutual_information, wide[0])[1],
    }
    return pd.DataFrame(figures.items(), columns=["measure", "value"])

"""What a delivered model needs: constraints, calibration, intervals and an export."""

import time

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from benchmarks import catalogue, peers, tables
from benchmarks.subsets import calibration_slope
from sklearn_dib import DIBRegressor, DIBSurvival

TRUTHS = {
    "sum": lambda a, b, c: a + b**2 + np.sin(6 * c) / 2,
    "product": lambda a, b, c: 2 * a * b,
    "product of three": lambda a, b, c: 4 * a * b * c,
    "maximum": lambda a, b, c: 2 * np.maximum(a, b),
    "minimum": lambda a, b, c: 2 * np.minimum(a, b),
    "gated by a free column": lambda a, b, c: a * (1 + np.sin(6 * c)) + b,
}
# What a practitioner would constrain before seeing the rows.
CONSTRAINED = {
    "modeldata credit_data Status": {"Expenses": -1, "Amount": -1, "Income": 1, "Seniority": 1},
    "AER HMDA deny": {"pirat": 1, "lvrat": 1, "chist": 1},
    "MASS Pima.te type": {"glu": 1, "bmi": 1, "ped": 1},
    "AER HousePrices price": {"lotsize": 1, "bathrooms": 1, "stories": 1, "garage": 1},
    "ISLR Auto mpg name": {"weight": -1, "horsepower": -1, "year": 1},
    "modeldata concrete compressive_strength": {"cement": 1, "age": 1, "water": -1},
}


def monotone(folder, quick):
    """Error under constraints: over the free model's if they are true, and over boosting's."""
    rows = []
    for name, truth in TRUTHS.items():
        errors = np.zeros(2)
        for seed in range(1 if quick else 2):
            rng = np.random.default_rng(seed)
            X = rng.random((12_000, 5))
            y = truth(*X.T[:3]) + rng.normal(0, 0.2, len(X))
            for place, signs in enumerate([[1, 1, 0, 0, 0], None]):
                model = DIBRegressor(monotonic_cst=signs, random_state=seed).fit(X[:2000], y[:2000])
                errors[place] += np.sqrt(np.mean((model.predict(X[2000:]) - y[2000:]) ** 2))
        rows.append((name, "the free model", errors[0] / errors[1]))
    for line, signs in CONSTRAINED.items():
        [(name, table)] = catalogue.listed(line).items()
        models = (own.set_params(monotonic_cst=signs) for own in (table.dib(), table.boosting()))
        ours, theirs = (table.cross_validate(own, 1 if quick else 3)[0] for own in models)
        rows.append((name, "constrained boosting", ours / theirs))
    return pd.DataFrame(rows, columns=["table", "peer", "error over the peer's"])


def calibration(folder, quick):
    """Slopes on the four quarters of lending_club, and a hazard ratio beside a Cox model's."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    table = catalogue.listed("modeldata lending_club Class")["lending_club"]
    X, y, folds = table.X, table.y, StratifiedKFold(4, shuffle=True, random_state=0)
    slopes = [
        calibration_slope(table.dib().fit(X.iloc[train], y.iloc[train]), X.iloc[test], y.iloc[test])
        for train, test in list(folds.split(X, y))[: 1 if quick else 4]
    ]
    X, *times = catalogue.survival()["flchain"]
    model = DIBSurvival(random_state=0).fit(X, np.column_stack(times))
    sex = model.effects(X, features=["sex"], scale="link")["sex"]["effect"]
    cox = peers.prepared(CoxPHSurvivalAnalysis(0.1)).fit(X, Surv.from_arrays(*times[::-1]))
    man, woman = cox.predict(X.iloc[[0, 0]].assign(sex=["M", "F"]))
    figures = {
        "lending_club, mean slope": np.mean(slopes),
        "flchain, men against women": np.exp(sex["M"] - sex["F"]),
        "the same, by Cox": np.exp(man - woman),
        "flchain, the p-value of sex": model.feature_summary_["p_value"]["sex"],
    }
    return pd.Series(figures).rename_axis("figure").reset_index(name="value")


def _covered(model, X, y):
    low, high = model.predict_interval(X).T
    return (low <= y) & (y <= high)


def prediction_intervals(folder, quick):
    """The share of test rows within the 90% interval."""
    rows = []
    for name, table in catalogue.listed(catalogue.SMALL).items():
        for train, test in table.folds()[: 1 if quick else 3] * (table.metric == "RMSE"):
            model = table.dib().fit(table.X.iloc[train], table.y.iloc[train])
            both, fresh = (
                (model, model.at(max_features=2)),
                (table.X.iloc[test], table.y.iloc[test]),
            )
            rows.append((name, *(_covered(own, *fresh).mean() for own in both)))
    result = pd.DataFrame(rows, columns=["table", "all features", "two"]).groupby("table").mean()
    result.loc["mean"], worst = result.mean(), []
    for seed in range(3 if quick else 10):
        rng = np.random.default_rng(seed)
        X = rng.random((11_000, 6))
        y = 6 * X[:, 0] + 4 ** X[:, 1] * rng.normal(size=len(X))
        inside = _covered(
            DIBRegressor(random_state=seed).fit(X[:1000], y[:1000]), X[1000:], y[1000:]
        )
        worst.append(pd.Series(inside).groupby(X[1000:, 1] // 0.2).mean().min())
    result.loc["fourfold noise: the worst fifth in any draw", "all features"] = min(worst)
    return result.reset_index()


def onnx_export(folder, quick):
    import onnxruntime

    options, rows = onnxruntime.SessionOptions(), []
    options.intra_op_num_threads = 1
    credit = catalogue.listed("modeldata credit_data Status")["credit_data"]
    for name, table in {"credit_data": credit, "Bikeshare": tables.bikeshare(folder)}.items():
        full = table.dib().fit(table.X, table.y)
        for size, model in {"all": full, "3": full.at(max_features=3)}.items():
            stored = model.to_onnx().SerializeToString()
            session = onnxruntime.InferenceSession(stored, options)
            row = {
                own.name: table.X[[own.name]][:1].to_numpy(
                    object if "string" in own.type else float
                )
                for own in session.get_inputs()
            }
            start = time.perf_counter()
            for _ in range(1000):
                session.run(None, row)
            rows.append((name, size, len(stored) / 1e3, time.perf_counter() - start))
    return pd.DataFrame(rows, columns=["table", "features", "kB", "ms for one row"])

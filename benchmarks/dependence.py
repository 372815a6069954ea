"""Rows that are not independent and unweighted: error rates, power and warnings over many draws."""

import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.model_selection import TimeSeriesSplit

from benchmarks import catalogue
from benchmarks.designs import DESIGNS
from benchmarks.plain_regressions import regress
from sklearn_dib import DependentRowsWarning, DIBClassifier, DIBRegressor


def _fit(model, *data, **metadata):
    """The summary, and whether the rows were said to be dependent."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        summary = model.fit(*data, **metadata).feature_summary_
    return summary, any(warning.category is DependentRowsWarning for warning in caught)


def _survey(rng, slope, draw_weights):
    X = rng.integers(4, size=(500, 3))
    y = rng.random(500) < 0.5 + slope * (X[:, 0] - 1.5)
    return DIBClassifier(), X, y, {"sample_weight": draw_weights(rng).round()}


def _even(rng):
    return rng.uniform(200, 3000, 500)


def _skewed(rng):
    return rng.lognormal(6, 1, 500)


def _aggregated(rng, slope):
    X = rng.integers(4, size=(20_000, 3))
    rows = np.column_stack([X, rng.random(len(X)) < 0.5 + slope * (X[:, 0] - 1.5)])
    rows, counts = np.unique(rows, axis=0, return_counts=True)
    return DIBClassifier(), rows[:, :3], rows[:, 3], {"sample_weight": counts}


def _series(rng, memory, share, cv):
    """Five series that keep ``memory`` of their last value. The first explains ``share`` of y."""
    series = lfilter([1], [1, -memory], rng.normal(size=(500, 5)), axis=0)
    y = share**0.5 * series[:, 0] + (1 - share) ** 0.5 * series[:, 4]
    return DIBRegressor(cv=cv), series[:, :4], y, {}


def _groups(rng, n_groups, slope, declared):
    group = np.repeat(np.arange(n_groups), 20)
    X = rng.normal(size=(n_groups, 4))[group]
    y = slope * X[:, 0] + rng.normal(size=n_groups)[group] + rng.normal(size=len(group))
    return DIBRegressor(), X, y, {"groups": group} if declared else {}


def _sorted_by_class(rng, memory):
    """Five classes in turn, which the first column tells apart. Each column keeps ``memory``."""
    y = np.sort(rng.integers(5, size=500))
    X = lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=(500, 5)), axis=0)
    X[:, 0] += 3 * y
    return DIBClassifier(), X, y, {}


def _copied_validation(rng):
    X, y = rng.normal(size=(350, 4)), rng.normal(size=350)
    copies = np.tile(np.arange(300, 350), 20)
    return DIBRegressor(), X[:300], y[:300], {"X_val": X[copies], "y_val": y[copies]}


# By name: whether the first column is real, and how to draw the case.
CASES = {
    "survey weights": (False, lambda rng: _survey(rng, 0, _even)),
    "skewed survey weights": (False, lambda rng: _survey(rng, 0, _skewed)),
    "survey weights, a slope": (True, lambda rng: _survey(rng, 0.12, _even)),
    "real counts": (False, lambda rng: _aggregated(rng, 0)),
    "real counts, a faint slope": (True, lambda rng: _aggregated(rng, 0.02)),
    "random walks, shuffled folds": (False, lambda rng: _series(rng, 1, 0, "auto")),
    "random walks, in time order": (False, lambda rng: _series(rng, 1, 0, TimeSeriesSplit())),
    "AR(0.9), in time order": (False, lambda rng: _series(rng, 0.9, 0, TimeSeriesSplit())),
    "AR(0.9), a slope": (True, lambda rng: _series(rng, 0.9, 0.3, TimeSeriesSplit())),
    "AR(0.5), a slope": (True, lambda rng: _series(rng, 0.5, 0.3, TimeSeriesSplit())),
    "30 undeclared groups": (False, lambda rng: _groups(rng, 30, 0, declared=False)),
    "30 groups": (False, lambda rng: _groups(rng, 30, 0, declared=True)),
    "80 groups, a slope": (True, lambda rng: _groups(rng, 80, 2, declared=True)),
    "sorted by class": (True, lambda rng: _sorted_by_class(rng, 0)),
    "sorted by class, AR(0.5)": (True, lambda rng: _sorted_by_class(rng, 0.5)),
    "copies in X_val": (False, _copied_validation),
}


def error_rates(folder, quick, cases=CASES):
    rows = []
    for name in cases:
        real, draw = CASES[name]
        for seed in range(3 if quick else 20):
            model, X, y, metadata = draw(np.random.default_rng(seed))
            summary, warned = _fit(model.set_params(random_state=seed), X, y, **metadata)
            first, idle = summary.iloc[0], summary["p_value"].iloc[int(real) :]
            rows.append(
                {
                    "case": name,
                    "warned": warned,
                    "idle, p < 0.05": (idle < 0.05).mean(),
                    "any idle, p < 0.001": (idle < 0.001).any(),
                    "real, p < 0.05": float(first["p_value"] < 0.05) if real else np.nan,
                    "real, unique": float(first["p_value_unique"] < 0.05) if real else np.nan,
                }
            )
    return pd.DataFrame(rows).groupby("case", sort=False).mean().reset_index()


def _of_regressions(case):
    found = regress(case.model, case.X, case.y, case.metadata)
    ends = pd.DataFrame(found.effects[:, 1:3], case.X.columns[found.features])
    return pd.Series(found.unique, case.X.columns), ends, found.design.leak is not None


def _of_a_fit(case):
    summary, warned = _fit(case.model.set_params(random_state=0), case.X, case.y, **case.metadata)
    ends = case.model.effect_summary_.set_index("feature")[["estimate_low", "estimate_high"]]
    return summary["p_value_unique"], ends, warned


def _by_design(read, n_draws):
    rows = []
    for name, draw in DESIGNS.items():
        for seed in range(n_draws):
            case = draw(np.random.default_rng(1_000 + seed))
            p_values, ends, warned = read(case)
            known = pd.Series(case.slopes, dtype=float)
            ends = ends.groupby(level=0).first().reindex(known.dropna().index)
            rows.append(
                {
                    "design": name,
                    "idle, p < 0.05": (p_values[case.idle] < 0.05).mean(),
                    "real, p < 0.05": (p_values[known.index[known != 0]] < 0.05).mean(),
                    "covered": known.dropna().between(*ends.to_numpy().T).mean(),
                    "warned": warned,
                }
            )
    return pd.DataFrame(rows).groupby("design", sort=False).mean().reset_index()


def by_design(folder, quick):
    """The regressions alone, without the network's part in the tests."""
    return _by_design(_of_regressions, 40 if quick else 200)


def by_design_of_whole_fits(folder, quick):
    return _by_design(_of_a_fit, 1 if quick else 5)


def warnings_on_real_tables(folder, quick):
    rows = []
    for name, table in catalogue.listed(catalogue.SMALL).items():
        model = table.dib().set_params(n_steps=20)  # the warning does not depend on training
        order = np.random.default_rng(0).permutation(len(table.y))
        shuffled = _fit(model, table.X.iloc[order], table.y.iloc[order])[1]
        rows.append((name, _fit(model, table.X, table.y)[1], shuffled))
    return pd.DataFrame(rows, columns=["table", "as published", "shuffled"])

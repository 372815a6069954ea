"""Small, noisy tables: accuracy, and whether readings that look sure are real."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import false_discovery_control, gmean
from sklearn.frozen import FrozenEstimator

from benchmarks import catalogue, peers
from benchmarks.tables import Table
from sklearn_dib import DIBClassifier, DIBRegressor, DIBSelector, NoSignalWarning
from sklearn_dib.datasets import make_gaussian_table


def with_mean(table, mean=np.mean):
    """With a last row of the means of the numbers."""
    means = {name: mean(column.dropna()) for name, column in table.select_dtypes("number").items()}
    return pd.concat([table, pd.DataFrame([{table.columns[0]: "mean", **means}])])


def accuracy(folder, quick):
    rows, n_folds = [], 1 if quick else 3
    for name, table in catalogue.listed(catalogue.SMALL).items():
        linear = table.cross_validate(peers.prepared(peers.tuned_linear(table)), n_folds)[0]
        boosted = table.cross_validate(peers.prepared(peers.catboost(table)), n_folds)
        ours = table.cross_validate(table.dib(), n_folds)
        ratios = ours[0] / boosted[0], ours[0] / min(linear, boosted[0])
        rows.append((name, *ours, *boosted, linear, *ratios))
    columns = ["table", "DIB", "s", "CatBoost", "its s", "linear", "over CatBoost", "over better"]
    return with_mean(pd.DataFrame(rows, columns=columns), gmean)


def given_to_shadows(model, X):
    """Each column's share of the sparse point's bits, and what the shadows get of each reading."""
    summary = model.feature_summary_
    shadows = summary.filter(regex="^shadow ", axis=0)
    bits = model.at(beta="sparse").pointwise_kl(X).mean()
    shares = bits / bits.sum() if summary["importance"].any() else 0 * bits
    return shares, {
        "importance": shadows["importance"].sum(),
        "p < 0.05": (shadows["p_value"] < 0.05).mean(),
        "with a verdict": (shadows["verdict"] != "unproven").mean(),
        "sparse bits": shares[shadows.index].sum(),
    }


def _shadow_fold(table, train, test):
    X, y = table.categorised, table.y
    model = table.dib().fit(X.iloc[train], y.iloc[train])
    shadow = X.columns.str.startswith("shadow ")
    kept = DIBSelector(FrozenEstimator(model)).fit(X, y).get_support()

    def boosted(columns):
        refitted = table.boosting().fit(X.iloc[train, columns], y.iloc[train])
        return table.score(refitted, X.iloc[test, columns], y.iloc[test])

    return given_to_shadows(model, X.iloc[train])[1] | {
        "kept": kept[shadow].mean(),
        "refit over real columns": boosted(kept) / boosted(~shadow) if kept.any() else np.nan,
        "no signal": float(not model.feature_importances_.any()),
    }


def shadows(folder, quick):
    """What shuffled copies of the columns get, and what the selector's columns are worth."""
    rows = []
    for name, plain in catalogue.listed(catalogue.SMALL).items():
        table = Table(catalogue.with_shadows(plain.X), plain.y, plain.metric, n_folds=3)
        folds = [_shadow_fold(table, *fold) for fold in table.folds()[: 1 if quick else 2]]
        rows.append({"table": name, **pd.DataFrame(folds).mean()})
    return with_mean(pd.DataFrame(rows))


def noise(folder, quick):
    """Real columns against shuffled targets."""
    tables, rows = catalogue.listed(catalogue.SMALL), []
    for seed in range(100, 101 if quick else 105):
        for number, table in enumerate(tables.values()):
            y = np.random.default_rng([seed, number]).permutation(table.y)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                summary = table.dib().set_params(random_state=seed).fit(table.X, y).feature_summary_
            warned = any(issubclass(warning.category, NoSignalWarning) for warning in caught)
            found = (false_discovery_control(summary["p_value_unique"]) <= 0.1).any()
            rows.append((warned, (summary["p_value"] < 0.05).mean(), found))
    means = pd.DataFrame(rows, columns=["warned", "p < 0.05", "any found at fdr=0.1"]).mean()
    return pd.DataFrame([{"fits": len(rows), **means}])


def _blocks(kind, rng):
    """The design of Chamma, Engemann and Thirion (2023)."""
    shared = rng.normal(size=(1000, 10)).repeat(5, axis=1)
    X = 0.8**0.5 * shared + 0.2**0.5 * rng.normal(size=(1000, 50))
    true, sizes = rng.permutation(50) < 20, [-3, -2, -1, -0.5, 0.5, 1, 2, 3]
    signal = X[:, true] @ rng.choice(sizes, 20)
    if kind == "classification":
        return X, rng.random(1000) < expit(signal), true
    if kind == "products":
        signal = ((X[:, true] @ np.triu(rng.choice(sizes, (20, 20)), 1)) * X[:, true]).sum(axis=1)
    return X, signal + 0.25 * np.sqrt(np.mean(signal**2)) * rng.normal(size=1000), true


def blocks(folder, quick):
    rows = []
    for kind in ("classification", "linear", "products"):
        for seed in range(3 if quick else 20):
            X, y, true = _blocks(kind, np.random.default_rng(seed))
            model = (DIBClassifier if kind == "classification" else DIBRegressor)(random_state=seed)
            p_values = model.fit(X, y).feature_summary_["p_value_unique"].to_numpy()
            found = false_discovery_control(p_values) <= 0.1
            false = found[~true].sum() / max(found.sum(), 1)
            rows.append(
                (kind, np.mean(p_values[true] < 0.05), np.mean(p_values[~true] < 0.05), false)
            )
    table = pd.DataFrame(rows, columns=["target", "power", "false positives", "false discoveries"])
    return table.groupby("target", sort=False).mean().reset_index()


def intervals(folder, quick):
    """How often the 95% interval holds the true share, on Gaussian tables of 500 rows."""
    variances, rows = np.square([1, 0.6, 0.3, 0.15, 0, 0]), []
    shares = variances / variances.sum()
    for spread in (0.3, 1.5):
        for seed in range(5 if quick else 25):
            table = make_gaussian_table(500, noise=spread, random_state=seed)
            summary = DIBRegressor(random_state=seed).fit(*table).feature_summary_
            low, high = summary["importance_low"], summary["importance_high"]
            covered = (low <= shares) & (shares <= high)
            rows.append((spread, covered[:4].mean(), covered[4:].mean(), (high - low).iloc[0]))
    table = pd.DataFrame(rows, columns=["noise", "real covered", "idle covered", "width for x0"])
    return table.groupby("noise").mean().reset_index()


def _faint(kind, n_rows, rng):
    """The first column is a coin whose effect a correct GLM sees at z = 5. Five others are idle."""
    X = np.column_stack([rng.integers(2, size=n_rows), rng.normal(size=(n_rows, 7))])
    strong = 0.6 * X[:, 1] + 0.4 * X[:, 2]
    if kind == "numbers":
        return DIBRegressor(), X, strong + 10 / n_rows**0.5 * X[:, 0] + rng.normal(size=n_rows)
    information = np.mean(expit(strong - 1) * expit(1 - strong)) * n_rows
    odds = strong - 1 + 10 / information**0.5 * (X[:, 0] - 0.5)
    return DIBClassifier(), X, rng.random(n_rows) < expit(odds)


def power(folder, quick, sizes=(2_000, 10_000, 30_000, 200_000)):
    rows = []
    for n_rows in sizes:
        for kind in ("numbers", "classes"):
            for seed in range(2 if quick else 10):
                model, X, y = _faint(kind, n_rows, np.random.default_rng([seed, n_rows]))
                model.set_params(random_state=seed).fit(X, y)
                passed = model.feature_summary_["p_value"].to_numpy() < 0.05
                rows.append((n_rows, passed[0], passed[3:].mean()))
    table = pd.DataFrame(rows, columns=["rows", "power", "false positives"])
    return table.groupby("rows").mean().reset_index()

"""Contributions, interactions and bins: how true and how fast."""

import numpy as np
import pandas as pd
from scipy.special import comb
from scipy.stats import gmean
from sklearn.datasets import make_friedman1
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks import catalogue, peers
from benchmarks.agreement.page import cards_in, parse
from benchmarks.evidence import with_mean
from benchmarks.tables import bikeshare, timed
from sklearn_dib import DIBClassifier, DIBDiscretizer, DIBRegressor, DIBReport

MAX_BINS = 8


def _exact_shapley(predict, row, background):
    n_features = len(row)
    kept = (np.arange(2**n_features)[:, None] >> np.arange(n_features)) & 1 == 1
    rows = np.where(kept[:, None], row, background).reshape(-1, n_features)
    worth, sizes = predict(rows).reshape(len(kept), -1).mean(axis=1), kept.sum(axis=1)[:, None]
    others = np.clip(sizes - kept, 0, n_features - 1)
    return worth @ (np.where(kept, 1, -1) / n_features / comb(n_features - 1, others))


def contributions(folder, quick):
    from shap import KernelExplainer

    X, y = make_friedman1(2000, noise=1, random_state=0)
    model, rows = DIBRegressor(random_state=0).fit(X, y), X[: 3 if quick else 10]
    background = np.random.default_rng(0).permuted(X, axis=0)[:200]
    exact = [_exact_shapley(model.predict, row, background) for row in rows]
    found, seconds = timed(model.contributions, X)
    kernel = KernelExplainer(model.predict, background[:100])
    theirs = timed(lambda: kernel.shap_values(rows, silent=True))[1] / len(rows)
    figures = {
        "correlation with exact values": np.corrcoef(np.ravel(exact), found[: len(rows)].stack())[
            0, 1
        ],
        "ms a row": 1e3 * seconds / len(X),
        "times faster than Kernel SHAP": theirs * len(X) / seconds,
    }
    return pd.DataFrame(figures.items(), columns=["measure", "value"])


def interactions(folder, quick):
    rng, rows = np.random.default_rng(0), []
    X = rng.normal(size=(5000, 5))
    a, b, c = X.T[:3]
    functions = {
        "a + b² + c": (a + b**2 + c, 0),
        "ab + c": (a * b + c, 1 / 2),
        "a + b + ab + c": (a + b + a * b + c, 1 / 4),
        "sign(ab)": (np.sign(a * b), 1),
    }
    for name, (signal, truth) in functions.items():
        model, fit = timed(
            DIBRegressor(random_state=0).fit, X, signal + 0.3 * rng.normal(size=5000)
        )
        pairs, seconds = timed(model.interactions, X)
        rows.append((name, truth, *pairs.iloc[0], seconds, fit))
    table = bikeshare(folder)
    model, fit = timed(table.dib().fit, table.X, table.y)
    pairs, seconds = timed(model.interactions, table.X)
    rows.append(("Bikeshare", np.nan, *pairs.iloc[0], seconds, fit))
    return pd.DataFrame(rows, columns=["target", "true", "first", "second", "found", "s", "fit s"])


def _peer_bins(table, train, kind):
    binned = table.X.astype(str).fillna("missing")
    for name, column in table.X.select_dtypes("number").items():
        values = column.fillna(column.iloc[train].median()).to_numpy()[:, None]
        if kind == "quantile":
            numbers = (
                KBinsDiscretizer(MAX_BINS, encode="ordinal").fit(values[train]).transform(values)
            )
        else:
            grow = DecisionTreeRegressor if table.metric == "RMSE" else DecisionTreeClassifier
            tree = grow(max_leaf_nodes=MAX_BINS, min_samples_leaf=0.05, random_state=0)
            numbers = tree.fit(values[train], table.y.iloc[train]).apply(values)
        binned[name] = np.where(column.isna(), -1, numbers.ravel())
    return binned.to_numpy().astype(str)


def bins(folder, quick):
    """The error of a tuned linear model on our bins, over its error on other bins."""
    rows = []
    for name, table in catalogue.listed(catalogue.SMALL).items():
        errors = []
        for train, test in table.folds()[: 1 if quick else 2]:
            ours = DIBDiscretizer(table.dib(), max_bins=MAX_BINS)
            ours = ours.fit(table.X.iloc[train], table.y.iloc[train]).transform(table.X)
            for X in (ours, *(_peer_bins(table, train, kind) for kind in ("quantile", "tree"))):
                hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
                linear = make_pipeline(hot, peers.tuned_linear(table)).fit(
                    X[train], table.y.iloc[train]
                )
                errors.append(table.score(linear, X[test], table.y.iloc[test]))
        ours, *others = np.reshape(errors, (-1, 3)).mean(axis=0)
        rows.append((name, *(ours / other for other in others)))
    return with_mean(pd.DataFrame(rows, columns=["table", "over quantiles", "over trees"]), gmean)


def pairs_on_the_page(folder, quick):
    """How often the report tells of a pair, where eight effects add up and where two multiply."""
    rows = []
    for product in (0.0, 0.6):
        for seed in range(4 if quick else 20 if product else 60):
            rng = np.random.default_rng(seed)
            values = rng.normal(size=(1_500, 8)) + rng.normal(0, 0.5, (1_500, 1))
            X = pd.DataFrame(values).add_prefix("x")
            link = X.sum(axis=1) / 3 + product * X["x0"] * X["x1"]
            model, y = DIBRegressor(random_state=seed), link + rng.normal(size=len(X))
            if seed % 2:
                model, y = DIBClassifier(random_state=seed), rng.logistic(size=len(X)) < link
            page = parse(DIBReport(model.fit(X, y), X, y).to_html())[0]
            told = set(cards_in(page, "pairs"))
            true = {"x0 and x1", "x1 and x0"} if product else set()
            rows.append((product, bool(told & true), bool(told - true)))
    table = pd.DataFrame(rows, columns=["product", "the true pair", "any false pair"])
    return table.groupby("product").mean().reset_index()

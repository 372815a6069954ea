"""The best few features: beside forward selection, on real tasks, and against theory."""

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks import catalogue, peers
from sklearn_dib import DIBRegressor

SIZES = (1, 2, 3, 5)


def _forward_selection(table, train):
    """The columns in the order in which least squares, with Akaike's penalty, adds them."""
    X, y = table.X.iloc[train], table.y.iloc[train]
    blocks = {name: peers.preparation().fit_transform(X[[name]]) for name in X}
    targets, chosen = pd.get_dummies(y) if table.metric != "RMSE" else y.to_frame(), []

    def criterion(name):
        terms = np.hstack([blocks[own] for own in [*chosen, name]])
        left = targets - LinearRegression().fit(terms, targets).predict(terms)
        return len(X) * np.log(np.square(left).sum().sum()) + 2 * terms.shape[1]

    while len(chosen) < max(SIZES):
        chosen.append(min((name for name in X if name not in chosen), key=criterion))
    return chosen


def calibration_slope(model, X, y):
    """1 where predictions spread as far as they should. Missing for more than two classes."""
    if not hasattr(model, "classes_"):
        return np.polyfit(model.predict(X), y, 1)[0]
    if len(model.classes_) > 2:
        return np.nan
    return LogisticRegression(C=1e6).fit(np.diff(np.log(model.predict_proba(X))), y).coef_.item()


def explained(model, X, y, y_train):
    if not hasattr(model, "classes_"):
        return 1 - np.mean((y - model.predict(X)) ** 2) / np.mean((y - y_train.mean()) ** 2)
    rates = np.tile(y_train.value_counts(normalize=True)[model.classes_], (len(y), 1))
    losses = [log_loss(y, own, labels=model.classes_) for own in (model.predict_proba(X), rates)]
    return 1 - losses[0] / losses[1]


def small_tables(folder, quick):
    rows = []
    for name, table in catalogue.listed(catalogue.SMALL).items():
        for train, test in table.folds()[: 1 if quick else 3] * (7 <= table.X.shape[1] <= 60):
            X, y, X_new, y_new = (
                part.iloc[own] for own in (train, test) for part in (table.X, table.y)
            )
            model, order = table.dib().fit(X, y), _forward_selection(table, train)
            for size in SIZES:
                small, columns = model.at(max_features=size), order[:size]
                linear = peers.prepared(peers.tuned_linear(table)).fit(X[columns], y)
                ratio = table.score(small, X_new, y_new) / table.score(
                    linear, X_new[columns], y_new
                )
                flattery = model.subset_path_["explained"][size] - explained(small, X_new, y_new, y)
                rows.append((size, name, ratio, calibration_slope(small, X_new, y_new), flattery))
    columns = ["features", "table", "loss over forward selection's", "slope", "flattery"]
    by_table = pd.DataFrame(rows, columns=columns).groupby(columns[:2]).mean()
    means = dict(zip(columns[2:], [gmean, "median", "mean"], strict=True))
    return by_table.groupby("features").agg(means).reset_index()


def real_tasks(folder, quick):
    """A quarter of each table is held out."""
    items = catalogue.load("psych", "bfi").iloc[:, :25].dropna()
    keyed = items.assign(
        **{name: 7 - items[name] for name in ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]}
    )
    scales = pd.DataFrame(
        {scale: keyed.filter(regex=f"^{scale}").mean(axis=1) for scale in "ACENO"}
    )
    X, X_new, y, y_new = train_test_split(items, scales, random_state=0)
    model = DIBRegressor(random_state=0).fit(X, y)
    rows = [("bfi", k, "R²", model.at(max_features=k).score(X_new, y_new)) for k in (5, 10)]
    named = catalogue.listed(
        "modeldata credit_data Status\nmodeldata hotel_rates avg_price_per_room"
    )
    for (name, table), size in zip(named.items(), (3, 5), strict=True):
        X, X_new, y, y_new = train_test_split(table.X, table.y, random_state=0)
        small = table.dib().set_params(max_features=size).fit(X, y)
        rows.append((name, size, table.metric, table.score(small, X_new, y_new)))
    return pd.DataFrame(rows, columns=["table", "features", "metric", "score"])


def _draw(rng, n_rows):
    """An XOR pair, a column and its copy, an echo of that column, and six idle ones."""
    a, b = rng.integers(2, size=(2, n_rows))
    c, blur, noise = rng.normal(size=(3, n_rows))
    X = pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("idle")
    return X.assign(a=a, b=b, c=c, copy=c, echo=c + blur / 2), (a ^ b) + c / 2 + noise / 2


def known_answers(folder, quick):
    """Tables of 500 rows. Each of the three parts of the target has a third of its variance."""
    rows = []
    for seed in range(3 if quick else 20):
        rng = np.random.default_rng(seed)
        (X, y), fresh = _draw(rng, 500), _draw(rng, 20_000)
        model = DIBRegressor(random_state=seed).fit(X, y)
        path = model.subset_path_.iloc[[1, 2, 3, 5, -1]]
        scores = np.array([model.at(max_features=k).score(*fresh) for k in path["n_features"]])
        pairs = model.overlaps_.set_index(["feature_1", "feature_2"]).loc[
            [("a", "b"), ("c", "copy")]
        ]
        truth = np.array([-1, 1]) / 3
        adjusted = DIBRegressor(given=["c"], random_state=seed).fit(X, y).feature_summary_
        rows.append(
            {
                "the best three are right": set(path["features"][3]) - {"c", "copy"} == {"a", "b"},
                "flattery of explained": np.mean(path["explained"] - scores),
                "its interval covers": np.mean(
                    (path["explained_low"] < scores) & (scores < path["explained_high"])
                ),
                "bias of the XOR's overlap": pairs["overlap"].iloc[0] - truth[0],
                "bias of the copies' overlap": pairs["overlap"].iloc[1] - truth[1],
                "their intervals cover": np.mean(
                    (pairs["overlap_low"] < truth) & (truth < pairs["overlap_high"])
                ),
                "idle columns with a verdict": np.mean(
                    model.feature_summary_["verdict"][:6] != "unproven"
                ),
                "echoes of a given column are unproven": np.mean(
                    adjusted["verdict"][-2:] == "unproven"
                ),
            }
        )
    return pd.DataFrame(rows).mean().rename_axis("figure").reset_index(name="mean")

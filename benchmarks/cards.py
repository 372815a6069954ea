"""Scorecards, beside FIGS for numbers and FastRiskScore for two classes."""

from contextlib import redirect_stdout
from io import StringIO

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

from benchmarks import catalogue, peers, tables
from benchmarks.targets import FOLDS
from sklearn_dib import DIBRegressor, DIBScorecard, DIBSurvival

SIZES = (3, 5, 10)


def _peer(table, size, X, y):
    from imodels import FastRiskScoreClassifier, FIGSRegressor

    if table.metric == "RMSE":
        return peers.prepared(FIGSRegressor(max_rules=size)).fit(X, y)
    with redirect_stdout(StringIO()):
        return peers.prepared(FastRiskScoreClassifier(k=size)).fit(X, y)


def _compare(table, train, test):
    """For each size: both losses, both AUCs, and how far the card's own score flatters it."""
    X, y, X_new, y_new = (part.iloc[rows] for rows in (train, test) for part in (table.X, table.y))
    card = DIBScorecard(table.dib()).fit(X, y)
    for size in SIZES:
        models = {"card": card.at(max_lines=size), "peer": _peer(table, size, X, y)}
        row = {"lines": size} | {k: table.score(m, X_new, y_new) for k, m in models.items()}
        if table.metric == "log loss":
            for name, model in models.items():
                row[f"{name}'s AUC"] = roc_auc_score(y_new, model.predict_proba(X_new)[:, 1])
        claimed = models["card"].card_path_["validation_score"].iloc[-1]
        yield row | {"flattery": claimed - models["card"].score(X_new, y_new)}


def small_tables(folder, quick):
    rows = [
        {"table": name, **row}
        for name, table in catalogue.listed(catalogue.SMALL).items()
        if table.metric == "RMSE" or table.y.nunique() == 2
        for fold in table.folds()[: 1 if quick else 3]
        for row in _compare(table, *fold)
    ]
    means = pd.DataFrame(rows).groupby(["lines", "table"]).mean()
    ratios = (means.pop("card") / means.pop("peer")).groupby("lines").agg(gmean)
    return means.groupby("lines").mean().assign(**{"loss over the peer's": ratios}).reset_index()


def large_tables(folder, quick):
    """Fold 0. The time is that of the search, over that of the teacher's fit."""
    rows, real = [], tables.real_tables(folder)
    for name in ("Bikeshare", "Adult", "SUPPORT2"):
        table = real[name]
        X, y, X_new, y_new = (p.iloc[rows] for rows in table.folds()[0] for p in (table.X, table.y))
        teacher = tables.timed(table.dib().fit, X, y)[1]
        card, both = tables.timed(DIBScorecard(table.dib()).fit, X, y)
        scores = {k: table.score(card.at(max_lines=k), X_new, y_new) for k in SIZES}
        rows.append({"table": name, "metric": table.metric, **scores, "time": both / teacher - 1})
    return pd.DataFrame(rows)


def shadows(folder, quick):
    """Fold 0 of the small tables, with a shuffled copy of each column, or a shuffled target."""
    lines, n_empty, seconds = [], 0, np.zeros(2)
    listed = catalogue.listed(catalogue.SMALL).values()
    for table in listed:
        train = table.folds()[0][0]
        X, y = catalogue.with_shadows(table.X).iloc[train], table.y.iloc[train]
        card, both = tables.timed(DIBScorecard(table.dib()).fit, X, y)
        seconds += both, tables.timed(table.dib().fit, X, y)[1]
        lines += [any("shadow" in name for name in line) for line in card.card_["features"]]
        shuffled = y.sample(frac=1, random_state=0)
        n_empty += DIBScorecard(table.dib()).fit(X, shuffled).card_.empty
    figures = {
        "lines with a shadow": np.mean(lines),
        "empty cards for shuffled targets": n_empty / len(listed),
        "the search's time over the teacher's": seconds[0] / seconds[1] - 1,
    }
    return pd.Series(figures).rename_axis("figure").reset_index(name="mean")


def other_targets(folder, quick):
    """At ten lines, beside a GLM or a Cox model on all the columns."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    rows = []
    for name, (X, y, exposure) in catalogue.counts().items():
        for train, test in FOLDS.split(X):
            weights = exposure.iloc[train]
            card = DIBScorecard(DIBRegressor(loss="poisson", random_state=0))
            card.fit(X.iloc[train], y.iloc[train], weights)
            glm = peers.prepared(PoissonRegressor(alpha=1e-4, max_iter=1000))
            glm.fit(X.iloc[train], y.iloc[train], poissonregressor__sample_weight=weights)
            errors = [
                mean_poisson_deviance(
                    y.iloc[test], model.predict(X.iloc[test]), sample_weight=exposure.iloc[test]
                )
                for model in (card, glm)
            ]
            rows.append((name, "Poisson deviance", *errors))
    for name, (X, time, event) in catalogue.survival().items():
        y = Surv.from_arrays(event, time)
        models = (
            DIBScorecard(DIBSurvival(random_state=0)),
            peers.prepared(CoxPHSurvivalAnalysis(0.1)),
        )
        for train, test in FOLDS.split(X):
            scores = [m.fit(X.iloc[train], y[train]).score(X.iloc[test], y[test]) for m in models]
            rows.append((name, "concordance", *scores))
    columns = ["table", "metric", "card", "GLM or Cox"]
    return pd.DataFrame(rows, columns=columns).groupby(columns[:2], sort=False).mean().reset_index()

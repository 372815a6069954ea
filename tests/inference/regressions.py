"""The regressions behind the tests, without a network: quick enough for hundreds of draws."""

import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from sklearn_dib._inference.adjusted import Adjustment
from sklearn_dib._inference.study import Study
from sklearn_dib._path.coefficients import Coefficients
from sklearn_dib._table.dependence import find_dependence
from sklearn_dib._table.fitting import fit_table


def regress(estimator, X, y, metadata=None):
    """The p-values ``unique`` and ``alone``, and each row of ``effects``."""
    metadata = {"sample_weight": None, "groups": None} | (metadata or {})
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        data, target = estimator._read_data(X, y, **metadata)
        rows = estimator._distinct_rows(data.frame, data.targets, data.weights, data.keys)
        likelihood = estimator._fit_likelihood(rows.targets, rows.weights)
        table, positions = fit_table(rows)
        folds, _ = estimator._split(table, likelihood, rows, positions, data, [0, 1], noise=1.0)
        if not folds.grouped and folds.stretches is None:
            found = find_dependence(table, rows, positions, target.classes is not None)
            folds = replace(folds, dependence=found)
    features = np.arange(len(table.features))
    blueprint = SimpleNamespace(given=table.given_features(estimator.given), layout=features[None])
    study = Study(
        SimpleNamespace(table=table, likelihood=likelihood, blueprint=blueprint), folds, rows
    )
    adjusted = study.beside_all(features, None)
    unique, effects = zip(
        *(study.unique(Adjustment(adjusted, f), np.nan) for f in features), strict=True
    )
    return SimpleNamespace(
        unique=np.array(unique),
        alone=study.p_values_alone(),
        effects=Coefficients.joined(effects).figures,
    )

"""The regressions behind the tests, without a network: quick enough for hundreds of draws."""

import warnings
from types import SimpleNamespace

import numpy as np

from sklearn_dib._inference.conditional_tests import ConditionalTests
from sklearn_dib._inference.partialled import Partialled
from sklearn_dib._path.coefficients import Coefficients
from sklearn_dib._table.data import FitParams
from sklearn_dib._table.fitting import fit_table
from sklearn_dib._table.orderings import with_orderings


def prepare(estimator, X, y, metadata=None):
    """The table, the likelihood and the folds, as ``fit`` makes them."""
    metadata = {"sample_weight": None, "groups": None} | (metadata or {})
    data, target = estimator._read_data(X, y, **metadata)
    rows = estimator._distinct_rows(data.frame, data.targets, data.weights, data.keys)
    likelihood = estimator._fit_likelihood(rows.targets, rows.weights)
    table, positions = fit_table(rows)
    folds = estimator._split(table, target, likelihood, rows, positions, data, FitParams(), 0)
    return table, likelihood, with_orderings(folds, table, rows, target.classes is not None)


def regress(estimator, X, y, metadata=None):
    """The p-values ``unique`` and ``alone``, and each row of ``effects`` with its ``features``."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        table, likelihood, folds = prepare(estimator, X, y, metadata)
    features = np.arange(len(table.features))
    given = table.given_features(estimator.given)
    blueprint = SimpleNamespace(
        given=given, is_given=np.isin(features, given), layout=features[None]
    )
    conditional = ConditionalTests(
        SimpleNamespace(table=table, likelihood=likelihood, blueprint=blueprint), folds
    )
    nuisance = conditional.beside_all(features, None)
    unique, effects = zip(
        *(conditional.unique(Partialled(nuisance, f), np.nan) for f in features), strict=True
    )
    return SimpleNamespace(
        unique=np.array(unique)[:, 1],
        alone=conditional.p_values_alone()[1],
        effects=Coefficients.joined(effects).figures[:, :4],
        features=Coefficients.joined(effects).places[:, 0],
        design=folds.design,
    )

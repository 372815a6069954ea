"""How good some predictions are, in terms that a report can put into a sentence."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.tails import quantiles
from sklearn_dib._table.rows import Rows

MAX_COLUMNS = 12  # of the predictions; only these have bands
_MAX_BANDS, _ROWS_A_BAND = 5, 30


@dataclass(frozen=True)
class Quality:
    """The ``skill`` of predictions, and how they compare with the targets from low to high."""

    skill: float
    # (bands, 4): a column of the predictions, a share of the rows, their mean, and what was seen.
    bands: Floats

    @classmethod
    def of(cls, likelihood: Likelihood, predictions: Floats, rows: Rows) -> Self:
        bands = [
            [column, *band]
            for column, predicted in enumerate(predictions.T[:MAX_COLUMNS])
            for band in _bands(likelihood, predicted, column, rows)
        ]
        return cls(
            likelihood.skill(predictions, rows.targets, rows.weights), np.reshape(bands, (-1, 4))
        )


def _bands(likelihood: Likelihood, predictions: Floats, column: int, rows: Rows) -> list[Any]:
    shares = rows.weights / rows.weights.sum()
    n_bands = min(int(1 / (shares @ shares) + 1e-6) // _ROWS_A_BAND, _MAX_BANDS)
    edges = quantiles(predictions, shares, (np.arange(1, n_bands) / n_bands).tolist())
    which, bands = np.searchsorted(edges, predictions), []
    for band in np.unique(which):
        inside, weights = which == band, shares[which == band]
        if weights.sum() ** 2 >= (weights @ weights) * _ROWS_A_BAND / 2 > 0:
            seen = likelihood.statistic(rows.targets[inside], column, weights / weights.sum())
            bands.append([weights.sum(), weights @ predictions[inside] / weights.sum(), seen])
    return bands

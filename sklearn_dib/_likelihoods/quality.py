"""How good some predictions are, in terms that a report can put into a sentence."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.bands import (
    ROWS_A_BAND,
    cut_into_bands,
    predicted_by_band,
    seen_by_band,
)
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._table.rows import Rows

MAX_COLUMNS = 12  # of the predictions; only these have bands
_MAX_BANDS = 5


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


def _bands(likelihood: Likelihood, predictions: Floats, column: int, rows: Rows) -> Floats:
    shares = rows.weights / rows.weights.sum()
    most = int(np.clip((1 / (shares @ shares) + 1e-6) // ROWS_A_BAND, 1, _MAX_BANDS))
    bands = cut_into_bands(predictions, shares, most)
    predicted = predicted_by_band(bands, predictions, shares)

    def statistic(inside: np.ndarray, within: Floats) -> float:
        return likelihood.statistic(rows.targets[inside], column, within)

    seen = seen_by_band(bands, len(predicted), shares, statistic, ROWS_A_BAND / 2)
    return np.column_stack([np.bincount(bands, shares), predicted, seen])[~np.isnan(seen)]

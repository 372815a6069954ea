"""How good some predictions are, in terms that a report can put into a sentence."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.classes import Classes
from sklearn_dib._likelihoods.deviance import Deviance
from sklearn_dib._likelihoods.numbers import AbsoluteError, Pinball, SquaredError
from sklearn_dib._likelihoods.survival import Survival
from sklearn_dib._likelihoods.tails import quantiles
from sklearn_dib._table.rows import Rows

MAX_COLUMNS = 12  # of the predictions; only these have bands
_MAX_CLASSES, _MAX_BANDS, _ROWS_A_BAND = 50, 5, 30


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
            for column, own in enumerate(predictions.T[:MAX_COLUMNS])
            for band in _bands(likelihood, own, column, rows)
        ]
        return cls(skill(likelihood, predictions, rows), np.reshape(bands, (-1, 4)))


def skill(likelihood: Any, predictions: Floats, rows: Rows) -> float:
    """The AUC, the concordance, R², or else the share of a constant's error that is removed."""
    if isinstance(likelihood, Classes):
        commonest = np.argsort(-likelihood.prior, kind="stable")[:_MAX_CLASSES]
        each = [_auc(predictions[:, own], rows.targets == own, rows.weights) for own in commonest]
        return float(np.nanmean(each)) if np.isfinite(each).any() else np.nan
    if isinstance(likelihood, Survival) or type(likelihood) is SquaredError:
        return likelihood.score(predictions, rows.targets, rows.weights)
    outputs = torch.tensor(likelihood.encode(predictions))
    outputs = outputs.log() if isinstance(likelihood, Deviance) else outputs
    encoded, shares = (
        torch.tensor(likelihood.encode(rows.targets)),
        rows.weights / rows.weights.sum(),
    )
    error, empty = (
        shares @ likelihood.error_losses(own, encoded).numpy()
        for own in (outputs, torch.zeros_like(outputs))
    )
    return float(np.mean((empty - error) / (np.abs(empty) + 1e-300)))


def _auc(chances: Floats, is_case: np.ndarray, weights: Floats) -> float:
    """scikit-learn's spends a millisecond on checks, and a fit needs hundreds."""
    ranks = np.unique(chances, return_inverse=True)[1]
    cases, others = (np.bincount(ranks, weights * own) for own in (is_case, ~is_case))
    n_pairs = cases.sum() * others.sum()
    return float(cases @ (others.cumsum() - others / 2) / n_pairs) if n_pairs else np.nan


def _bands(likelihood: Likelihood, predictions: Floats, column: int, rows: Rows) -> list[Any]:
    shares = rows.weights / rows.weights.sum()
    n_bands = min(int(1 / (shares @ shares) + 1e-6) // _ROWS_A_BAND, _MAX_BANDS)
    edges = quantiles(predictions, shares, (np.arange(1, n_bands) / n_bands).tolist())
    which, bands = np.searchsorted(edges, predictions), []
    for band in np.unique(which):
        own, weights = which == band, shares[which == band]
        if weights.sum() ** 2 >= (weights @ weights) * _ROWS_A_BAND / 2 > 0:
            seen = _seen(likelihood, rows.targets[own], column, weights / weights.sum())
            bands.append([weights.sum(), weights @ predictions[own] / weights.sum(), seen])
    return bands


def _seen(likelihood: Likelihood, targets: np.ndarray, column: int, shares: Floats) -> float:
    """What would be the right prediction for all these rows."""
    if isinstance(likelihood, Classes):
        return float(shares @ (targets == column))
    if isinstance(likelihood, AbsoluteError | Pinball):
        return float(quantiles(targets[:, column], shares, getattr(likelihood, "quantile", 0.5)))
    if isinstance(likelihood, Survival):  # minus the area under the Kaplan–Meier curve
        times, which = np.unique(targets[:, 0].clip(max=likelihood.horizon), return_inverse=True)
        at_risk = np.bincount(which, shares)[::-1].cumsum()[::-1]
        curve = np.cumprod(1 - np.bincount(which, shares * targets[:, 1]) / (at_risk + 1e-300))
        return -float(np.append(1, curve) @ np.diff(times, prepend=0, append=likelihood.horizon))
    return float(shares @ targets[:, column])

"""For each band of total points, what the card predicts and what held-out rows showed."""

import numpy as np
import torch
from scipy import sparse, stats

from sklearn_dib._cards.card import Card
from sklearn_dib._cards.link import Link
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.tails import quantiles
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.unit_means import UnitMeans
from sklearn_dib._table.rows import Integers, Rows

_MAX_BANDS, _ROWS_A_BAND = 8, 30
_LEAST_SEEN = 5  # a mean of fewer rows could give one of them away


def outcomes(
    card: Card, link: Link, totals: Integers, trained: Rows, judge: Judge, outputs: Floats
) -> Floats:
    """``totals`` are the ``trained`` rows', and ``outputs`` the held-out rows'.

    Each fold's card has points of its own, so a held-out row enters a band by its prediction.
    """
    predicted, shares, rows = card.predictions(totals), trained.weights / trained.weights.sum(), []
    held_out, observed = _held_out(card, link, judge, outputs)
    # What is predicted and what was seen are means under the same weights.
    weights = (
        shares * link.likelihood.row_weights(trained.targets) * _exposures(card, link, trained)
    )
    exposures = _exposures(card, link, judge.rows)
    n_bands = int(np.clip(judge.means.n_units // _ROWS_A_BAND, 2, _MAX_BANDS))
    for column, (of_rows, predictions) in enumerate(zip(totals.T, predicted.T, strict=True)):
        bands = _bands(of_rows, shares, n_bands)
        members = [bands == band for band in range(bands.max() + 1)]
        means = np.array(
            [np.average(predictions[band], weights=weights[band] + 1e-300) for band in members]
        )
        lows, highs = (
            np.array([f(predictions[band]) for band in members]) for f in (np.min, np.max)
        )
        if card.link == "softmax":  # a class's chance also depends on the others' totals
            lows = highs = np.maximum.accumulate(means)
        entered = np.searchsorted(highs[:-1] / 2 + lows[1:] / 2, held_out[:, column])
        for number, band in enumerate(members):
            seen = _seen(card, link, judge, entered == number, observed[:, column], exposures)
            ends = of_rows[band].min(), of_rows[band].max()
            rows.append([column, *ends, shares[band].sum(), means[number], *seen])
    return np.array(rows)


def _bands(totals: Integers, shares: Floats, most: int) -> Integers:
    """Runs of totals that hold about equal shares of the rows."""
    _, which = np.unique(totals, return_inverse=True)
    mass = np.bincount(which, shares)
    # With few totals, each keeps a band of its own, unless it is very rare.
    if len(mass) <= most and mass.min() > 0.15 / most:
        return which
    return np.unique(((mass.cumsum() - mass / 2) * most).astype(int), return_inverse=True)[1][which]


def _held_out(card: Card, link: Link, judge: Judge, outputs: Floats) -> tuple[Floats, Floats]:
    """The rows' predictions and outcomes."""
    likelihood, targets = link.likelihood, judge.rows.targets
    if card.baseline is not None:
        return np.exp(outputs[:, :1] - card.baseline[0]), targets[:, 1:]
    observed = likelihood.observed(targets)
    observed = observed.toarray() if sparse.issparse(observed) else observed
    predictions = likelihood.predictions(torch.tensor(outputs)).numpy()
    return predictions[:, link.moved], observed[:, link.moved]


def _exposures(card: Card, link: Link, rows: Rows) -> Floats:
    """A hazard ratio is the events over those that the baseline curve expects."""
    if card.baseline is None:
        return np.ones(len(rows))
    return link.likelihood.baseline_events(card.baseline, rows.targets)


def _seen(
    card: Card, link: Link, judge: Judge, inside: np.ndarray, values: Floats, exposures: Floats
) -> Floats:
    """What the rows ``inside`` a band showed, and the ends of its 95% interval."""
    inside = inside & (judge.means.shares > 0)
    if len(np.unique(judge.picks[inside])) < _LEAST_SEEN or not exposures[inside].any():
        return np.full(3, np.nan)
    weights, values = judge.means.shares[inside], values[inside]
    means = UnitMeans.of(judge.means.units[inside], weights)
    exposure = means.shares @ exposures[inside]
    level = link.likelihood.quantile_level
    seen = quantiles(values, weights, level) if level else means.shares @ values / exposure
    if means.n_units < 2 or not judge.folds.held_out:
        return np.array([seen, np.nan, np.nan])
    critical = stats.t.isf(0.025, means.n_units - 1)
    if level:
        margin = critical * np.sqrt(level * (1 - level) / means.n_units)
        ends = np.clip([level - margin, level + margin], 1e-9, 1).tolist()
        return np.append(seen, quantiles(values, weights, ends))
    size = np.abs(values).max() or 1  # values may be too large to square
    influences = means.influences((values - seen * exposures[inside]) / size)[1]
    error = np.linalg.norm(influences) * size / exposure
    if card.link in ("logit", "softmax"):  # Wilson's interval also holds for few events
        n_rows = min(means.n_units, seen * (1 - seen) / error**2) if error > 1e-9 else means.n_units
        centre = (seen + critical**2 / (2 * n_rows)) / (1 + critical**2 / n_rows)
        spread = np.sqrt(max(seen * (1 - seen), 0) * n_rows + critical**2 / 4) / (
            n_rows + critical**2
        )
        return np.append(seen, np.clip(centre + np.array([-1, 1]) * critical * spread, 0, 1))
    if card.link == "log":
        ends = np.exp(np.array([-1, 1]) * critical * error / seen) if seen else [0, np.nan]
        return np.append(seen, seen * np.array(ends))
    return seen + np.array([0, -1, 1]) * critical * error

"""Whether the columns in use, and the predictions, are spread as they were in ``fit``."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from sklearn_dib._checks.features import MAIN
from sklearn_dib._checks.findings import Finding
from sklearn_dib._checks.sampling import Sample
from sklearn_dib._checks.subjects import Subject
from sklearn_dib._information import Floats
from sklearn_dib._labels import quote
from sklearn_dib._likelihoods.bands import cut_into_bands
from sklearn_dib._path.model import Evidence
from sklearn_dib._readings.baselines import N_BINS
from sklearn_dib._readings.summary import by_column
from sklearn_dib._table.columns import Column, NumberColumn
from sklearn_dib._table.rows import Integers

COLUMNS = ("psi", "p_value")
_SHIFTED = 0.1  # the usual threshold of the index (Siddiqi, 2006)


def drift_findings(
    subject: Subject, evidence: Evidence, frame: pd.DataFrame, weights: Floats, sample: Sample
) -> Iterator[Finding]:
    table, frame = subject.model.table, frame.iloc[sample.rows]
    shares = weights[sample.rows] / weights[sample.rows].sum()
    importances = by_column(table, evidence.importance)
    for number in subject.columns:
        column = table.columns[number]
        of_slot = _bins(column)
        usual = np.bincount(of_slot, np.append(column.shares, 0)).astype(float)
        bins = of_slot[column.slots(frame.iloc[:, number])]
        about = f"Column {quote(column.name)} is"
        n_usual = subject.model.n_independent
        found = _finding(column.name, about, usual, n_usual, bins, shares, sample)
        # Later rows have later dates, which matters only if the model leans on them.
        is_harmless = table.is_date[number] and importances[number] < MAIN
        yield replace(found, sentence=None) if is_harmless else found
    name = "prediction"
    while name in table.column_names:
        name = f"({name})"
    if (usually := subject.histogram) is None:
        yield Finding(name, dict.fromkeys(COLUMNS, np.nan), np.nan, None)
    else:
        bins = np.searchsorted(usually.edges, subject.watched(subject.inputs(frame)))
        n_rows = min(usually.n_rows, subject.model.n_independent)
        yield _finding(name, "The predictions are", usually.shares, n_rows, bins, shares, sample)


def _bins(column: Column) -> Integers:
    """For each slot, and last for what ``fit`` never saw. Missing values have their own bin."""
    is_number = isinstance(column, NumberColumn)
    shares = column.shares[: len(column.shares) - column.has_missing]
    # Numbers go by their order. Common levels stay apart, and rarer ones are pooled.
    places = np.arange(len(shares)) if is_number else np.argsort(np.argsort(-shares, kind="stable"))
    bins = cut_into_bands(places, shares / shares.sum(), N_BINS) if shares.any() else 0 * places
    last = bins.max(initial=-1)
    is_rare = not isinstance(column, NumberColumn) and column.has_rare
    unseen = bins[-1] if is_rare else last + 1 + column.has_missing
    return np.array([*bins, *[last + 1] * column.has_missing, unseen], dtype=np.intp)


def _finding(
    name: Any,
    about: str,
    usual: Floats,
    n_usual: float,
    bins: Integers,
    shares: Floats,
    sample: Sample,
) -> Finding:
    """Pearson's test of two samples, on their effective rows (Rao and Scott, 1981)."""
    by_part = np.zeros((sample.n_parts, len(usual)))
    np.add.at(by_part, (sample.parts, bins), shares)
    found, n_found = by_part.sum(axis=0), 1 / float(shares @ shares)
    if sample.is_clustered and np.count_nonzero(found) > 1:
        squares = np.square(by_part - np.outer(by_part.sum(axis=1), found)).sum(axis=0)
        inverse = (squares[found > 0] / found[found > 0]).sum() / (np.count_nonzero(found) - 1)
        n_found = min(n_found, (1 - 1 / sample.n_parts) / (inverse + 1e-300))
    is_seen = usual + found > 0
    usual, found = usual[is_seen], found[is_seen]
    # Half a row in each bin keeps the index finite where one side has none.
    new, old = ((p * n + 0.5) / (n + len(p) / 2) for p, n in ((found, n_found), (usual, n_usual)))
    psi = float((new - old) @ np.log(new / old)) if len(usual) > 1 else 0.0
    pooled = (usual * n_usual + found * n_found) / (n_usual + n_found)
    pooled = np.maximum(pooled, 1 / min(n_usual, n_found))  # a few odd rows prove nothing
    square = (np.square(found - usual) / pooled).sum() / (1 / n_usual + 1 / n_found)
    p_value = float(chdtrc(max(len(usual) - 1, 1), square))
    sentence = f"{about} spread differently than in fit, with a stability index of {psi:.2f}."
    figures = {"psi": psi, "p_value": p_value}
    return Finding(name, figures, p_value, sentence if psi >= _SHIFTED else None)

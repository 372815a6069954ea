"""All the checks of a model on new rows, as one result."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._checks import drift, scores
from sklearn_dib._checks.features import MAIN, feature_findings
from sklearn_dib._checks.findings import Finding, table_of
from sklearn_dib._checks.sampling import Sample
from sklearn_dib._checks.subjects import Subject
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.forecasts import Forecasts
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.model import Evidence
from sklearn_dib._path.verdicts import SIGNAL_LEVEL
from sklearn_dib._table.rows import Integers
from sklearn_dib._warnings import warn

_CHUNK_ROWS, _LEAST_GROUPS = 2**16, 5
_WILD = 10  # times the range of nearly all the targets, beyond that range


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Whether a model still holds on new rows. ``evaluate`` returns it.

    A row is ``changed`` if its difference is both beyond chance, at 5% over all the checks
    together, and large enough to matter. A ``_low`` and a ``_high`` are a 95% interval.

    Attributes
    ----------
    changed : list of str
        A plain sentence for each change, the gravest first. It is empty if the model still holds.
    scores : DataFrame or None
        ``expected`` is from the held-out rows of ``fit``, and ``found`` from the new ones. The
        rows are ``"score"`` (R², AUC, concordance, or the share of the loss that is removed),
        ``"level"`` (the mean prediction less the mean seen), ``"slope"`` (of what was seen on the
        predictions, on the link scale) and, with intervals, the ``"coverage"`` of those for 90%.
        Of several classes or targets, a row is about the default one, unless another has changed.
    features : DataFrame or None
        The same columns for each feature's importance. A main feature has changed if it tells less
        than half of what the model takes it to.
    calibration : DataFrame or None
        By band of predictions: its ``share`` of the rows, what was ``predicted`` and what was
        ``seen``. For survival, both are events for each row, up to the end of its follow-up.
    drift : DataFrame
        For each column in use, and for the prediction: ``psi``, the population stability index
        against the rows of ``fit``, and its ``p_value``. It alone needs no ``y``.
    """

    changed: list[str]
    scores: pd.DataFrame | None
    features: pd.DataFrame | None
    calibration: pd.DataFrame | None
    drift: pd.DataFrame

    @property
    def _lines(self) -> list[str]:
        if self.changed:
            return self.changed
        if self.scores is None:
            return ["The rows are like those of fit. Pass y to check the predictions too."]
        return ["The model still holds: no check found a change."]

    @property
    def _table(self) -> pd.DataFrame:
        return self.drift if self.scores is None else self.scores

    def __repr__(self) -> str:
        table = self._table.to_string(float_format="{:.3g}".format, max_rows=20)
        return "\n".join([*self._lines, "", table])

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{escape(line)}</li>" for line in self._lines)
        return f"<ul>{items}</ul>{self._table.to_html(float_format='{:.3g}'.format, max_rows=20)}"


def evaluate(
    subject: Subject,
    evidence: Evidence,
    frame: pd.DataFrame,
    targets: NDArray[Any] | None,
    weights: Floats,
    groups: Integers | None,
) -> Evaluation:
    counted = weights > 0
    if targets is not None and subject.likelihood.has_intervals:
        counted &= ~_are_wild(targets, counted)
    if not counted.all():
        frame, weights = frame[counted], weights[counted]
        targets, groups = (None if each is None else each[counted] for each in (targets, groups))
    if groups is not None and (n_groups := len(np.unique(groups))) < _LEAST_GROUPS:
        raise ValueError(
            f"groups has {n_groups} values, and it takes {_LEAST_GROUPS} to tell a change from "
            "chance. To check the model on just these groups, leave groups out."
        )
    with inference_mode(), np.errstate(divide="ignore", invalid="ignore"):
        predictions, outputs, covered = _forecast(subject, frame, targets)
        keys = [weights, *([] if targets is None else targets.reshape(len(frame), -1).T)]
        sample = Sample.of(np.lexsort([*keys, outputs[:, -1]]), groups, subject.model.is_series)
        of_drift = list(drift.drift_findings(subject, evidence, frame, weights, sample))
        if targets is None:
            level = SIGNAL_LEVEL / len(of_drift)
            table = table_of(of_drift, drift.COLUMNS, level)
            return Evaluation(_sentences(_by_size(of_drift), level), None, None, None, table)
        forecasts = Forecasts(subject.likelihood, predictions, outputs, targets, weights)
        checks = scores.Scores(subject, forecasts, covered, sample)
        of_scores, calibration = list(checks.findings()), checks.calibration()
        of_features = list(feature_findings(subject, evidence, frame, forecasts, sample))
    n_main = np.count_nonzero(evidence.importance >= MAIN)
    level = SIGNAL_LEVEL / (len(of_scores) + n_main + len(of_drift))  # Bonferroni's rule
    by_importance = sorted(of_features, key=lambda finding: -finding.figures["expected"])
    return Evaluation(
        _sentences([of_scores[0], *by_importance, *of_scores[1:], *_by_size(of_drift)], level),
        table_of(of_scores, scores.COLUMNS, level),
        table_of(of_features, scores.COLUMNS, level),
        calibration,
        table_of(of_drift, drift.COLUMNS, level),
    )


def _are_wild(targets: Floats, counted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """One such row, mostly a code for "unknown", would drown every change."""
    low, high = np.quantile(targets[counted], [0.01, 0.99], axis=0)
    reach = np.where(high > low, _WILD * (high - low), np.inf)
    if (wild := counted & ((targets < low - reach) | (targets > high + reach)).any(axis=1)).any():
        warn(
            f"y lies very far from all the others in {wild.sum():,} of the rows, and evaluate "
            "leaves those out. Check them for a mistake, or for a code such as 9999.",
            UserWarning,
        )
    return wild


def _forecast(
    subject: Subject, frame: pd.DataFrame, targets: NDArray[Any] | None
) -> tuple[Floats, Floats, Floats | None]:
    """The predictions, the outputs, and whether each target lay in its interval."""
    each, covered = [], []
    for start in range(0, len(frame), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        each.append(subject.forecast(inputs := subject.inputs(frame.iloc[rows])))
        if targets is not None and (ends := subject.intervals(inputs)) is not None:
            covered.append((ends[..., 0] <= targets[rows]) & (targets[rows] <= ends[..., 1]))
    predictions, outputs = map(np.vstack, zip(*each, strict=True))
    return predictions, outputs, np.vstack(covered).astype(float) if covered else None


def _by_size(of_drift: list[Finding]) -> list[Finding]:
    """The columns by falling index, and then the prediction, which only follows from them."""
    return [*sorted(of_drift[:-1], key=lambda finding: -finding.figures["psi"]), of_drift[-1]]


def _sentences(findings: list[Finding], level: float) -> list[str]:
    return [str(finding.sentence) for finding in findings if finding.is_change(level)]

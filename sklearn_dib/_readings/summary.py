"""Evidence as users see it, for one model or for several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._information import Floats
from sklearn_dib._path.model import Evidence, Model
from sklearn_dib._path.point import Point
from sklearn_dib._path.verdicts import COVERED, UNPROVEN
from sklearn_dib._table.table import Table

_NUMBERS = ["importance", "importance_low", "importance_high", "p_value", "p_value_unique"]


_TRACE = 1e-12


def combined_evidence(models: Sequence[Model]) -> Evidence:
    return _combine([model.evidence for model in models], models[0].blueprint.is_given)


def evidence_at(points: Sequence[Point], models: Sequence[Model]) -> Evidence:
    """The tests of all the ``models``, with the importances of the ``points`` that predict."""
    evidence = combined_evidence(models)
    if all(point.own_importance is None for point in points):
        return evidence
    limited = _combine([point.evidence for point in points], models[0].blueprint.is_given)
    shares = {name: getattr(limited, name) * evidence.importance.any() for name in _NUMBERS[:2]}
    return replace(evidence, **shares, importance_high=limited.importance_high)


def _combine(each: Sequence[Evidence], given: Any) -> Evidence:
    """Models that share rows are not independent, but twice their median p-value is valid."""
    if len(each) == 1:
        return each[0]
    shares, low, high, plain, unique = ([getattr(e, name) for e in each] for name in _NUMBERS)
    importance = np.sum(shares, axis=0)
    tested = not np.isnan(each[0].p_model)
    if tested and 2 * sum(map(np.any, shares)) <= len(each):
        importance[:] = 0  # one member in several can find something by chance
    importance /= importance.sum() or 1
    combined = Evidence(
        importance,
        np.minimum(np.mean(low, axis=0), importance),
        np.maximum(np.mean(high, axis=0), importance),
        np.minimum(2 * np.median(plain, axis=0), 1),
        np.minimum(2 * np.median(unique, axis=0), 1),
        list(map(_commonest, zip(*(e.stand_in for e in each), strict=True))),
        float(np.minimum(2 * np.median([e.p_model for e in each]), 1)),
        np.minimum(2 * np.median([e.p_value_alone for e in each], axis=0), 1),
        [],
    ).judged(given)
    if each[0].too_slow is None:
        return combined
    relied_on = np.mean([evidence.real for evidence in each], axis=0) >= 0.5
    return replace(combined, too_slow=relied_on & np.equal(combined.verdicts, UNPROVEN))


def _commonest(names: Sequence[Any]) -> Any:
    return max(names, key=lambda name: (name is not None, names.count(name)))


def explained_alone(models: Sequence[Model]) -> Floats:
    return np.mean([model.explained_alone for model in models], axis=0)


def feature_summary(evidence: Evidence, models: Sequence[Model]) -> pd.DataFrame:
    index = models[0].table.feature_labels
    summary = pd.DataFrame({name: getattr(evidence, name) for name in _NUMBERS}, index, copy=True)
    return summary.assign(
        stand_in=pd.Series(evidence.stand_in, index, dtype=object),
        explained_alone=explained_alone(models),
        p_value_alone=evidence.p_value_alone.copy(),
        verdict=pd.Series(evidence.verdicts, index, dtype=object),
    )


def without_ties(evidence: Evidence, points: Sequence[Point]) -> Floats:
    """The importances, with a trace for each feature in use that has none."""
    importance = evidence.importance
    used = np.concatenate([point.used_features for point in points])
    signs = (
        np.log(evidence.p_value.clip(min=1e-40))
        + np.log(evidence.p_value_alone.clip(min=1e-40)) / 2
    )
    traces = np.nan_to_num(1 - signs) * np.isin(np.arange(len(signs)), used) * _TRACE
    return np.where(importance > 0, importance, traces * importance.any())


def by_column(table: Table, shares: Floats) -> Floats:
    """A group's share is split evenly among its columns."""
    return (shares / np.bincount(table.feature_of))[table.feature_of]


def ranking(models: Sequence[Model]) -> np.ndarray:
    """Features by falling importance. Ties go to covered ones, then by the area under the bits."""
    areas = np.sum([model.path.areas() for model in models], axis=0)
    evidence = combined_evidence(models)
    covered = np.where(np.equal(evidence.verdicts, COVERED), evidence.p_value_alone - 1, 0)
    return np.lexsort((-areas, covered, -evidence.importance))

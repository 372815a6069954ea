"""Bits as users see them, for one model or for several: KL, and information."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy

from sklearn_dib._information import ACTIVE_BITS, Floats
from sklearn_dib._path.code_information import feature_information
from sklearn_dib._path.model import Model, NotStoredError
from sklearn_dib._path.point import Point
from sklearn_dib._path.readings import refuse_to_peekers
from sklearn_dib._path.subsets import Overlaps, Subset
from sklearn_dib._table.columns import Column, NumberColumn


def path_information(model: Model) -> Floats:
    """``(checkpoints, features)``."""
    if "information" not in model.cache:
        refuse_to_peekers()
        pairs = zip(model.path.weights, model.path.feature_bits, strict=True)
        model.cache["information"] = np.array([feature_information(model, *pair) for pair in pairs])
    return model.cache["information"]


def point_information(point: Point) -> Floats:
    """Of each feature that predicts there."""
    if "information" not in point.cache:
        found = feature_information(point.model, point.as_path().weights[0], point.feature_bits)
        point.cache["information"] = found * np.isin(np.arange(len(found)), point.used_features)
    return point.cache["information"]


def _bounded(model: Model, told: Any) -> Floats:
    return np.clip(told, 0, np.nan_to_num(model.likelihood.entropy, nan=np.inf))


def told_of_target(model: Model, explained: Floats | float) -> Floats:
    """The bits told by what removes these shares of the empty model's log loss."""
    saved = np.multiply(explained, abs(model.empty_loss))
    return _bounded(model, model.likelihood.information(saved, 0))


def _told_at(model: Model, losses: Any, stored: Any) -> Floats:
    """From held-out ``losses`` where those give bits, and otherwise as they were ``stored``."""
    if model.likelihood.has_information:
        return _bounded(model, model.likelihood.information(model.empty_loss, losses))
    return _bounded(model, np.nan * losses if stored is None else stored)


def entropies(model: Model) -> Floats:
    """Of each feature, as the model reads it: the most that it can tell. Numbers have no most."""
    if "entropies" not in model.cache:
        each = np.array(list(map(_entropy, model.table.columns)))
        model.cache["entropies"] = np.array([each[c].sum() for c in model.table.features.values()])
    return model.cache["entropies"]


def _entropy(column: Column) -> float:
    is_continuous = isinstance(column, NumberColumn) and not np.all(column.pure)
    return np.inf if is_continuous else entropy(column.shares, base=2)


def told_by_subset(model: Model, subset: Subset) -> float:
    loss = model.empty_loss - subset.explained[0] * abs(model.empty_loss)
    most = entropies(model)[subset.features].sum()
    return float(np.minimum(_told_at(model, loss, subset.told), most))


def bits_told_twice(model: Model, overlaps: Overlaps) -> Floats:
    """I(1) + I(2) − I(both), for each pair."""
    if not model.likelihood.has_information:
        stored = model.readings["told_twice"]
        return np.full(len(overlaps.pairs), np.nan) if stored is None else stored
    alone, most = model.explained_alone[overlaps.pairs], entropies(model)[overlaps.pairs]
    both = told_of_target(model, alone.sum(axis=1) - overlaps.overlap[:, 0]).clip(max=most.sum(1))
    return told_of_target(model, alone).clip(max=most).sum(axis=1) - both


def target_information(model: Model) -> Floats:
    """At each checkpoint. Codes cannot tell more than they hold, whatever the luck of the rows."""
    stored = None if model.likelihood.has_information else model.readings["told_on_path"]
    held = np.nan_to_num(path_information(model).sum(axis=1), nan=np.inf)
    return np.minimum(_told_at(model, model.path.sampled_loss, stored), held)


def subsets_on_the_plane(model: Model) -> pd.DataFrame:
    """What the codes of the smallest subsets hold, and what they tell when they are sampled."""
    rows = []
    for number, subset in enumerate(model.subsets or []):
        if np.isfinite(told := float(_told_at(model, subset.sampled_loss, subset.sampled_told))):
            held = point_information(Point(model, 0, subset=number)).sum()
            rows.append((held, min(held, told), len(subset.features)))
    return pd.DataFrame(rows, columns=["bits", "target_information", "n_features"])


def _at_first_betas(models: Sequence[Model], each: Sequence[Floats]) -> Floats:
    """The models' mean of ``(checkpoints, columns)``, at the checkpoints of the first."""
    if len(models) == 1:
        return each[0].copy()
    wanted = np.log(models[0].path.betas)
    pairs = zip(models, each, strict=True)
    moved = [[np.interp(wanted, np.log(m.path.betas), c) for c in table.T] for m, table in pairs]
    return np.mean(moved, axis=0).T


def feature_bits_table(models: Sequence[Model], reading: str) -> pd.DataFrame:
    """``reading`` is "feature_kl_" or "feature_information_"."""
    paths = [model.whole_path(reading) for model in models]
    is_kl = reading == "feature_kl_"
    each = [path.feature_bits for path in paths] if is_kl else list(map(path_information, models))
    return pd.DataFrame(_at_first_betas(models, each), columns=models[0].table.feature_labels)


def information_path(models: Sequence[Model]) -> pd.DataFrame:
    paths = [model.whole_path("information_path_") for model in models]
    tables = [
        pd.DataFrame(
            {
                "total_kl": path.total_bits,
                "train_error": path.train_error,
                "validation_error": path.validation_error,
                "validation_score": path.validation_score,
                "validation_error_se": path.validation_error_se,
                "total_information": path_information(model).sum(axis=1),
                "target_information": target_information(model),
            }
        )
        for model, path in zip(models, paths, strict=True)
    ]
    table = pd.DataFrame(
        _at_first_betas(models, [t.to_numpy() for t in tables]), None, tables[0].columns
    )
    kl = _at_first_betas(models, [path.feature_bits for path in paths])
    table.insert(0, "beta", paths[0].betas)
    table.insert(2, "n_features", (kl >= ACTIVE_BITS).sum(axis=1))
    return table


def information_summary(points: Sequence[Point], models: Sequence[Model]) -> pd.DataFrame:
    models[0].check_readings("information_summary_")
    columns: dict[str, Floats] = {}
    most = entropies(models[0])
    for name, each in {
        "alone": [model.readings["told_alone"] for model in models],
        "unique": [model.readings["told_uniquely"] for model in models],
    }.items():
        if not (stored := [figures for figures in each if figures is not None]):
            raise NotStoredError(
                "information_summary_ was not stored by the release that fitted this model. Fit it "
                "again, or read feature_information_."
            )
        told, low, high = np.mean(stored, axis=0)
        # The entropy is that of the rows seen, so the truth can lie a little above it.
        columns |= {
            name: told.clip(max=most),
            f"{name}_low": low.clip(max=most),
            f"{name}_high": high,
        }
    columns["used"] = np.mean(list(map(point_information, points)), axis=0)
    return pd.DataFrame(columns, models[0].table.feature_labels)

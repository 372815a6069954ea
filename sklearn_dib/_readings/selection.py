"""Which features a selector keeps."""

from collections.abc import Sequence

import numpy as np

from sklearn_dib._path.model import Model
from sklearn_dib._path.verdicts import COVERED
from sklearn_dib._readings.subsets import combined_subsets
from sklearn_dib._readings.summary import combined_evidence, ranking
from sklearn_dib._table.rows import Integers


def best_features(models: Sequence[Model], count: int) -> Integers:
    """The largest subset within ``count``, filled up by importance. None of them is given."""
    ranked = ranking(models)
    ranked = ranked[~models[0].blueprint.is_given[ranked]]
    if models[0].subsets is None:
        return ranked[:count]
    subsets = combined_subsets(models, "DIBSelector")
    best = [subset.features for subset in subsets if len(subset.features) <= count][-1]
    return np.append(best, ranked[~np.isin(ranked, best)])[:count]


def fewest_features(models: Sequence[Model], tolerance: float) -> Integers:
    """The smallest subset that explains nearly as much as any."""
    evidence = combined_evidence(models)
    if models[0].subsets is None:
        sets, scores = _sets_along_the_path(models[0])
    else:
        subsets = combined_subsets(models, "DIBSelector")
        # A feature that shows nothing on held-out rows can have helped a subset only by luck.
        credible = (evidence.importance > 0) | np.equal(evidence.verdicts, COVERED)
        sets = [subset.features[credible[subset.features]] for subset in subsets]
        scores = np.array([subset.explained[0] for subset in subsets])
    good = scores >= np.nanmax(scores) - tolerance
    sizes = np.where(good, [len(features) for features in sets], np.inf)
    if not evidence.importance.any():
        return np.empty(0, dtype=np.intp)
    if tolerance < 1:  # a weak signal is still a signal
        sizes[sizes == 0] = np.inf
    return (
        sets[np.lexsort((-scores, sizes))[0]] if np.isfinite(sizes).any() else ranking(models)[:1]
    )


def _sets_along_the_path(model: Model) -> tuple[list[Integers], np.ndarray]:
    """For a stored model without subsets: each checkpoint's features, and what they explain."""
    sets = [np.flatnonzero(active & (model.importances > 0)) for active in model.path.active]
    return sets, (model.empty_loss - model.path.loss_of_active) / (abs(model.empty_loss) or 1)

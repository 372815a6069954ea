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
        sets, scores = _sets_of_an_earlier_release(models[0])
    else:
        subsets = combined_subsets(models, "DIBSelector")
        # A feature that shows nothing on held-out rows can have helped a subset only by luck.
        credible = (evidence.importance > 0) | np.equal(evidence.verdicts, COVERED)
        sets = [subset.features[credible[subset.features]] for subset in subsets]
        scores = np.array([subset.explained[0] for subset in subsets])
    good = scores >= np.nanmax(scores) - tolerance
    sizes = np.where(good, [len(features) for features in sets], np.inf)
    if not evidence.importance.any() and models[0].subsets is not None:
        return np.empty(0, dtype=np.intp)
    if evidence.importance.any() and tolerance < 1:  # a weak signal is still a signal
        sizes[sizes == 0] = np.inf
    return (
        sets[np.lexsort((-scores, sizes))[0]] if np.isfinite(sizes).any() else ranking(models)[:1]
    )


def _sets_of_an_earlier_release(model: Model) -> tuple[list[Integers], np.ndarray]:
    """The path's own sets and, from format 2, the heads of the ranking; and what each explains."""
    sets = [np.flatnonzero(active) for active in model.path.active]
    scores = (model.empty_loss - model.path.loss_of_active) / (abs(model.empty_loss) or 1)
    if model.fitted_format == 1:
        return sets, scores
    nested, ranked = model.evidence.nested_scores, ranking([model])
    credible = [model.importances[features].all() for features in sets]
    scores = np.append(np.where(credible, scores, np.nan), nested)
    return sets + [ranked[:count] for count in range(len(nested))], scores

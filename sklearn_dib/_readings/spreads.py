"""The spreads behind the prediction intervals of every checkpoint."""

from typing import Any

import numpy as np
import torch

from sklearn_dib._network.member import Member
from sklearn_dib._path.model import Model
from sklearn_dib._path.readings import reading
from sklearn_dib._path.training import Training
from sklearn_dib._progress import progress


@reading("spreads")
def read_spreads(model: Model, training: Training) -> tuple[Any]:
    """As in ``Model.spreads``."""
    evaluator, path, found = training.evaluator, model.path, []
    if evaluator.spread_fitter is None:
        return (None,)
    for checkpoint in progress(range(len(path)), "intervals"):
        members = training.swept.members_at(path.betas[checkpoint])
        active = path.active[checkpoint] | model.blueprint.is_given
        is_best = checkpoint == path.best()
        # A column may change the noise and not the mean. Only the full model pays to keep it.
        spreads = [evaluator.spreads(evaluator.test.outputs(members), active | is_best)]
        if is_best or np.any(path.feature_bits[checkpoint, ~active]):
            members = [Member(m.blueprint, m.only(active), torch.float32) for m in members]
            spreads.append(evaluator.spreads(evaluator.test.outputs(members), active))
        found.append(spreads)
    if model.parts:
        outputs = evaluator.test.outputs(training.swept.members())
        found.append([evaluator.spreads(outputs, np.ones(len(model.table.features), dtype=bool))])
    return (found,)

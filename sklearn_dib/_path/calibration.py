"""Stretch the best checkpoint's log odds, until they spread as far as they should.

The price of bits pulls every member towards the base rate, and so does averaging the members.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar

from sklearn_dib._network.member import Member
from sklearn_dib._path.measure import PathEvaluator
from sklearn_dib._path.model import Model

_PRIOR_STD, _BOUNDS = 0.15, (0.5, 2.0)  # of the gain, around 1


def calibrated(model: Model, evaluator: PathEvaluator) -> Model:
    """Temperature scaling (Guo et al., 2017) on held-out rows, which keeps the mean prediction."""
    likelihood, test, best = model.likelihood, evaluator.test, model.path.best()
    if not (likelihood.logarithm_of == "odds" and evaluator.folds.shuffled and model.held_out):
        return model
    stored = model.path.weights[best]
    members = (Member(model.blueprint, weights, torch.float32) for weights in stored)
    each = torch.stack([member.outputs(test.positions) for member in members]).double()
    held_out, mean = each[test.fold, np.arange(len(test.fold))], each.mean(dim=0)
    hessian: Any = likelihood.hessian(mean, test.encoded)
    curvature = torch.tensor(test.means.shares) * hessian.mean(dim=1).clamp(min=1e-6)
    centre = curvature @ mean / curvature.sum()
    # Only differences between classes count.
    held_out, mean, centre = (o - o.mean(-1, keepdim=True) for o in (held_out, mean, centre))
    of_one, of_mean = (float(curvature @ (o - centre).square().sum(1)) for o in (held_out, mean))
    if of_mean < 1e-9:
        return model
    n_units = test.means.n_units

    def cost(gain: float) -> float:
        # The members' mean has one member's signal with less of its noise. Its slope against the
        # target is higher by the ratio of their variances.
        outputs = centre + gain * of_mean / of_one * (held_out - centre)
        loss = float(test.means.shares @ test.losses(outputs[None])[0])
        return n_units * loss / likelihood.noise(loss) + ((gain - 1) / _PRIOR_STD) ** 2

    gain = float(minimize_scalar(cost, bounds=_BOUNDS, options={"xatol": 0.005}).x)
    weights = list(model.path.weights)
    weights[best] = [replace(w, gain=gain, shift=(1 - gain) * centre.numpy()) for w in stored]
    return replace(model, path=replace(model.path, weights=weights))

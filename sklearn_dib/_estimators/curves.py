"""Survival curves in the two forms that callers ask for: a table, or a function for each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from sklearn_dib._information import Floats
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._parameters import check_values, instance
from sklearn_dib._path.point import Point
from sklearn_dib._table.table import Positions


@dataclass(frozen=True, eq=False)
class SurvivalCurve:
    """One row's chance of surviving, as a function of time, like scikit-survival's.

    It is 1 before the first of the times ``x``, and ``y[i]`` from ``x[i]`` on.
    """

    x: Floats
    y: Floats

    domain = (0.0, np.inf)

    def __call__(self, times: Any) -> Any:
        steps = np.searchsorted(self.x, _read_times(times), side="right")
        chances = np.append(1.0, self.y)[steps]
        return chances if np.ndim(times) else chances[0]


def _read_times(times: Any) -> Floats:
    times = np.atleast_1d(times)
    if pd.api.types.infer_dtype(times.ravel()) == "boolean":
        raise ValueError(
            "times must be numbers, not booleans. For an array of the curves at unique_times_, "
            "pass return_array=True."
        )
    if pd.api.types.infer_dtype(times.ravel()).startswith(("timedelta", "date")):
        raise ValueError(
            "times holds dates or durations, but must be numbers in the units of y. For days, "
            "divide durations by pandas.Timedelta(days=1)."
        )
    times = times.astype(float)
    if times.ndim > 1 or not (times >= 0).all():
        raise ValueError("times must be a flat list of numbers, none negative or missing.")
    return times


def times_asked(likelihood: Any, times: Any, return_array: Any) -> Any:
    """The times to give an array at, or None for a function for each row."""
    check_values({"return_array": instance(bool | np.bool_, "a bool")}, return_array=return_array)
    return likelihood.times if times is None and return_array else times


def survival_function(points: Sequence[Point], positions: Sequence[Positions], times: Any) -> Any:
    """The models' mean curves: ``(rows, times)``, or without times a curve for each row."""
    likelihood: Any = points[0].model.likelihood  # the models saw the same rows
    reach = likelihood.reach if times is None else likelihood.reach_at(_read_times(times))

    def curves_of(point: Point, placed: Positions) -> Floats:
        return point.map_rows(
            lambda chunk: point.average(lambda outputs: likelihood.curves(outputs, reach), chunk),
            placed,
        )

    chances = np.asarray(sum(map(curves_of, points, positions))) / len(points)
    return _in_the_form_asked(chances, likelihood, times)


def proportional_curves(likelihood: Any, baseline: Any, ratios: Floats, times: Any) -> Any:
    """The same, for one curve's outputs and each row's hazard ratio."""
    reach = likelihood.reach if times is None else likelihood.reach_at(_read_times(times))
    with inference_mode():
        curve = likelihood.curves(torch.tensor(baseline)[None], reach).numpy()
    return _in_the_form_asked(curve ** ratios[:, None], likelihood, times)


def _in_the_form_asked(chances: Floats, likelihood: Any, times: Any) -> Any:
    if times is not None:
        return chances
    event_times = likelihood.times.copy()
    return np.array([SurvivalCurve(event_times, row) for row in chances], dtype=object)

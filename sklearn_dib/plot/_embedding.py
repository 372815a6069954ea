"""One feature's Gaussian codes, as ellipses, along the path."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._information import Floats
from sklearn_dib._labels import is_missing, spell
from sklearn_dib.plot._canvas import (
    COLOURS,
    add_note,
    axes_grid,
    ink,
    literal_legend,
    pyplot,
    reading_order,
    value_ticks,
)
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import caveat, model_of, sparse_bits

_MAX_NAMED = 12
_ANGLES = np.linspace(0, 2 * np.pi, 60)
_CIRCLE = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


@display_class
class EmbeddingDisplay:
    """The code of each value of a feature, at several points of the path.

    An ellipse spans one standard deviation, and the dashed circle is the prior. Values whose
    ellipses overlap are confused. Codes of more than two dimensions are projected onto the
    plane in which their means vary most. Build one with :meth:`from_estimator`.

    Parameters
    ----------
    feature : str
        The feature's name.
    codes : list of DataFrame
        Its ``value_codes`` for each panel.
    points : DataFrame
        ``beta``, ``total_kl`` and ``feature_kl`` for each panel.
    {note}

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        The panels.
    """

    feature: Hashable
    codes: list[pd.DataFrame]
    points: pd.DataFrame
    _: KW_ONLY
    note: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        feature: Hashable,
        *,
        max_bits: Sequence[float] | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the codes of a fitted model.

        Parameters
        ----------
        estimator : DIBRegressor, DIBClassifier or DIBSurvival
            The fitted model.
        feature : str
            The name of a feature or group.
        max_bits : list of float, optional
            Budgets of total KL, one a panel. By default, four points over which this
            feature's bits grow, up to the sparse point.
        {axes}
        """
        model = model_of(estimator)
        estimator.value_codes(feature)  # refuses an unknown feature by name
        path = estimator.information_path_.assign(feature_kl=estimator.feature_kl_[feature])
        if max_bits is None:
            held = path["feature_kl"][path["total_kl"] <= sparse_bits(model)]
            goals = held.max() * np.array([0.1, 0.3, 0.6, 1])
            rows = list(dict.fromkeys((held - goal).abs().idxmin() for goal in goals))
        else:
            rows = [model.path.fullest(budget) for budget in np.atleast_1d(max_bits)]
        points = path.loc[rows, ["beta", "total_kl", "feature_kl"]]
        codes = [estimator.at(beta=beta).value_codes(feature) for beta in points["beta"]]
        return cls(feature, codes, points, note=caveat(estimator)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display, on ``ax`` if it is given."""
        n_panels = len(self.codes)
        self.axes_ = axes_grid(ax, (1, n_panels), (2.5 * n_panels + 1.6, 3.1))[0]
        self.figure_ = self.axes_[0].figure
        order = reading_order(self.codes[0].index)
        values = self.codes[0].index[order]
        colours, plane = _colours(values), _plane(self.codes[-1])
        outlines = [_outlines(codes, plane)[order] for codes in self.codes]
        reach = 1.1 * max(np.abs(outlines).max(), 1.5)
        for axes, shapes, point in zip(self.axes_, outlines, self.points.itertuples(), strict=True):
            patches = [
                axes.fill(*shape, facecolor=(colour, 0.15), edgecolor=colour, lw=1.1)[0]
                for shape, colour in zip(shapes, colours, strict=True)
            ]
            axes.plot(*_CIRCLE, "--", color=ink(), lw=0.8)
            axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
            axes.set_title(f"{point.feature_kl:.2f} of {point.total_kl:.2f} bits of KL", size=10)
            axes.tick_params(labelsize=8, labelleft=axes is self.axes_[0])

        places, _ = value_ticks(list(values), _MAX_NAMED)
        texts = spell([values[place] for place in places])
        literal_legend(self.axes_[-1], [patches[place] for place in places], texts, self.feature)
        add_note(self.axes_[0], self.note, ax is None)
        return self


def _moments(codes: pd.DataFrame) -> tuple[Floats, Floats]:
    mean, std = codes.filter(like="mean_").to_numpy(), codes.filter(like="std_").to_numpy()
    if mean.shape[1] == 1:  # a second dimension that holds nothing is the prior's
        return np.hstack([mean, 0 * mean]), np.hstack([std, np.ones_like(std)])
    return mean, std


def _plane(codes: pd.DataFrame) -> Floats:
    """The two main directions of the means, ``(2, latent)``."""
    mean, _ = _moments(codes)
    return np.linalg.svd(mean * np.sqrt(codes[["share"]].to_numpy()))[2][:2]


def _outlines(codes: pd.DataFrame, plane: Floats) -> Floats:
    """Each value's ellipse, ``(values, 2, angles)``."""
    mean, std = _moments(codes)
    covariances = (plane * std[:, None] ** 2) @ plane.T
    return (mean @ plane.T)[:, :, None] + np.linalg.cholesky(covariances) @ _CIRCLE


def _colours(values: pd.Index) -> list[Any]:
    if len(values) < len(COLOURS):
        palette: Any = COLOURS
    else:
        palette = pyplot().get_cmap("viridis")(np.linspace(0, 0.95, len(values)))
    return ["#777" if is_missing(v) else colour for v, colour in zip(values, palette, strict=False)]

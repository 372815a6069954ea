"""Which features tell the same, and which tell more together."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._labels import shorten
from sklearn_dib._parameters import check_values, integer
from sklearn_dib._path.verdicts import UNPROVEN
from sklearn_dib.plot._canvas import GREY, LITERAL, TURNED, add_note, axes_grid
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import (
    beyond,
    caveat,
    doubtful_features,
    given_names,
    points_of,
    verdicts,
)

_LEAST_REACH = 0.05  # of the colours, so that a trifle never looks strong


@display_class
class OverlapDisplay:
    """A matrix of how far pairs of features tell the same, with what each explains alone.

    A pair is coloured only if its 95% interval leaves out zero, and neither feature could be
    chance. Build one with :meth:`from_estimator`.

    Parameters
    ----------
    overlaps : DataFrame
        An ``overlaps_``.
    alone : Series
        Each feature's ``explained_alone``, in the order in which to draw them.
    doubtful : list, optional
        The features that could be chance.
    given : list, optional
        The features that every figure is adjusted for.
    {note}

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    im_ : matplotlib AxesImage
        The coloured cells.
    """

    overlaps: pd.DataFrame
    alone: pd.Series
    _: KW_ONLY
    doubtful: Sequence[Hashable] = ()
    given: Sequence[Hashable] = ()
    note: str = ""

    @classmethod
    def from_estimator(cls, estimator: Any, *, max_features: int = 12, ax: Any = None) -> Self:
        """Draw the overlaps of a fitted model.

        Parameters
        ----------
        {estimator}
        max_features : int, default=12
            How many features to draw: those that explain most, alone or in a pair.
        {ax}
        """
        points_of(estimator)
        overlaps, summary = estimator.overlaps_, estimator.feature_summary_
        judged, alone = verdicts(summary), summary["explained_alone"]
        most = dict(alone.dropna().items()) if overlaps.empty else {}
        for first, second, overlap in overlaps.iloc[:, :3].itertuples(index=False):
            for name in (first, second):
                most[name] = max(most.get(name, alone[name]), -overlap)
        order = sorted(most, key=lambda name: (judged[name] == UNPROVEN, -most[name]))
        display = cls(
            overlaps,
            alone.iloc[[alone.index.get_loc(name) for name in order]],
            doubtful=doubtful_features(estimator),
            given=given_names(estimator),
            note=caveat(estimator),
        )
        return display.plot(ax, max_features=max_features)

    def plot(self, ax: Any = None, *, max_features: int = 12) -> Self:
        """Draw the display. The parameters are those of :meth:`from_estimator`."""
        check_values({"max_features": integer(1)}, max_features=max_features)
        alone = self.alone.iloc[:max_features]
        matrix, side = self._clear_overlaps(list(alone.index)), 0.42 * len(alone) + 2.6
        self.ax_ = axes = axes_grid(ax, (1, 1), (max(side + 1.4, 6.4), max(side, 4.2))).item()
        self.figure_, reach = axes.figure, np.abs(np.nan_to_num(matrix)).max(initial=_LEAST_REACH)
        self.im_ = axes.imshow(matrix, cmap="PuOr_r", vmin=-reach, vmax=reach)
        text = {"ha": "center", "va": "center", "size": 8}
        box = {"facecolor": "#eeeeee", "edgecolor": "none", "pad": 2}
        for (row, column), value in np.ndenumerate(matrix):
            if row == column:
                figure = _points(alone.iloc[row])
                axes.text(row, row, figure, color="black", bbox=box, weight="bold", **text)
            elif not np.isnan(value):
                colour = "white" if abs(value) > 0.6 * reach else "black"
                axes.text(column, row, _points(value), color=colour, **text)
        places, names = np.arange(len(alone)), list(map(shorten, alone.index))
        axes.set_xticks(places, names, size=9, **TURNED, **LITERAL)
        axes.set_yticks(places, names, size=9, **LITERAL)
        axes.hlines(places[1:] - 0.5, -0.5, len(alone) - 0.5, GREY, lw=0.4)
        axes.vlines(places[1:] - 0.5, -0.5, len(alone) - 0.5, GREY, lw=0.4)
        bar = self.figure_.colorbar(
            self.im_, ax=axes, shrink=0.8, format=lambda v, _: f"{100 * v:g}"
        )
        bar.set_label("← more together      overlap      the same →", size=9)
        title = f"Per cent explained twice by each pair{beyond(self.given, ', ')}"
        key = "Bold: explained alone. Blank: no clear overlap."
        axes.set_title(f"{title}\n{key}", size=9, **LITERAL)
        add_note(axes, self.note, ax is None)
        return self

    def _clear_overlaps(self, names: list[Hashable]) -> np.ndarray:
        matrix = np.full((len(names), len(names)), np.nan)
        for first, second, overlap, low, high, *_ in self.overlaps.itertuples(index=False):
            drawn = all(name in names and name not in self.doubtful for name in (first, second))
            if drawn and not low <= 0 <= high:
                places = names.index(first), names.index(second)
                matrix[places] = matrix[places[::-1]] = overlap
        return matrix


def _points(share: float) -> str:
    return f"{round(100 * share, int(abs(share) < 0.0995)) + 0:g}".replace("-", "−")

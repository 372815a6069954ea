"""What the best few features explain, and which they are."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._labels import shorten
from sklearn_dib._parameters import check_values, integer
from sklearn_dib.plot._canvas import COLOURS, GREY, LITERAL, add_note, axes_grid, ink, label_rows
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import beyond, caveat, doubtful_features, given_names, points_of


@display_class
class SubsetPathDisplay:
    """What the best subset of each size explains, above a grid of which features are in it.

    Build one with :meth:`from_estimator`.

    Parameters
    ----------
    path : DataFrame
        A ``subset_path_``.
    doubtful : list, optional
        The features that could be chance. They are drawn in grey.
    given : list, optional
        The features that every subset has besides.
    {note}

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the curve.
    feature_ax_ : matplotlib Axes
        The axes of the grid.
    line_ : matplotlib Line2D
        The curve.
    """

    path: pd.DataFrame
    _: KW_ONLY
    doubtful: Sequence[Hashable] = ()
    given: Sequence[Hashable] = ()
    note: str = ""

    @classmethod
    def from_estimator(cls, estimator: Any, *, max_features: int = 10, ax: Any = None) -> Self:
        """Draw the subset path of a fitted model.

        Parameters
        ----------
        {estimator}
        max_features : int, default=10
            The largest subset to draw. The model with all features is always drawn.
        ax : matplotlib Axes, or two of them, optional
            Where to draw the curve and the grid.
        """
        points_of(estimator)
        display = cls(
            estimator.subset_path_,
            doubtful=doubtful_features(estimator),
            given=given_names(estimator),
            note=caveat(estimator),
        )
        return display.plot(ax, max_features=max_features)

    def plot(self, ax: Any = None, *, max_features: int = 10) -> Self:
        """Draw the display. The parameters are those of :meth:`from_estimator`."""
        check_values({"max_features": integer(1)}, max_features=max_features)
        shown = self.path[self.path["n_features"] <= max_features]
        names = list(dict.fromkeys(name for listed in shown["features"] for name in listed))
        heights = [2.6, 0.22 * len(names) + 0.2]
        grid = axes_grid(ax, (2, 1), (7, sum(heights) + 1), height_ratios=heights)
        self.ax_, self.feature_ax_ = grid.ravel()
        self.figure_ = self.ax_.figure
        self._draw_curve(shown)
        self._draw_grid(shown, names)
        for axes in grid.ravel():
            axes.set_xlim(-0.5, len(shown) - 0.5)
            axes.set_xticks(range(len(shown)), shown["n_features"])
            axes.spines[["top", "right"]].set_visible(False)
        add_note(self.ax_, self.note, ax is None)
        return self

    def _draw_curve(self, shown: pd.DataFrame) -> None:
        axes, places, whole = self.ax_, np.arange(len(shown)), self.path.iloc[-1]
        [self.line_] = axes.plot(places, shown["explained"], "o-", color=COLOURS[0])
        self.line_.set_label("the best subset")
        if tested := shown["explained_low"].notna().all():
            band = {"color": COLOURS[0], "alpha": 0.15, "lw": 0, "label": "95% interval"}
            axes.fill_between(places, shown["explained_low"], shown["explained_high"], **band)
        everything = f"all {whole['n_features']:,} features"
        axes.axhline(whole["explained"], color=ink(), ls="--", lw=1, label=everything)
        axes.axhline(0, color=GREY, lw=0.8, zorder=0)
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.set_ylabel(f"Explained, on {'held-out' if tested else 'training'} rows")
        axes.legend(frameon=False, fontsize=8, ncols=3, loc="lower right", bbox_to_anchor=(1, 1))

    def _draw_grid(self, shown: pd.DataFrame, names: list[Hashable]) -> None:
        axes = self.feature_ax_
        for place, listed in enumerate(shown["features"]):
            colours = [GREY if name in self.doubtful else COLOURS[0] for name in listed]
            rows = list(map(names.index, listed))
            axes.scatter([place] * len(rows), rows, 36, colours, zorder=2)
        label_rows(axes, list(map(shorten, names)), size=9)
        axes.grid(axis="y", color=GREY, lw=0.4)
        grey = "\nGrey: the feature could be chance" * any(name in self.doubtful for name in names)
        axes.set_xlabel(f"Number of features{beyond(self.given, ', ')}{grey}", **LITERAL)

"""Importances with their intervals, coloured by how sure they are."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._labels import shorten
from sklearn_dib._parameters import check_values, integer
from sklearn_dib._path.verdicts import COVERED, GIVEN, NEEDED, SHARED, UNPROVEN
from sklearn_dib.plot._canvas import COLOURS, GREY, LITERAL, add_note, axes_grid, ink, label_rows
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import UNTESTED, beyond, caveat, ranked_summary, verdicts

_STYLES = {
    NEEDED: (COLOURS[0], "needed: no other column can replace it"),
    SHARED: (COLOURS[5], "shared: others may tell the same"),
    COVERED: (COLOURS[4], "covered: the model has it from others"),
    UNPROVEN: (GREY, "unproven: could be chance"),
    UNTESTED: (GREY, "not tested"),
}


@display_class
class ImportanceDisplay:
    """Each feature's importance with its 95% interval, and whether it could be chance.

    Colours control the false discovery rate over all features at 5%. Build one with
    :meth:`from_estimator`.

    Parameters
    ----------
    summary : DataFrame
        A ``feature_summary_``, in the order in which to draw it.
    {note}

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    bars_ : matplotlib BarContainer
        One bar a feature.
    """

    summary: pd.DataFrame
    _: KW_ONLY
    note: str = ""

    @classmethod
    def from_estimator(cls, estimator: Any, *, max_features: int = 20, ax: Any = None) -> Self:
        """Draw the importances of a fitted model.

        Parameters
        ----------
        {estimator}
        max_features : int, default=20
            How many of the most important features to draw.
        {ax}
        """
        display = cls(ranked_summary(estimator), note=caveat(estimator))
        return display.plot(ax, max_features=max_features)

    def plot(self, ax: Any = None, *, max_features: int = 20) -> Self:
        """Draw the display. The parameters are those of :meth:`from_estimator`."""
        check_values({"max_features": integer(1)}, max_features=max_features)
        judged = self.summary.assign(verdict=verdicts(self.summary).to_numpy())
        given = judged.index[judged["verdict"] == GIVEN]
        judged = judged[judged["verdict"] != GIVEN]
        shown, rest = judged.iloc[:max_features], judged.iloc[max_features:]
        self.ax_ = axes = axes_grid(ax, (1, 1), (7.2, 0.28 * len(shown) + 1.6)).item()
        self.figure_, places = axes.figure, np.arange(len(shown))
        colours = [_STYLES[verdict][0] for verdict in shown["verdict"]]
        self.bars_ = axes.barh(places, shown["importance"], color=colours, height=0.7)
        found = self.summary["importance"].any()
        if found:  # a share of no gain could be anything
            axes.hlines(places, shown["importance_low"], shown["importance_high"], ink(), lw=1.2)
        label_rows(axes, list(map(_label, shown.index, shown["stand_in"])))
        axes.set_xlim(0, None if found else 1)
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")

        tested = UNTESTED not in set(shown["verdict"])
        label = "Share of the held-out gain, with a 95% interval"
        label = label if tested else "Share of the area under the KL"
        if len(rest):
            label += f"\n{len(rest):,} more features hold {rest['importance'].sum():.1%}"
        axes.set_xlabel(label + beyond(given, "\n"), **LITERAL)
        # Its bar is short or absent, so a mark shows that it is not noise.
        covered = places[shown["verdict"] == COVERED]
        axes.scatter(
            0 * covered, covered, 30, _STYLES[COVERED][0], marker="D", clip_on=False, zorder=3
        )
        firsts = {v: self.bars_[list(shown["verdict"]).index(v)] for v in shown["verdict"]}
        kinds = [verdict for verdict in _STYLES if verdict in firsts]
        above = {"loc": "lower right", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": 8}
        texts = [_STYLES[kind][1] for kind in kinds]
        axes.legend([firsts[kind] for kind in kinds], texts, ncols=2, columnspacing=1, **above)
        add_note(axes, self.note, ax is None)
        return self


def _label(name: Any, stand_in: Any) -> str:
    return shorten(name) if stand_in is None else f"{shorten(name)} (≈ {shorten(stand_in, 16)})"

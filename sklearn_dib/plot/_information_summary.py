"""What each feature tells alone, beside what it alone tells."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._labels import shorten
from sklearn_dib._parameters import check_values, integer
from sklearn_dib._path.model import NotStoredError
from sklearn_dib.plot._canvas import COLOURS, LITERAL, add_note, axes_grid, ink, label_rows
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import beyond, caveat, given_names

_KINDS = {
    "alone": (COLOURS[5], -0.19, "alone: what it tells by itself"),
    "unique": (COLOURS[0], 0.19, "unique: what it adds to all the others"),
}


@display_class
class InformationSummaryDisplay:
    """By feature, its information about the target: alone, and given all the other features.

    A long first bar over a short second one is a feature that others repeat. The reverse is one
    that tells only together with others. Build one with :meth:`from_estimator`.

    Parameters
    ----------
    summary : DataFrame
        An ``information_summary_``, in the order in which to draw it.
    entropy : float, default=nan
        That of the target, in bits.
    given : list, optional
        The features that every figure is adjusted for.
    {note}

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    bars_ : dict of matplotlib BarContainer
        Under "alone" and "unique", one bar a feature.
    """

    summary: pd.DataFrame
    _: KW_ONLY
    entropy: float = np.nan
    given: Sequence[Hashable] = ()
    note: str = ""

    @classmethod
    def from_estimator(cls, estimator: Any, *, max_features: int = 15, ax: Any = None) -> Self:
        """Draw the information of a fitted model's features.

        Parameters
        ----------
        {estimator}
        max_features : int, default=15
            How many features to draw: those that tell most, in either way.
        {ax}
        """
        summary = estimator.information_summary_.dropna(subset="alone")
        if summary.empty:
            raise NotStoredError(
                "This model has no bits about the target: all its features are given, or the "
                "release that fitted it did not store them. Fit it again."
            )
        order = np.argsort(-summary[list(_KINDS)].max(axis=1).to_numpy(), kind="stable")
        return cls(
            summary.iloc[order],
            entropy=estimator.target_entropy_,
            given=given_names(estimator),
            note=caveat(estimator),
        ).plot(ax, max_features=max_features)

    def plot(self, ax: Any = None, *, max_features: int = 15) -> Self:
        """Draw the display. The parameters are those of :meth:`from_estimator`."""
        check_values({"max_features": integer(1)}, max_features=max_features)
        shown = self.summary.iloc[:max_features]
        self.ax_ = axes = axes_grid(ax, (1, 1), (7.2, 0.4 * len(shown) + 1.5)).item()
        self.figure_, self.bars_, places = axes.figure, {}, np.arange(len(shown))
        for kind, (colour, offset, label) in _KINDS.items():
            rows = places + offset
            self.bars_[kind] = axes.barh(rows, shown[kind], 0.36, color=colour, label=label)
            axes.hlines(rows, shown[f"{kind}_low"], shown[f"{kind}_high"], ink(), lw=1.2)
        label_rows(axes, list(map(shorten, shown.index)))
        axes.set_xlim(0, max(axes.get_xlim()[1], 0.05))
        label = f"Information about the target{beyond(self.given, ' ')} (bits), with a 95% interval"
        if np.isfinite(self.entropy):
            label += f"\nThe target's entropy is {self.entropy:.3g} bits."
        axes.set_xlabel(label, **LITERAL)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize=8)
        add_note(axes, self.note, ax is None)
        return self

"""The pairs of features that work together, and the joint effect of one pair."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._labels import shorten, spell
from sklearn_dib._parameters import check_values, integer
from sklearn_dib._readings.effects import joint_effect
from sklearn_dib._readings.interactions import interactions
from sklearn_dib.plot._canvas import (
    COLOURS,
    LITERAL,
    add_note,
    axes_grid,
    label_values,
    literal_legend,
    n_joined,
    reading_order,
)
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import caveat, points_of, prediction_name

_MAX_LINES = 6
# The axis of strengths is at least this long, so that a trifle does not look like much.
_LEAST_REACH = 0.05


@display_class
class InteractionDisplay:
    """Pairs of features by the strength of their interaction, beside one pair's joint effect.

    Build one with :meth:`from_estimator`.

    Parameters
    ----------
    interactions : DataFrame
        What ``interactions`` gives.
    pair : (str, str) or None
        The features whose joint effect is drawn.
    joint : DataFrame or None
        The mean prediction with both set: the first down, the second across.
    label : str, default="prediction"
        What is predicted.
    {note}

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        The ranking, then the joint effect.
    """

    interactions: pd.DataFrame
    pair: Sequence[Hashable] | None
    joint: pd.DataFrame | None
    _: KW_ONLY
    label: str = "prediction"
    note: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        pair: Sequence[Hashable] | None = None,
        target: Any = None,
        max_pairs: int = 10,
        sample_weight: Any = None,
        ax: Any = None,
    ) -> Self:
        """Draw the interactions of a fitted model.

        Parameters
        ----------
        {estimator}
        X : array-like or DataFrame
            Rows that stand for the distribution of the features.
        pair : (str, str), optional
            Whose joint effect to draw. By default, the strongest pair's.
        {target}
        max_pairs : int, default=10
            How many pairs to rank.
        {sample_weight}
        ax : matplotlib Axes, or two of them, optional
            Where to draw.
        """
        model = points_of(estimator)[0].model
        if pair is not None:
            pair = model.table.select(pair)
            if len(pair) != 2 or pair[0] == pair[1]:
                raise ValueError(f"pair must name two different features; got {pair}.")
        points, frame, weights = estimator._read_weighted(X, sample_weight)
        column = model.target.column(target)
        ranked, joint = interactions(points, frame, weights, column), None
        if pair is None and len(ranked):
            pair = [ranked["feature_1"].iloc[0], ranked["feature_2"].iloc[0]]
        if pair is not None:
            joint = model.likelihood.shown_sign * joint_effect(points, frame, weights, pair, column)
        label = prediction_name(model, target)
        display = cls(ranked, pair, joint, label=label, note=caveat(estimator))
        return display.plot(ax, max_pairs=max_pairs)

    def plot(self, ax: Any = None, *, max_pairs: int = 10) -> Self:
        """Draw the display. The parameters are those of :meth:`from_estimator`."""
        check_values({"max_pairs": integer(1)}, max_pairs=max_pairs)
        self.axes_ = axes_grid(ax, (1, 2), (10, 3.9), width_ratios=[2, 3])[0]
        self.figure_ = self.axes_[0].figure
        self._draw_ranking(self.axes_[0], self.interactions.head(max_pairs))
        if self.joint is None or self.pair is None:
            self.axes_[1].set_axis_off()
            self.axes_[1].text(0.5, 0.5, "The model uses fewer than two features.", ha="center")
        elif self.joint.shape[0] < self.joint.shape[1]:
            self._draw_joint(self.axes_[1], self.joint, *self.pair)
        else:
            self._draw_joint(self.axes_[1], self.joint.T, *self.pair[::-1])
        add_note(self.axes_[0], self.note, ax is None)
        return self

    def _draw_ranking(self, axes: Any, shown: pd.DataFrame) -> None:
        pairs = list(zip(shown["feature_1"], shown["feature_2"], strict=True))
        colours = [COLOURS[set(pair) == set(self.pair or ())] for pair in pairs]
        axes.barh(range(len(pairs)), shown["strength"], color=colours, height=0.7)
        names = [f"{shorten(first, 16)} × {shorten(second, 16)}" for first, second in pairs]
        axes.set_yticks(range(len(pairs)), names, size=9, **LITERAL)
        axes.set_xlim(0, 1.05 * max([_LEAST_REACH, *shown["strength"]]))
        axes.set(ylim=(max(len(pairs), 3) - 0.4, -0.6), xlabel="Share of the model's variance")
        axes.spines[["top", "right"]].set_visible(False)

    def _draw_joint(self, axes: Any, joint: pd.DataFrame, down: Hashable, across: Hashable) -> None:
        joint = joint.iloc[reading_order(joint.index), reading_order(joint.columns)]
        label, joined = shorten(self.label, 34), n_joined(joint.columns)
        if len(joint) <= _MAX_LINES:
            places, lines = np.arange(joint.shape[1]), []
            for colour, effect in zip(COLOURS, joint.to_numpy(), strict=False):
                axes.plot(places[:joined], effect[:joined], color=colour)
                lines += axes.plot(places, effect, "o", ms=3 if joined else 6, color=colour)
            literal_legend(axes, lines, spell(list(joint.index)), down)
            axes.set_ylabel(label, **LITERAL)
            axes.spines[["top", "right"]].set_visible(False)
        else:
            image = axes.imshow(joint, aspect="auto", origin="lower", interpolation="nearest")
            axes.figure.colorbar(image, ax=axes).set_label(label, **LITERAL)
            label_values(axes.yaxis, joint.index)
            axes.set_ylabel(shorten(down), **LITERAL)
        label_values(axes.xaxis, joint.columns)
        axes.set_xlabel(shorten(across), **LITERAL)

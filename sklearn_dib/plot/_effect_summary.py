"""A forest plot of the estimated effects."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._inference.contrasts import standardised
from sklearn_dib._labels import shorten, significant, spell
from sklearn_dib._parameters import check_values, integer
from sklearn_dib._path.model import Model
from sklearn_dib._path.verdicts import SIGNAL_LEVEL
from sklearn_dib._readings.effect_summary import ENDS
from sklearn_dib._table.columns import NumberColumn
from sklearn_dib.plot._canvas import COLOURS, LITERAL, add_note, axes_grid, ink, label_ratios
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import estimates_for, points_of, prediction_name, ranked_features

_WIDEST = 4.0  # times the usual reach of an interval; a wider one runs off the axis


@display_class
class EffectSummaryDisplay:
    """Each adjusted effect with its 95% interval: a forest plot of ``effect_summary_``.

    A number's effect is drawn for a round step of about its standard deviation, which its label
    states. Build one with :meth:`from_estimator`.

    Parameters
    ----------
    summary : DataFrame
        Rows of an ``effect_summary_`` for one target, in the order in which to draw them.
    steps : dict, optional
        For each number, the step to draw and its unit, such as ``(10, " days")``. By default, 1.
    label : str, default="effect"
        The title of the axis.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes. Where there are ratios, it runs along their logarithms.
    points_ : matplotlib PathCollection
        The estimates.
    """

    summary: pd.DataFrame
    _: KW_ONLY
    steps: Any = None
    label: str = "effect"

    def __post_init__(self) -> None:
        self.steps = self.steps or {}

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        features: Sequence[Hashable] | None = None,
        target: Any = None,
        max_rows: int = 30,
        ax: Any = None,
    ) -> Self:
        """Draw the effects that a fit estimated.

        Parameters
        ----------
        {estimator}
        features : list, optional
            Names of features. By default, all, the most important first.
        {target}
        max_rows : int, default=30
            How many effects to draw.
        {ax}
        """
        model, summary = points_of(estimator)[0].model, estimator.effect_summary_
        names = ranked_features(estimator) if features is None else model.table.select(features)
        summary = estimates_for(summary, model, model.target.column(target))
        ranks = summary["feature"].map({name: rank for rank, name in enumerate(names)}).dropna()
        summary = summary.loc[ranks.sort_values(kind="stable").index]
        if summary.empty:
            raise ValueError("None of these features has an estimated effect to draw.")
        label = f"Change in {prediction_name(model, target)}"
        if kind := model.likelihood.logarithm_of:
            subject = prediction_name(model, target, link=True).partition(f"log {kind} ")[2]
            label = f"{kind.capitalize()} ratio {subject}".strip()
        slopes = summary["feature"][summary["level"].isna()]
        steps = {name: _round_step(model, name) for name in slopes}
        return cls(summary, steps=steps, label=label).plot(ax, max_rows=max_rows)

    def plot(self, ax: Any = None, *, max_rows: int = 30) -> Self:
        """Draw the display. The parameters are those of :meth:`from_estimator`."""
        check_values({"max_rows": integer(1)}, max_rows=max_rows)
        shown, has_ratios = self.summary.iloc[:max_rows], "ratio" in self.summary
        labels, steps = zip(*map(self._label_and_step, shown.itertuples()), strict=True)
        figures = shown[[f"estimate{end}" for end in ENDS]].to_numpy().T * steps
        self.ax_ = axes = axes_grid(ax, (1, 1), (8, 0.28 * len(shown) + 1.3)).item()
        self.figure_, places = axes.figure, np.arange(len(shown))
        low, high = _limits(figures)
        axes.axvline(0, color=ink(), lw=0.8)
        axes.hlines(places, *figures[1:].clip(low, high), COLOURS[0], lw=1.5)
        faces = [COLOURS[0] if p < SIGNAL_LEVEL else axes.get_facecolor() for p in shown["p_value"]]
        self.points_ = axes.scatter(figures[0], places, 28, faces, edgecolors=COLOURS[0], zorder=3)
        label = f"{shorten(self.label, 50)}, with a 95% interval"
        if has_ratios:
            label_ratios(axes.xaxis, low, high, 0, label)
        axes.set_xlabel(label, **LITERAL)
        axes.set(xlim=(low, high), ylim=(len(shown) - 0.4, -0.6))
        axes.set_yticks(places, labels, size=9, **LITERAL)
        side = axes.secondary_yaxis("right")
        side.set_yticks(places, [_in_figures(row, has_ratios) for row in figures.T], size=9)
        for each in (axes, side):
            each.tick_params(axis="y", length=0)
            each.spines[["top", "right", "left"]].set_visible(False)
        n_more = len(self.summary) - len(shown)
        key = "Adjusted for all other columns, which makes nothing causal."
        add_note(axes, "", ax is None, key + f" {n_more:,} more are not shown." * bool(n_more))
        return self

    def _label_and_step(self, row: Any) -> tuple[str, float]:
        name = shorten(row.feature, 22)
        if pd.isna(row.level):
            step, unit = self.steps.get(row.feature, (1, ""))
            return f"{name}, per {significant(step, 1, ',')}{unit}", step
        level, reference = (shorten(text, 16) for text in spell([row.level, row.reference]))
        return f"{name}: {level} vs {'the mean' if pd.isna(row.reference) else reference}", 1


def _round_step(model: Model, name: Hashable) -> tuple[float, str]:
    column = model.table.columns[model.table.features[name][0]]
    assert isinstance(column, NumberColumn)
    step = 10.0 ** round(np.log10(standardised(column)[1]))
    step = max(step, 1) if column.whole else step
    return float(step), "" if column.scale.content == "numbers" else " day" + "s" * int(step != 1)


def _limits(figures: np.ndarray) -> tuple[float, float]:
    """Room for 0 and for every interval but the boundless ones."""
    reach = np.nan_to_num(np.abs(figures[1:]).max(axis=0), nan=0, posinf=0)
    usual = np.quantile(reach[reach > 0], 0.75, method="lower") if reach.any() else 1
    ends = np.append(figures[1:, (reach > 0) & (reach <= _WIDEST * usual)], 0)
    margin = 0.05 * (np.ptp(ends) or 1)
    return ends.min() - margin, ends.max() + margin


def _in_figures(figures: np.ndarray, as_ratios: bool) -> str:
    if np.isnan(figures[0]):
        return "determined by other columns"
    if as_ratios and np.ptp(figures) > np.log(1e6):
        return "the rows cannot tell"
    figures = np.exp(figures) if as_ratios else figures
    return "{:.3g} ({:.3g} to {:.3g})".format(*figures).replace("-", "−")

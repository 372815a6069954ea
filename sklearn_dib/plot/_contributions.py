"""Why rows are predicted high or low: steps for one row, a swarm for many."""

from collections.abc import Hashable
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._labels import shorten, significant, spell
from sklearn_dib._parameters import NONE, check_values, integer
from sklearn_dib._readings.contributions import contributions, linked_predictions
from sklearn_dib._readings.predictors import predictions_for, some_rows
from sklearn_dib._table.columns import NumberColumn
from sklearn_dib._table.rows import spread_sample
from sklearn_dib._table.table import Table
from sklearn_dib.plot._canvas import (
    COLOURS,
    GREY,
    LITERAL,
    add_note,
    axes_grid,
    ink,
    label_ratios,
    label_rows,
    pyplot,
)
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import caveat, points_of, prediction_name, ratio_name

_DRAWN_ROWS, _SWARM_BINS = 500, 40
_RULES = {"row": NONE | integer(0), "max_features": integer(1)}


@display_class
class ContributionDisplay:
    """What each feature adds to a prediction: as steps for one row, as a swarm for several.

    Build one with :meth:`from_estimator`.

    Parameters
    ----------
    contributions : DataFrame
        What ``contributions`` gives.
    values : DataFrame
        The features' values in the same rows: numbers as numbers, and all else as text.
    baseline : float
        A prediction less its row's sum.
    label : str, default="prediction"
        What is predicted.
    ratio : str, default=""
        On the link scale, the name of the ratios on a second axis, such as "odds ratio".
    {note}

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    """

    contributions: pd.DataFrame
    values: pd.DataFrame
    baseline: float
    _: KW_ONLY
    label: str = "prediction"
    ratio: str = ""
    note: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        row: int | None = None,
        target: Any = None,
        scale: str = "prediction",
        max_features: int = 10,
        sample_weight: Any = None,
        ax: Any = None,
    ) -> Self:
        """Explain rows, and draw the result.

        Parameters
        ----------
        {estimator}
        X : array-like or DataFrame
            The rows. Past 500, a sample is drawn.
        row : int, optional
            Draw only the row at this position.
        {target}
        scale : {"prediction", "link"}, default="prediction"
            With "link", the axis has log odds, log rates or log hazards, and a second one gives
            their ratios. Otherwise, a survival model is shown as the mean survival time.
        max_features : int, default=10
            How many features to name. The rest are summed.
        {sample_weight}
        {ax}
        """
        check_values(_RULES, row=row)
        model = points_of(estimator)[0].model
        single = row is not None or len(X) == 1  # which is no average, and needs no weights
        points, frame, weights = estimator._read_weighted(X, 1 if single else sample_weight)
        column, link = model.target.column(target), model.uses_link(scale)
        if row is not None and row >= len(frame):
            raise ValueError(f"row={row} is past the {len(frame)} rows of X.")
        frame = _swarm_rows(frame, weights) if row is None else frame.iloc[[row]]
        sign = 1 if link else model.likelihood.shown_sign
        found = sign * contributions(points, frame, column, link)
        if link:
            first = linked_predictions(points, frame[:1], column)[0]
        else:
            first = predictions_for(points, frame[:1])[0, column]
        values = _values(model.table, frame)
        return cls(
            pd.DataFrame(found, frame.index, values.columns),
            values,
            float(sign * first - found[0].sum()),
            label=prediction_name(model, target, link),
            ratio=ratio_name(model, link),
            note=caveat(estimator),
        ).plot(ax, max_features=max_features)

    def plot(self, ax: Any = None, *, max_features: int = 10) -> Self:
        """Draw the display. The parameters are those of :meth:`from_estimator`."""
        check_values(_RULES, max_features=max_features)
        found = self.contributions.to_numpy()
        order = np.argsort(-np.abs(found).mean(axis=0), kind="stable")
        named, rest = order[:max_features], order[max_features:]
        names, parts = list(map(shorten, self.contributions.columns[named])), found[:, named]
        if len(rest):
            names.append(f"the other {len(rest):,}")
            parts = np.column_stack([parts, found[:, rest].sum(axis=1)])
        self.ax_ = axes = axes_grid(ax, (1, 1), (7, 0.36 * len(names) + 1.5)).item()
        self.figure_, values = axes.figure, self.values.iloc[:, named]
        if len(found) == 1:
            for place, (_, column) in enumerate(values.items()):
                names[place] += f" = {shorten(spell(column.tolist())[0], 20)}"
            self._draw_steps(parts[0])
        else:
            self._draw_swarm(parts, values)
        if self.ratio:
            centre = self.baseline if len(found) == 1 else 0
            top = axes.secondary_xaxis("top").xaxis
            low, high = axes.get_xlim()
            label_ratios(top, low, high, centre, f"{self.ratio} to the baseline")
        label_rows(axes, names)
        add_note(axes, self.note, ax is None)
        return self

    def _draw_steps(self, parts: Any) -> None:
        axes, ends = self.ax_, self.baseline + parts[::-1].cumsum()[::-1]
        colours = [COLOURS[int(part > 0)] for part in parts]
        bars = axes.barh(range(len(parts)), parts, 0.7, left=ends - parts, color=colours)
        labels = ["+" * (not np.signbit(part)) + significant(part, 3, ",") for part in parts]
        axes.bar_label(bars, labels, padding=3, size=9)
        axes.axvline(self.baseline, color=GREY, ls=":", zorder=0)
        axes.use_sticky_edges = False
        axes.margins(x=0.17)
        start, end = (significant(value, 4, ",") for value in (self.baseline, ends[0]))
        axes.set_title(f"From a baseline of {start} to {end}", size=10)
        axes.set_xlabel(shorten(self.label, 60), **LITERAL)

    def _draw_swarm(self, parts: Any, values: pd.DataFrame) -> None:
        axes, rng = self.ax_, np.random.default_rng(0)
        shades = pyplot().get_cmap("coolwarm").with_extremes(bad="#777")
        edges = np.linspace(parts.min(), parts.max(), _SWARM_BINS)
        ranks = np.full(parts.shape, np.nan)
        for place, (_, column) in enumerate(values.items()):
            if column.dtype.kind in "fiumM":
                ranks[:, place] = column.rank(pct=True)
        for place, (sizes, rank) in enumerate(zip(parts.T, ranks.T, strict=True)):
            bins = np.searchsorted(edges, sizes)
            crowd = np.bincount(bins)[bins]
            heights = place + 0.38 * rng.uniform(-1, 1, len(sizes)) * crowd / crowd.max()
            dots = axes.scatter(
                sizes, heights, 9, rank, cmap=shades, vmin=0, vmax=1, lw=0, plotnonfinite=True
            )
        axes.axvline(0, color=ink(), lw=0.6, zorder=0)
        bar = axes.figure.colorbar(dots, ax=axes, aspect=30, label="Value (grey: no number)")
        bar.set_ticks([0, 1], labels=["low", "high"])
        axes.set_xlabel(f"Contribution to {shorten(self.label, 40)}", **LITERAL)


def _swarm_rows(frame: pd.DataFrame, weights: Any) -> pd.DataFrame:
    """Every dot stands for the same weight, so a heavy row gets several."""
    if weights is None or not np.ptp(weights):
        return some_rows(frame, _DRAWN_ROWS)
    picks, shares = spread_sample(weights, _DRAWN_ROWS, always=True)
    return frame.iloc[np.repeat(picks, np.rint(shares * _DRAWN_ROWS).astype(int))]


def _values(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    def values_of(name: Hashable) -> Any:
        first, *others = table.features[name]
        column, values = table.columns[first], frame.iloc[:, first]
        if others:
            return spell(list(frame.iloc[:, [first, *others]].itertuples(index=False, name=None)))
        if isinstance(column, NumberColumn) and column.scale.content == "numbers":
            return column.scale.to_numbers(values, column.name) + column.scale.origin
        return values.array if isinstance(column, NumberColumn) else spell(values.tolist())

    values = pd.DataFrame(dict(enumerate(map(values_of, table.feature_names))))
    return values.set_axis(table.feature_labels, axis=1).set_axis(frame.index)

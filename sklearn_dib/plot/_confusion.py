"""Confusion matrices in a grid: features across, bit budgets down."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY
from textwrap import wrap
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._information import ACTIVE_BITS
from sklearn_dib._labels import shorten
from sklearn_dib._table.knots import MAX_SHOWN
from sklearn_dib.plot._canvas import (
    COLOURS,
    LITERAL,
    add_note,
    axes_grid,
    n_joined,
    reading_order,
    value_ticks,
)
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import (
    caveat,
    model_of,
    prediction_name,
    ranked_features,
    shown_effects,
    sparse_bits,
)

_DEFAULT_FEATURES = 6
_NUMBER_TICKS, _LEVEL_TICKS = 6, 12


@display_class
class FeatureConfusionDisplay:
    """Which values of each feature the model tells apart, at several bit budgets.

    Build one with :meth:`from_estimator`.

    Parameters
    ----------
    matrices : dict of dict of DataFrame
        By budget, then by feature.
    feature_bits : DataFrame
        The KL behind each matrix in bits, budget by feature.
    shares : dict of Series
        By feature, the share of rows at each value.
    effects : dict of Series, optional
        By feature, the partial dependence at each value.
    effect_label : str, default=""
        The title of that row.
    {note}
    information : dict of dict of Series, optional
        Like ``matrices``: the information in each value's code, in bits.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        The distributions, a row for each budget, then any effects; a column a feature.
    """

    matrices: dict[float, dict[Hashable, pd.DataFrame]]
    feature_bits: pd.DataFrame
    shares: dict[Hashable, pd.Series]
    effects: dict[Hashable, pd.Series] | None = None
    effect_label: str = ""
    _: KW_ONLY
    note: str = ""
    information: dict[float, dict[Hashable, pd.Series]] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        *,
        features: Sequence[Hashable] | None = None,
        max_bits: Sequence[float] | None = None,
        effects: bool = False,
        information: bool = False,
        target: Any = None,
        sample_weight: Any = None,
        ax: Any = None,
    ) -> Self:
        """Draw the matrices of a fitted model.

        Parameters
        ----------
        estimator : DIBRegressor, DIBClassifier or DIBSurvival
            The fitted model.
        X : array-like or DataFrame, optional
            Rows to average over; needed only for ``effects``.
        features : list, optional
            Names of features or groups. By default, the six most important of those that hold
            anything at these budgets.
        max_bits : list of float, optional
            Budgets of total KL; each shows the fullest checkpoint within it, where ``at``
            takes the best. By default, the sparse point and three halvings of its bits.
        effects : bool, default=False
            Add a last row with the partial dependence of the model's chosen checkpoint.
        information : bool, default=False
            Add bars along the right edge of each matrix, for the information in each value's code.
        target : label or int, optional
            The class, or the number of the target, for ``effects``. By default, the last class
            or the first target.
        {sample_weight}
        {axes}
        """
        model = model_of(estimator)
        if effects and X is None:
            raise ValueError("effects=True needs X, the rows to average over.")
        path = model.path
        if max_bits is None:
            halves = sparse_bits(model) / 2 ** np.arange(4)
            enough = halves >= max(path.total_bits.min(), min(halves[0], ACTIVE_BITS))
            max_bits = halves[enough][::-1].tolist()
        points = {budget: path.fullest(budget) for budget in np.atleast_1d(max_bits).tolist()}
        if features is None:
            ranked, active = ranked_features(estimator), path.active[list(points.values())]
            holding = [name for name in ranked if active[:, model.table.feature_index(name)].any()]
            features = (holding or ranked)[:_DEFAULT_FEATURES]
        names = model.table.select(features)
        matrices = {
            budget: estimator.confusion_matrices(path.betas[point], features=names)
            for budget, point in points.items()
        }
        bits = estimator.feature_kl_.loc[list(points.values()), names]
        shown = {name: model.table.shown(name) for name in names}
        shares = {
            n: pd.Series(shown[n].shares, model.table.label_index(n, shown[n])) for n in names
        }
        display = cls(matrices, bits.set_axis(list(points)), shares, note=caveat(estimator))
        if information:
            each = {budget: estimator.at(beta=path.betas[at]) for budget, at in points.items()}
            display.information = {
                budget: {name: at.value_codes(name)["information"] for name in names}
                for budget, at in each.items()
            }
        if effects:
            tables = shown_effects(
                estimator, X, features=names, target=target, sample_weight=sample_weight
            )
            display.effects = {name: table["effect"] for name, table in tables.items()}
            display.effect_label = prediction_name(model, target)
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display, on ``ax`` if it is given."""
        heights = [0.35, *[1.0] * len(self.matrices), *[0.6] * bool(self.effects)]
        width = (2.4 if self.information else 2.05) * len(self.shares) + 1.4
        shape, size = (len(heights), len(self.shares)), (width, 1.6 * sum(heights) + 1.0)
        self.axes_ = axes_grid(ax, shape, size, height_ratios=heights)
        self.figure_ = self.axes_[0, 0].figure
        for column, name in zip(self.axes_.T, self.shares, strict=True):
            image = self._draw_feature(column, name)

        titles = ["Rows", *(f"{b:.3g} bit{'s' * (b != 1)} KL" for b in self.matrices)]
        for axes, title in zip(self.axes_[:, 0], [*titles, self.effect_label], strict=False):
            axes.set_ylabel("\n".join(wrap(shorten(title, 36), 14)), **LITERAL)
        if self.effects:
            levels = np.concatenate([effect.dropna() for effect in self.effects.values()])
            for axes in self.axes_[-1]:
                axes.update_datalim([(0, level) for level in levels])
                axes.autoscale_view(scalex=False)
        bar = self.figure_.colorbar(image, ax=self.axes_, shrink=0.5, aspect=25, pad=0.02)
        bar.set_label("Confusion (0: told apart, 1: alike)")
        key = "Orange: the information in each value's code, with the most in bits."
        add_note(self.axes_[0, 0], self.note, ax is None, key if self.information else "")
        return self

    def _draw_feature(self, column: Any, name: Hashable) -> Any:
        order = reading_order(self.shares[name].index)
        shares = self.shares[name].iloc[order]
        numeric = shares.index.dtype.kind in "iufmM"
        places, texts = value_ticks(list(shares.index), _NUMBER_TICKS if numeric else _LEVEL_TICKS)
        along = np.arange(len(shares))
        column[0].bar(along, _density(shares), width=1 if len(along) > 30 else 0.85, color="#777")
        column[0].set_title(shorten(name, 20), size=11, **LITERAL)
        column[0].set_yticks([])
        column[0].spines[["top", "left", "right"]].set_visible(False)
        for axes, (budget, matrices) in zip(column[1:], self.matrices.items(), strict=False):
            matrix = matrices[name].iloc[order, order]
            image = axes.imshow(
                matrix, vmin=0, vmax=1, cmap="Blues", aspect="auto", interpolation="nearest"
            )
            axes.set_yticks(places, texts, size=7, **LITERAL)
            bits = self.feature_bits.loc[budget][name]
            axes.set_title(f"KL {bits:.2f}", size=7, loc="left", pad=2, alpha=0.75)
            if self.information is not None:
                self._draw_information(axes, self.information[budget][name].to_numpy()[order])
        if self.effects:
            effect = self.effects[name].to_numpy()[order]
            joined = n_joined(shares.index)
            column[-1].plot(along[:joined], effect[:joined], color=COLOURS[1])
            column[-1].plot(along[joined:], effect[joined:], "o", ms=4, color=COLOURS[1])
            column[-1].tick_params(labelsize=7)
        for axes in column:
            axes.set_xticks(places, [])
            axes.set_xlim(-0.5, len(along) - 0.5)
        rotation = 90 if max(map(len, texts)) * len(texts) > 22 else 0
        column[-1].set_xticks(places, texts, size=7, rotation=rotation, **LITERAL)
        return image

    def _draw_information(self, axes: Any, bits: Any) -> None:
        edge = axes.inset_axes((1.02, 0, 0.22, 1))
        edge.barh(np.arange(len(bits)), bits, 1 if len(bits) > 30 else 0.85, color=COLOURS[4])
        edge.set(xlim=(0, max(np.nanmax(bits), 1)), ylim=(len(bits) - 0.5, -0.5))
        edge.set_axis_off()
        edge.set_title(f"{np.nanmax(bits):.1f}", size=7, loc="right", pad=2, color=COLOURS[4])


def _density(shares: pd.Series) -> Any:
    """Quantiles hold equal shares, so there the bars show rows per unit of the feature."""
    heights, present = shares.to_numpy(copy=True), shares.index.dropna()
    if len(present) < MAX_SHOWN or present.dtype.kind not in "iufmM":
        return heights
    values = np.asarray(present.asi8 if present.dtype.kind in "mM" else present, dtype=float)
    # Over several quantiles, since the width of a single one is mostly noise.
    widths, rows = (
        np.convolve(part, np.ones(5), "same")
        for part in (np.gradient(values / 16), heights[: len(present)])
    )
    if (widths > 0).all():
        heights[: len(present)] = rows / 5 * np.median(widths) / widths
    return heights

"""Which way each feature moves the prediction, and where the data lie."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._labels import is_missing, shorten
from sklearn_dib._parameters import check_values, instance
from sklearn_dib.plot._canvas import (
    COLOURS,
    GREY,
    LITERAL,
    add_note,
    axes_grid,
    label_ratios,
    label_values,
    n_joined,
    reading_order,
)
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import (
    caveat,
    doubtful_features,
    effect_remarks,
    points_of,
    prediction_name,
    ranked_features,
    ratio_name,
    shown_effects,
)

_DEFAULT_FEATURES, _ACROSS, _MAX_LEVELS, _BINS = 6, 3, 16, 25
_MISSING_PLACE = 1.18  # along an axis on which the values run from 0 to 1


@display_class
class EffectDisplay:
    """The mean prediction at each value of a feature, above the share of rows there.

    Build one with :meth:`from_estimator`.

    Parameters
    ----------
    effects : dict of DataFrame
        What ``effects`` gives.
    label : str, default="prediction"
        What is predicted.
    ratio : str, default=""
        On the link scale, the name of the ratios on a second axis, such as "odds ratio".
    doubtful : list, optional
        The features whose effect could be chance.
    remarks : dict, optional
        For other features, a few words to put in their titles.
    {note}

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        The panels, on one vertical scale.
    """

    effects: dict[Hashable, pd.DataFrame]
    _: KW_ONLY
    label: str = "prediction"
    ratio: str = ""
    doubtful: Sequence[Hashable] = ()
    remarks: dict[Hashable, str] | None = None
    note: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        features: Sequence[Hashable] | None = None,
        target: Any = None,
        scale: str = "prediction",
        sample_weight: Any = None,
        member_range: bool = False,
        ax: Any = None,
    ) -> Self:
        """Draw the effects of a fitted model.

        Parameters
        ----------
        {estimator}
        X : array-like or DataFrame
            The rows to average over.
        features : list, optional
            Names of features or groups. By default, the six most important.
        {target}
        scale : {"prediction", "link"}, default="prediction"
            With "link", the axis has log odds, log rates or log hazards, and a second one gives the
            model's ratios, which are shrunk. Otherwise, survival is shown as its mean time.
        {sample_weight}
        member_range : bool, default=False
            Whether to draw the range over the members as a band. They share most of their rows, so
            it is much narrower than a confidence band.
        {axes}
        """
        model = points_of(estimator)[0].model
        link = model.uses_link(scale)
        if features is None:
            features = ranked_features(estimator)[:_DEFAULT_FEATURES]
        effects = shown_effects(
            estimator, X, scale, features=features, target=target, sample_weight=sample_weight
        )
        if not effects:
            raise ValueError("features is empty, so there is nothing to draw.")
        return cls(
            effects,
            label=prediction_name(model, target, link),
            ratio=ratio_name(model, link),
            doubtful=doubtful_features(estimator),
            remarks=effect_remarks(estimator),
            note=caveat(estimator),
        ).plot(ax, member_range=member_range)

    def plot(self, ax: Any = None, *, member_range: bool = False) -> Self:
        """Draw the display. The parameters are those of :meth:`from_estimator`."""
        check_values({"member_range": instance(bool, "a bool")}, member_range=member_range)
        hidden = {} if member_range else {"member_min": np.nan, "member_max": np.nan}
        tables = {name: table.assign(**hidden) for name, table in self.effects.items()}
        count = len(self.effects)
        across = count if np.size(ax) == count > 1 else min(count, _ACROSS)
        down = -(-count // across)
        self.axes_ = axes_grid(ax, (down, across), (3.2 * across + 0.6, 2.7 * down + 0.4))
        self.figure_ = self.axes_[0, 0].figure
        levels = np.concatenate([table.drop(columns="share") for table in tables.values()])
        low, high = np.nanmin(levels), np.nanmax(levels)
        span = max(high - low, 1e-3 * abs(high)) or 1
        for axes, (name, table) in zip(self.axes_.flat, tables.items(), strict=False):
            doubt = name in self.doubtful
            _draw_effect(axes, table, GREY if doubt else COLOURS[0])
            remark = "could be chance" if doubt else (self.remarks or {}).get(name)
            axes.set_title(shorten(name, 22) + f" ({remark})" * bool(remark), size=10, **LITERAL)
            axes.set_ylim(low - 0.25 * span, high + 0.06 * span)
            axes.set_yticks([t for t in axes.get_yticks() if -0.08 < (t - low) / span < 1.06])
            axes.spines[["top", "right"]].set_visible(False)
        for axes in self.axes_[:, 0]:
            axes.set_ylabel(shorten(self.label, 34), **LITERAL)
        if self.ratio:
            first = next(iter(self.effects.values()))
            average = np.average(first["effect"], weights=first["share"] + 1e-300)
            for axes in self.axes_.flat[[*range(across - 1, count - 1, across), count - 1]]:
                side = axes.secondary_yaxis("right")
                label_ratios(side.yaxis, low, high, average, f"{self.ratio} to the average")
        for axes in self.axes_.flat[count:]:
            axes.set_axis_off()
        banded = any(table["member_min"].notna().any() for table in tables.values())
        band = " Band: the members' range, and no confidence band." * banded
        add_note(self.axes_[0, 0], self.note, ax is None, f"Bars: where the rows lie.{band}")
        return self


def _draw_effect(axes: Any, table: pd.DataFrame, colour: str) -> None:
    table, joined = table.iloc[reading_order(table.index)], n_joined(table.index)
    if not joined and len(table) > _MAX_LEVELS:
        axes.set_xlabel(f"the {_MAX_LEVELS} commonest of {len(table)} values", size=8)
        table = table.iloc[np.sort(np.argsort(-table["share"].to_numpy())[:_MAX_LEVELS])]
    share, effect, low, high = table[["share", "effect", "member_min", "member_max"]].to_numpy().T
    places, bars = np.arange(float(len(table))), None
    if joined > 2 and table.index.dtype.kind in "iuf":
        places, bars = _on_number_line(axes, table.index, share)
    else:
        label_values(axes.xaxis, table.index)
    axes.plot(places[:joined], effect[:joined], color=colour, marker="." if joined < 13 else "")
    axes.fill_between(places[:joined], low[:joined], high[:joined], color=colour, alpha=0.2, lw=0)
    axes.plot(places[joined:], effect[joined:], "o", ms=5, color=colour)
    axes.vlines(places[joined:], low[joined:], high[joined:], color=colour, alpha=0.3, lw=6)
    at, heights, width = bars or (places, share, 0.8)
    along_the_foot = {"transform": axes.get_xaxis_transform(), "color": GREY, "alpha": 0.6}
    axes.bar(at, 0.15 * heights / (heights.max() or 1), width, **along_the_foot)


def _on_number_line(axes: Any, index: pd.Index, share: Any) -> tuple[Any, tuple[Any, Any, float]]:
    """Each value's place, with a missing one apart on the right, and the bars of the rows."""
    missing = is_missing(index[-1])
    at = index.to_numpy(float)[: len(index) - missing]
    places, span, heights = at, at[-1] - at[0], share[: len(at)]
    width = 0.8 * max(np.diff(at).min(), span / 100)
    if len(at) > _BINS:
        heights, edges = np.histogram(at, _BINS, weights=heights)
        at, width = (edges[:-1] + edges[1:]) / 2, span / _BINS
    if missing:
        apart = places[0] + _MISSING_PLACE * span
        ticks = axes.xaxis.get_major_locator().tick_values(places[0], places[-1])
        ticks = ticks[(ticks >= places[0]) & (ticks <= places[-1])]
        ticks = ticks[:: 1 + len(ticks) // 6]
        axes.set_xticks([*ticks, apart], [*(f"{tick:g}" for tick in ticks), "missing"])
        places, at, heights = np.append(places, apart), np.append(at, apart), [*heights, share[-1]]
    axes.tick_params(axis="x", labelsize=8)
    return places, (at, np.asarray(heights), width)

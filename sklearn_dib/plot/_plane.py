"""The information plane: error against bits, with each feature's share of them."""

import textwrap
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._estimators.scorecard import DIBScorecard
from sklearn_dib._information import ACTIVE_BITS
from sklearn_dib._labels import shorten
from sklearn_dib._parameters import check_values, one_of
from sklearn_dib._path.model import NotStoredError
from sklearn_dib._readings.evaluation import sampled_information
from sklearn_dib._readings.information import subsets_on_the_plane
from sklearn_dib._table.rows import Rows
from sklearn_dib.plot._canvas import COLOURS, GREY, LITERAL, add_note, axes_grid, ink, spread_apart
from sklearn_dib.plot._display import display_class
from sklearn_dib.plot._reading import caveat, doubtful_features, model_of, teacher_of, useful_bits

_MARKS = {"sparse": ("o", COLOURS[1]), "predicts": ("D", COLOURS[2])}
_CHARACTER_INCHES, _MAX_LINES = 0.075, 200


@display_class
class InformationPlaneDisplay:
    """Error against KL, or information against information, with each feature's bits.

    Build one with :meth:`from_estimator`.

    Parameters
    ----------
    curve : DataFrame
        One row a checkpoint: ``bits``, then ``error`` or ``target_information``, and
        optionally ``error_se``.
    feature_bits : DataFrame
        The bits of each feature, in the same rows.
    labels : (str, str, str)
        The titles of the horizontal axis, the upper panel and the lower panel.
    marks : dict, optional
        The rows of ``curve`` to mark, under the keys "sparse" and "predicts".
    doubtful : list, optional
        Features that are never named or coloured, as their bits could be chance.
    {note}
    cards : DataFrame, optional
        A scorecard's path, to draw too: ``bits``, the measure of ``curve``, and ``n_lines``.
    subsets : DataFrame, optional
        The best subsets, likewise, with ``n_features``.
    entropy : float, default=nan
        That of the target, in bits.

    Attributes
    ----------
    ax_, feature_ax_ : matplotlib Axes
        The upper panel, with the main curve, and the lower one, with the features.
    line_ : matplotlib Line2D
        The main curve.
    card_line_, subset_line_ : matplotlib Line2D
        The cards and the best subsets, where there are any.
    feature_lines_ : dict of matplotlib Line2D
        By feature.
    """

    curve: pd.DataFrame
    feature_bits: pd.DataFrame
    labels: tuple[str, str, str]
    _: KW_ONLY
    marks: Any = None
    doubtful: Sequence[Hashable] = ()
    note: str = ""
    cards: pd.DataFrame | None = None
    subsets: pd.DataFrame | None = None
    entropy: float = np.nan

    def __post_init__(self) -> None:
        self.marks = self.marks or {}

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        kind: str = "error",
        max_bits: float | None = None,
        n_labelled: int = 6,
        sample_weight: Any = None,
        ax: Any = None,
    ) -> Self:
        """Draw the path of a fitted model.

        Parameters
        ----------
        estimator : DIBRegressor, DIBClassifier, DIBSurvival or DIBScorecard
            The fitted model. A scorecard's path is drawn on its teacher's plane.
        X, y : array-like, optional
            Rows on which to measure the error. By default, the model's validation error.
        kind : {"error", "information"}, default="error"
            "error" draws the sampled error against KL. "information" draws what the codes tell
            of the target against what they hold of the features, with the best subsets.
        max_bits : float, optional
            Where the horizontal axis ends. By default, a little past the sparse point.
        n_labelled : int, default=6
            How many features to name. The rest are grey, as are all that could be chance.
        {sample_weight}
        ax : matplotlib Axes, optional
            Where to draw. Its place is split into the two panels.
        """
        card = estimator if isinstance(estimator, DIBScorecard) else None
        estimator = teacher_of(estimator)
        model = model_of(estimator)
        check_values({"kind": one_of("error", "information")}, kind=kind)
        if (X is None) != (y is None):
            raise ValueError("X and y go together.")
        if kind == "information":
            display = cls(*_information_plane(estimator, X, y, sample_weight))
            if X is None:
                display.subsets = subsets_on_the_plane(model)
                display.entropy = model.likelihood.entropy
        else:
            display = cls(*_error_plane(estimator, X, y, sample_weight))
            display.marks, [point] = {"sparse": model.sparse()}, estimator._points()
            if point.subset is None:  # a subset is refitted, and lies on no point of the sweep
                display.marks["predicts"] = point.checkpoint
        if card is not None:
            display.cards = _card_path(card, X, y, sample_weight, kind)
        display.doubtful, display.note = doubtful_features(estimator), caveat(estimator)
        return display.plot(ax, max_bits=max_bits, n_labelled=n_labelled)

    def plot(self, ax: Any = None, *, max_bits: float | None = None, n_labelled: int = 6) -> Self:
        """Draw the display. The parameters are those of :meth:`from_estimator`."""
        self.ax_ = axes_grid(ax, (1, 1), (6.8, 5.8)).item()
        self.figure_, self.feature_ax_ = self.ax_.figure, _panel_below(self.ax_)
        bits, values = self.curve["bits"], self.curve.iloc[:, 1]
        if max_bits is None:
            max_bits = 1.2 * useful_bits(bits, values if "error" in self.curve else -values)
            if "sparse" in self.marks:
                max_bits = max(1.5 * bits[self.marks["sparse"]], min(1, max_bits))
            if self.cards is not None:
                max_bits = max(max_bits, 1.2 * self.cards["bits"].max())
        shown = bits <= max(max_bits, bits.min())
        end = max(bits[shown].max(), ACTIVE_BITS)
        if self.cards is not None:
            cards = self.cards[self.cards["bits"] <= max_bits]
            end = max(end, cards["bits"].max())
            label = "cards, by their lines, at the information in their answers"
            self.card_line_ = self._draw_numbered(cards, "s--", label)

        self._draw_curve(self.curve[shown])
        if "target_information" in self.curve:
            self._draw_limits(end)
        self._draw_marks(shown, end)
        self._draw_features(bits[shown], self.feature_bits[shown], end, n_labelled)
        self.ax_.set(xlabel=self.labels[0], ylabel=_folded(self.labels[1]))
        self.feature_ax_.set_xlabel(self.labels[0])
        self.ax_.xaxis.label.set_visible(False)
        self.ax_.set_xticks([tick for tick in self.ax_.get_xticks() if 0 <= tick <= end * 1.02])
        longest = max((len(text.get_text()) for text in self.feature_ax_.texts), default=0)
        margin = longest * _CHARACTER_INCHES * self.figure_.dpi / self.ax_.bbox.width
        self.ax_.set_xlim(0, 1.07 * end / (1 - min(margin, 0.5)))
        for axes in (self.ax_, self.feature_ax_):
            axes.spines[["top", "right"]].set_visible(False)
        if self.ax_.get_legend_handles_labels()[0]:
            above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
            self.ax_.legend(ncols=2, fontsize=8, frameon=False, **above)
        add_note(self.feature_ax_, self.note, ax is None)
        return self

    def _draw_curve(self, curve: pd.DataFrame) -> None:
        bits = curve["bits"]
        values = curve.iloc[:, 1]
        band = {"color": ink(), "alpha": 0.15, "lw": 0}
        [self.line_] = self.ax_.plot(bits, values, ".-", color=ink(), lw=2, ms=5)
        if "error_se" in curve and curve["error_se"].notna().all():
            low, high = values - curve["error_se"], values + curve["error_se"]
            self.ax_.fill_between(bits, low, high, label="± one standard error", **band)

    def _draw_limits(self, end: float) -> None:
        """Codes tell no more than they hold, and no more than there is to know."""
        top = np.nanmax([self.curve["target_information"].max(), self.entropy, ACTIVE_BITS])
        faint = {"color": ink(), "lw": 0.8, "alpha": 0.6}
        self.ax_.plot([0, min(top, end)], [0, min(top, end)], ":", label="every bit tells", **faint)
        if np.isfinite(self.entropy):
            label = f"entropy of the target: {self.entropy:.3g} bits"
            self.ax_.plot([0, end], [self.entropy] * 2, "--", label=label, **faint)
        if self.subsets is not None and len(subsets := self.subsets[self.subsets["bits"] <= end]):
            self.subset_line_ = self._draw_numbered(subsets, "o", "best subsets, by their size")
            top = max(top, subsets["target_information"].max())
        self.ax_.set_ylim(0, 1.08 * top)

    def _draw_numbered(self, points: pd.DataFrame, marks: str, label: str) -> Any:
        style = {"color": ink(), "mfc": self.ax_.get_facecolor(), "ms": 11, "lw": 1, "zorder": 3}
        for bits, value, count in points.itertuples(index=False):
            self.ax_.text(bits, value, count, size=7, ha="center", va="center_baseline", zorder=4)
        return self.ax_.plot(points["bits"], points.iloc[:, 1], marks, label=label, **style)[0]

    def _draw_marks(self, shown: pd.Series, end: float) -> None:
        for name, row in self.marks.items():
            (marker, colour), (bits, error) = _MARKS[name], self.curve.loc[row].iloc[:2]
            label = f"{name}: {bits:.3g} bits of KL" + ("" if shown[row] else ", to the right")
            place = ([bits], [error]) if shown[row] else ([], [])
            self.ax_.plot(*place, marker, color=colour, mec=ink(), ms=8, label=label, zorder=4)
        if self.marks:
            least = self.curve["bits"][self.curve["error"].idxmin()]
            if least < end:
                label = "more bits only memorise"
                self.ax_.axvspan(least, end, color=COLOURS[1], alpha=0.08, lw=0, label=label)

    def _draw_features(self, bits: pd.Series, each: pd.DataFrame, end: float, n_named: int) -> None:
        ax, top = self.feature_ax_, max(each.to_numpy().max(), ACTIVE_BITS) * 1.08
        # A feature without held-out evidence stays grey, however many bits it has memorised.
        in_use = (each.max() >= ACTIVE_BITS) & ~each.columns.isin(self.doubtful)
        leading = each.mean()[in_use].nlargest(n_named).index.tolist()
        if each.shape[1] > _MAX_LINES:
            each = each.loc[:, each.max() >= ACTIVE_BITS]
        self.feature_lines_ = {
            name: ax.plot(bits, column, color=GREY, lw=0.7, zorder=1)[0]
            for name, column in each.items()
        }
        ends = each.loc[bits.idxmax()][leading].to_numpy()
        # Where the ends are level, the first to enter is named first.
        heights = ends.round(2) - 1e-6 * np.arange(len(ends))
        for rank, height in enumerate(spread_apart(heights, top * 0.09, top)):
            colour, line = COLOURS[rank % 6], self.feature_lines_[leading[rank]]
            line.set(color=colour, lw=1.6, zorder=2, linestyle="-" if rank < 6 else "--")
            ax.plot([bits.max(), end * 1.04], [ends[rank], height], color=colour, lw=0.6, ls=":")
            text = shorten(leading[rank], 18)
            ax.text(end * 1.05, height, text, color=colour, va="center", size=9, **LITERAL)
        ax.set(ylim=(0, top), ylabel=_folded(self.labels[2]))


def _panel_below(ax: Any) -> Any:
    """Bits about features and about the target would be compared if they shared a panel."""
    if (place := ax.get_subplotspec()) is None:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position([left, bottom + 0.46 * height, width, 0.54 * height])
        return ax.figure.add_axes([left, bottom, width, 0.38 * height], sharex=ax)
    upper, lower = place.subgridspec(2, 1, height_ratios=[4, 3])
    ax.set_subplotspec(upper)
    return ax.figure.add_subplot(lower, sharex=ax)


def _folded(label: str) -> str:
    return textwrap.fill(label, 22)


def _error_plane(estimator: Any, X: Any, y: Any, weights: Any) -> tuple[Any, ...]:
    path, name = estimator.information_path_, model_of(estimator).likelihood.error_name
    curve = path[["total_kl", "validation_error", "validation_error_se"]]
    curve = curve.set_axis(["bits", "error", "error_se"], axis=1)
    if X is None:
        name = ("held-out " if estimator.held_out_ else "training ") + name
    else:
        errors = estimator.evaluate_path(X, y, sample_weight=weights)["error"]
        curve = curve[["bits"]].assign(error=errors)
    labels = ("Total KL (bits)", name[0].upper() + name[1:], "KL of each feature (bits)")
    return curve, estimator.feature_kl_, labels


def _card_path(card: Any, X: Any, y: Any, weights: Any, kind: str) -> pd.DataFrame:
    """A card's answers are all that it knows, so its bits are no mere bound on a noisy code."""
    path = card.card_path_[["bits", "n_lines"]]
    in_bits, judged = kind == "information", card._path
    if X is not None:
        values = card._measured(X, y, weights, in_bits)
    elif in_bits and not model_of(teacher_of(card)).likelihood.has_information:
        values = np.array([each.told for each in judged])
    else:
        values = np.array([each.validation_error for each in judged])
        values = values[0] - values if in_bits else values
    if in_bits:
        path.insert(1, "target_information", np.clip(values, 0, path["bits"]))
    else:
        path.insert(1, "error", values)
    return path


def _information_plane(estimator: Any, X: Any, y: Any, weights: Any) -> tuple[Any, ...]:
    curve = estimator.information_path_[["total_information", "target_information"]]
    curve = curve.rename(columns={"total_information": "bits"})
    if X is not None:
        [point], frame, weights = estimator._read_weighted(X, weights)
        targets, model = estimator._targets(y, len(frame)), point.model
        rows = Rows(
            model.positions(frame), targets, np.ones(len(frame)) if weights is None else weights
        )
        told = sampled_information(model, rows)
        curve = curve.assign(target_information=np.clip(told, 0, curve["bits"]))
    if curve.isna().any(axis=None):
        raise NotStoredError(
            "What kind='information' needs was not stored by the release that fitted this model. "
            "Fit it again, or use kind='error'."
        )
    labels = (
        "Total information about the features (bits)",
        "Information about the target (bits)",
        "Information about each feature (bits)",
    )
    return curve, estimator.feature_information_, labels

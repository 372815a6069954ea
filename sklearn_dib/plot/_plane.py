"""The information plane: error against bits, with each feature's share of them."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn.base import is_classifier

from sklearn_dib._information import ACTIVE_BITS
from sklearn_dib._parameters import check_values, one_of
from sklearn_dib.plot._canvas import COLOURS, GREY, LITERAL, axes_grid, shorten, spread_apart
from sklearn_dib.plot._reading import check_model, error_name, model_telling_bits, telling_bits

_TRUE_PLANE_POINTS, _TRUE_PLANE_SAMPLES = 30, 4_096
_CHARACTER_INCHES = 0.075


class InformationPlaneDisplay:
    """Error against total bits, with the bits of each feature on a second axis.

    Build one with :meth:`from_estimator`.

    Parameters
    ----------
    curve : DataFrame
        One row a checkpoint: ``bits``, then ``error`` or ``target_information``, and
        optionally ``bits_upper``.
    feature_bits : DataFrame
        The bits of each feature, in the same rows.
    labels : (str, str, str)
        The titles of the horizontal, left and right axes.

    Attributes
    ----------
    ax_, feature_ax_ : matplotlib Axes
        The axes of the main curve and of the features.
    line_ : matplotlib Line2D
        The main curve.
    feature_lines_ : dict of matplotlib Line2D
        By feature.
    figure_ : matplotlib Figure
        The figure.
    """

    def __init__(
        self, curve: pd.DataFrame, feature_bits: pd.DataFrame, labels: tuple[str, str, str]
    ) -> None:
        self.curve, self.feature_bits, self.labels = curve, feature_bits, labels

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
        ax: Any = None,
    ) -> Self:
        """Draw the path of a fitted model.

        Parameters
        ----------
        estimator : DIBRegressor or DIBClassifier
            The fitted model.
        X, y : array-like, optional
            Rows on which to measure the error. By default, the model's validation error.
        kind : {"error", "information"}, default="error"
            "error" draws the sampled error against KL. "information" draws the true plane of
            a classifier, and needs ``X`` and ``y``: a lower bound on the information about the
            target, H(Y) less the sampled cross-entropy, against summed mutual information.
        max_bits : float, optional
            Where the horizontal axis ends. By default, a little past where the error has made
            95% of its fall.
        n_labelled : int, default=6
            How many features to name. The rest are grey.
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        InformationPlaneDisplay
            The drawn display.
        """
        check_model(estimator)
        check_values({"kind": one_of("error", "information")}, kind=kind)
        if (X is None) != (y is None) or (kind == "information" and X is None):
            raise ValueError("X and y go together, and kind='information' needs both.")
        if kind == "information":
            display = cls(*_true_plane(estimator, X, y, max_bits))
        else:
            path = estimator.information_path_
            error = (
                path["validation_error"] if X is None else estimator.evaluate_path(X, y)["error"]
            )
            rows = "" if X is not None else "held-out " if estimator.held_out_ else "training "
            name = rows + error_name(estimator)
            display = cls(
                pd.DataFrame({"bits": path["total_kl"], "error": error}),
                estimator.feature_kl_,
                ("Total KL (bits)", name[0].upper() + name[1:], "KL of each feature (bits)"),
            )
        return display.plot(ax, max_bits=max_bits, n_labelled=n_labelled)

    def plot(self, ax: Any = None, *, max_bits: float | None = None, n_labelled: int = 6) -> Self:
        """Draw the display. The parameters are those of :meth:`from_estimator`."""
        self.ax_ = axes_grid(ax, (1, 1), (6.8, 4.2)).item()
        self.figure_, self.feature_ax_ = self.ax_.figure, self.ax_.twinx()
        bits, values = self.curve["bits"], self.curve.iloc[:, 1]
        if max_bits is None:
            max_bits = 1.2 * telling_bits(bits, values if "error" in self.curve else -values)
        shown = bits <= max(max_bits, bits.min())
        end = max(bits[shown].max(), ACTIVE_BITS)

        [self.line_] = self.ax_.plot(bits[shown], values[shown], "k.-", lw=2, ms=5)
        if "bits_upper" in self.curve:
            upper = self.curve["bits_upper"][shown]
            self.ax_.fill_betweenx(values[shown], bits[shown], upper, color="k", alpha=0.15, lw=0)
        self._draw_features(bits[shown], self.feature_bits[shown], end, n_labelled)
        self.ax_.set(xlabel=self.labels[0], ylabel=f"{self.labels[1]}, black line")
        self.ax_.set_xticks([tick for tick in self.ax_.get_xticks() if 0 <= tick <= end * 1.02])
        longest = max((len(text.get_text()) for text in self.feature_ax_.texts), default=0)
        margin = longest * _CHARACTER_INCHES * self.figure_.dpi / self.ax_.bbox.width
        self.ax_.set_xlim(0, 1.07 * end / (1 - min(margin, 0.5)))
        self.ax_.set_zorder(self.feature_ax_.get_zorder() + 1)
        self.ax_.patch.set_visible(False)
        for axes in (self.ax_, self.feature_ax_):
            axes.spines["top"].set_visible(False)
        return self

    def _draw_features(self, bits: pd.Series, each: pd.DataFrame, end: float, n_named: int) -> None:
        ax, top = self.feature_ax_, max(each.to_numpy().max(), ACTIVE_BITS) * 1.08
        leading = each.mean()[each.max() >= ACTIVE_BITS].nlargest(n_named).index.tolist()
        self.feature_lines_ = {
            name: ax.plot(bits, column, color=GREY, lw=0.7, zorder=1)[0]
            for name, column in each.items()
        }
        ends = each.loc[bits.idxmax()][leading].to_numpy()
        for rank, height in enumerate(spread_apart(ends, top * 0.055, top)):
            colour, line = COLOURS[rank % 6], self.feature_lines_[leading[rank]]
            line.set(color=colour, lw=1.6, zorder=2, linestyle="-" if rank < 6 else "--")
            ax.plot([bits.max(), end * 1.04], [ends[rank], height], color=colour, lw=0.6, ls=":")
            text = shorten(leading[rank], 18)
            ax.text(end * 1.05, height, text, color=colour, va="center", size=9, **LITERAL)
        ax.set(ylim=(0, top), ylabel=self.labels[2])


def _true_plane(model: Any, X: Any, y: Any, max_bits: float | None) -> tuple[Any, ...]:
    if not is_classifier(model) or model.class_weight is not None:
        raise ValueError("kind='information' needs a classifier fitted without class_weight.")
    path = model.evaluate_path(X, y)
    if max_bits is None:  # measuring is slow, so skip what the default view leaves out
        path = path[path["total_kl"] <= max(2 * model_telling_bits(model), path["total_kl"].min())]
    path = path.iloc[np.unique(np.linspace(0, len(path) - 1, _TRUE_PLANE_POINTS).astype(int))]
    bounds = [
        model.at(beta=beta).mutual_information(X, n_samples=_TRUE_PLANE_SAMPLES)
        for beta in path["beta"]
    ]
    lower = pd.DataFrame([table["lower"] for table in bounds], index=path.index)
    target_entropy = entropy(pd.Series(np.ravel(y)).value_counts(), base=2)
    curve = pd.DataFrame(
        {
            "bits": lower.sum(axis=1),
            "target_information": (target_entropy - path["error"]).clip(lower=0),
            "bits_upper": [table["upper"].sum() for table in bounds],
        }
    )
    labels = (
        "Summed mutual information of features and codes (bits)",
        "Information about the target (bits)",
        "Information about each feature (bits)",
    )
    return curve, lower, labels

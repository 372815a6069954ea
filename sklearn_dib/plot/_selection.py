"""The features, or the patches of an image, that L2X selects for single rows."""

from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_dib._labels import shorten
from sklearn_dib._table.frame import as_frame, group_columns, is_frame, spread_to_columns
from sklearn_dib.plot._canvas import COLOURS, LITERAL, axes_grid
from sklearn_dib.plot._display import display_class

_MAX_FEATURES, _IMAGES_ACROSS = 40, 6


@display_class
class SelectionDisplay:
    """L2X's selection for a few rows: a grid of scores, or images with their patches.

    Build one with :meth:`from_estimator`.

    Parameters
    ----------
    scores, mask : DataFrame
        The scores and the top ``k``, row by feature.
    images, pixel_masks : ndarray of shape (rows, height, width), optional
        The rows as images, and their selected pixels.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        One axes for the grid, or one an image.
    """

    scores: pd.DataFrame
    mask: pd.DataFrame
    images: Any = None
    pixel_masks: Any = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        image_shape: tuple[int, int] | None = None,
        max_rows: int = 24,
        ax: Any = None,
    ) -> Self:
        """Explain rows, and draw the result.

        Parameters
        ----------
        estimator : L2XExplainer
            The fitted explainer.
        X : array-like or DataFrame
            The rows.
        image_shape : (int, int), optional
            Draw each row as an image of this height and width, with its selection outlined.
        max_rows : int, default=24
            Draw only this many of the first rows.
        {axes}
        """
        if not hasattr(estimator, "get_mask") or not hasattr(estimator, "feature_groups"):
            raise TypeError("Expected a fitted L2XExplainer. For text, use HighlightedText.")
        rows = X.head(max_rows) if is_frame(X) else X[:max_rows]
        display = cls(estimator.explain(rows), estimator.get_mask(rows))
        if image_shape is not None:
            frame = as_frame(rows)
            if len(image_shape) != 2 or np.prod(image_shape) != frame.shape[1]:
                raise ValueError(
                    f"image_shape={image_shape} does not fit {frame.shape[1]} columns."
                )
            groups = group_columns(estimator.feature_groups, frame.columns.tolist())
            pixels = spread_to_columns(display.mask.to_numpy(), groups)
            display.images = frame.to_numpy(float).reshape(-1, *image_shape)
            display.pixel_masks = pixels.reshape(-1, *image_shape)
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display, on ``ax`` if it is given."""
        self.axes_ = self._draw_grid(ax) if self.images is None else self._draw_images(ax)
        self.figure_ = self.axes_[0, 0].figure
        return self

    def _draw_grid(self, ax: Any) -> Any:
        shown = np.sort(np.argsort(-self.mask.sum().to_numpy(), kind="stable")[:_MAX_FEATURES])
        ranks = self.scores.rank(axis=1, ascending=False).iloc[:, shown]
        size = (0.3 * len(shown) + 2.4, 0.24 * len(ranks) + 1.7)
        grid = axes_grid(ax, (1, 1), size)
        axes = grid.item()
        image = axes.imshow(ranks, cmap="Blues_r", aspect="auto", vmin=1, vmax=self.scores.shape[1])
        rows, columns = np.nonzero(self.mask.to_numpy()[:, shown])
        axes.scatter(columns, rows, s=28, color="white", edgecolor="black", lw=0.7)
        names = [shorten(name, 20) for name in ranks.columns]
        axes.set_xticks(range(len(shown)), names, rotation=90, size=9, **LITERAL)
        axes.set_yticks(range(len(ranks)), map(shorten, ranks.index), size=8, **LITERAL)
        axes.set(ylabel="Row", title="Selected features (dots)")
        axes.figure.colorbar(image, ax=axes, label="Rank of the score").ax.invert_yaxis()
        return grid

    def _draw_images(self, ax: Any) -> Any:
        across = min(len(self.images), _IMAGES_ACROSS)
        down = -(-len(self.images) // across)
        grid = axes_grid(ax, (down, across), (1.4 * across, 1.4 * down))
        for axes, image, mask in zip(grid.flat, self.images, self.pixel_masks, strict=False):
            axes.imshow(image, cmap="gray_r", interpolation="nearest")
            axes.imshow(np.dstack([*np.ones((3, *mask.shape)), 0.55 * ~mask]))
            style = {"color": COLOURS[1], "lw": 2, "clip_on": False, "zorder": 3}
            row, column = np.nonzero(np.diff(mask, axis=0, prepend=False, append=False))
            axes.hlines(row - 0.5, column - 0.5, column + 0.5, **style)
            row, column = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
            axes.vlines(column - 0.5, row - 0.5, row + 0.5, **style)
            axes.set(xticks=[], yticks=[])
        for axes in grid.flat[len(self.images) :]:
            axes.set_axis_off()
        return grid

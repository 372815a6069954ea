"""Axes, colours and literal text for every Display."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from sklearn_dib._labels import is_missing, spell

# Okabe and Ito's colour-blind safe set, without black and with the faint yellow last.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442")
GREY = "#b8b8b8"
# Users' names and levels are never mathtext or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def pyplot() -> ModuleType:
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib. Install it with `pip install matplotlib`, or install "
            "sklearn-dib with its [plot] extra."
        ) from error
    return matplotlib.pyplot


def axes_grid(ax: Any, shape: tuple[int, int], size: tuple[float, float], **spec: Any) -> Any:
    """A 2-D array of axes: in a new figure, in the space of one given axes, or as given."""
    if ax is None:
        figure = pyplot().figure(figsize=size, layout="constrained")
        return figure.subplots(*shape, squeeze=False, gridspec_kw=spec)
    given = np.asarray(ax, dtype=object)
    if given.size == shape[0] * shape[1]:
        return given.reshape(shape)
    if given.size != 1:
        raise ValueError(f"ax must be one axes or {shape} of them; got shape {given.shape}.")
    bounding = given.item()
    bounding.set_axis_off()
    return bounding.get_subplotspec().subgridspec(*shape, **spec).subplots(squeeze=False)


def shorten(name: Any, width: int = 28) -> str:
    """One line of text, cut in the middle because names often differ only at an end."""
    text = " ".join(str(name).splitlines())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def value_ticks(values: Sequence[Any], most: int) -> tuple[list[int], list[str]]:
    """Where to put at most about ``most`` ticks along a feature's values, and their text."""
    n_present = len(values) - is_missing(values[-1])
    stride = -(-n_present // most) or 1
    places = list(range(0, n_present, stride))
    if n_present < len(values):
        places = [place for place in places if n_present - place >= stride * 0.7] + [n_present]
    return places, [shorten(text, 18) for text in spell([values[place] for place in places])]


def spread_apart(heights: Any, gap: float, top: float) -> Any:
    """Move labels as little as keeps them ``gap`` apart, between 0 and ``top``."""
    order = np.argsort(heights)
    stack = gap * np.arange(len(order))
    lifted = np.maximum.accumulate(np.maximum(np.asarray(heights)[order] - stack, gap / 2))
    return (np.minimum(lifted, top - gap * (len(order) - 0.5)) + stack)[np.argsort(order)]

"""Axes, colours and literal text for every Display."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._labels import is_missing, natural_order, shorten, spell

# Okabe and Ito's colour-blind safe set, without black and with the faint yellow last.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442")
GREY = "#b8b8b8"
# Users' names and levels are never mathtext or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
TURNED = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}  # for crowded labels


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


def ink() -> str:
    """The colour of text and of main curves, which a dark style makes light."""
    return pyplot().rcParams["text.color"]


def add_note(axes: Any, text: str, own_figure: bool, key: str = "") -> None:
    """Print a note and a key under our own figure or, in a user's, the note above our axes."""
    if own_figure and (text or key):
        axes.figure.supxlabel(f"{text}\n{key}".strip(), size=9, style="italic")
    elif text:
        place = {"xycoords": "axes fraction", "xytext": (0, 20), "textcoords": "offset points"}
        axes.annotate(text, (0, 1), size=9, style="italic", in_layout=False, **place)


def literal_legend(axes: Any, handles: Sequence[Any], texts: Sequence[str], title: Any) -> None:
    """A legend of users' text, to the right of the axes."""
    # Texts are set afterwards: matplotlib drops labels that start with an underscore.
    legend = axes.legend(
        handles,
        ["value"] * len(handles),
        loc="center left",
        bbox_to_anchor=(1.02, 0.5),
        fontsize=8,
        frameon=False,
        title=shorten(title, 20),
    )
    legend.get_title().set(**LITERAL)
    for text, label in zip(legend.get_texts(), texts, strict=True):
        text.set(text=shorten(label, 20), **LITERAL)


def n_joined(values: pd.Index) -> int:
    """How many leading values are numbers or times, which a line can join."""
    return len(values) - is_missing(values[-1]) if values.dtype.kind in "iufmM" else 0


def reading_order(values: pd.Index) -> list[int]:
    """Where levels such as "25-29" and "<25" are merely sorted as text, their order by number."""
    places = list(range(len(values)))
    levels = [v for v in values if isinstance(v, str) and v != "(rare)"]
    if levels != list(values[: len(levels)]) or levels != sorted(levels):
        return places  # they are no text, or the user chose their order
    return (natural_order(levels) or places[: len(levels)]) + places[len(levels) :]


def label_rows(axes: Any, names: Sequence[str], **style: Any) -> None:
    """Name the rows at 0, 1, 2, ... from the top down, in an open frame."""
    axes.set_yticks(range(len(names)), names, **style, **LITERAL)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)


def label_values(axis: Any, values: pd.Index) -> None:
    """Name the values that stand at 0, 1, 2, ...: every level, and some of the numbers."""
    places, texts = value_ticks(list(values), 8 if n_joined(values) else len(values))
    crowded = axis.axis_name == "x" and max(map(len, texts)) * len(texts) > 30
    axis.set_ticks(places, texts, size=8, **(TURNED if crowded else {}), **LITERAL)


def label_ratios(axis: Any, low: float, high: float, centre: float, label: str) -> None:
    """Along an axis of logarithms from ``low`` to ``high``, mark round ratios to ``centre``."""
    from matplotlib.ticker import MaxNLocator

    steps = MaxNLocator(5).tick_values(low - centre, high - centre)
    digits = max(int(np.ceil(-np.log10(steps[1] - steps[0]))) + 1, 1)
    ratios = np.unique([float(f"{ratio:.{digits}g}") for ratio in np.exp(np.clip(steps, -99, 99))])
    axis.set_ticks(centre + np.log(ratios), [f"{ratio:g}" for ratio in ratios])
    axis.set_label_text(label)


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

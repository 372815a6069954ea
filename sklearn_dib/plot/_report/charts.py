"""Charts whose places are percentages, so that they stretch while their text keeps its size."""

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._labels import significant
from sklearn_dib.plot._report.markup import Text, element

Ticks = Sequence[tuple[float, str]]  # a place from 0 to 1, and its text


def at(place: float) -> str:
    return f"{100 * place:.1f}%"


class ChartScale:
    """Places from 0 to 1 for a range of values, and round values to mark on it."""

    def __init__(self, values: Any) -> None:
        known = values[np.isfinite(values)].tolist()
        low, high = min(known, default=0), max(known, default=0)
        span = high - low or abs(high) or 1.0
        self.low, self.span = low - 0.05 * span, 1.1 * span

    def __call__(self, values: Any) -> Any:
        return (values - self.low) / self.span

    def ticks(self, most: int = 5) -> Ticks:
        steps = 10 ** np.floor(np.log10(self.span / most)) * np.array([1, 2, 5, 10])
        step = steps[self.span / steps <= most][0]
        values = (np.ceil(self.low / step) + np.arange(most + 1)) * step + 0.0
        texts = (significant(value, 10, ",").replace("-", "−") for value in values)
        return [
            (place, text) for place, text in zip(self(values), texts, strict=True) if place <= 1
        ]


def chart(
    label: str, across: Ticks, up: Ticks, x: Any, y: Any, marker: tuple[float, float]
) -> Element:
    """A line through places, with a marker on it."""
    points = " ".join(f"{1000 * a:.0f},{1000 - 1000 * b:.0f}" for a, b in zip(x, y, strict=True))
    line = element("polyline", points=points, class_="line")
    marks = [
        *(element("line", x2="100%", y1=at(1 - y), y2=at(1 - y), class_="grid") for y, _ in up),
        *(element("text", text, x=-6, y=at(1 - y), class_="up") for y, text in up),
        *(element("text", text, x=at(x), y="100%", dy=17, class_="across") for x, text in across),
        element("svg", line, viewBox="0 0 1000 1000", preserveAspectRatio="none"),
        element("circle", cx=at(marker[0]), cy=at(1 - marker[1]), r=7, id="marker"),
    ]
    drawing = element("svg", *marks, role="img", aria_label=label)
    margin = 12 + 7 * max((len(text) for _, text in up), default=0)
    return element("div", drawing, class_="chart", style=f"padding-left:{margin}px")


def shaded(place: float, *texts: Text | None) -> Element:
    """A cell that is darker for a higher place."""
    return element("span", *texts, class_="shaded", style=f"--at:{np.nan_to_num(place):.2f}")


def track(start: float, end: float, kind: str = "", ruled: bool = False) -> Element:
    """A bar between two places, with a rule at its start if it is ``ruled``."""
    extent = f"left:{at(min(start, end))};width:{at(abs(end - start))}"
    rule = element("i", class_="rule", style=f"left:{at(start)}") if ruled else None
    bar = element("i", class_=f"bar {kind}", style=extent)
    return element("span", bar, rule, class_="track" + " open" * ruled)

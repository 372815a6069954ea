"""Charts whose places are percentages, so that they stretch while their text keeps its size."""

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._labels import significant
from sklearn_dib.plot._report.markup import element

Ticks = Sequence[tuple[float, str]]  # a place from 0 to 1, and its text


def at(place: float) -> str:
    return f"{100 * place:.1f}%"


class Scale:
    """Places from 0 to 1 for a range of values, and round values to mark on it."""

    def __init__(self, values: Any) -> None:
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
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


def chart(label: str, across: Ticks, up: Ticks, *marks: Element) -> Element:
    grid = [element("line", x2="100%", y1=at(1 - y), y2=at(1 - y), class_="grid") for y, _ in up]
    left = [element("text", text, x=-6, y=at(1 - y), class_="up") for y, text in up]
    foot = [element("text", text, x=at(x), y="100%", dy=17, class_="across") for x, text in across]
    drawing = element("svg", *grid, *left, *foot, *marks, role="img", aria_label=label)
    margin = 12 + 7 * max((len(text) for _, text in up), default=0)
    return element("div", drawing, class_="chart", style=f"padding-left:{margin}px")


def shape(kind: str, x: Any, y: Any) -> Element:
    """A ``line`` through places, or the ``band`` that they outline."""
    points = " ".join(f"{1000 * a:.0f},{1000 - 1000 * b:.0f}" for a, b in zip(x, y, strict=True))
    drawn = element("polyline", points=points, class_=kind)
    return element("svg", drawn, viewBox="0 0 1000 1000", preserveAspectRatio="none")


def band(x: Any, low: Any, high: Any) -> Element:
    return shape("band", np.append(x, x[::-1]), np.append(low, high[::-1]))


def dot(x: float, y: float, **attributes: Any) -> Element:
    return element("circle", cx=at(x), cy=at(1 - y), **{"r": 4, "class_": "dot", **attributes})


def track(start: float, end: float, kind: str = "", ruled: bool = False) -> Element:
    """A bar between two places, with a rule at its start if it is ``ruled``."""
    extent = f"left:{at(min(start, end))};width:{at(abs(end - start))}"
    rule = element("i", class_="rule", style=f"left:{at(start)}") if ruled else None
    bar = element("i", class_=f"bar {kind}", style=extent)
    return element("span", bar, rule, class_="track" + " open" * ruled)

"""The path: its curve, and the data behind the slider's bars, matrices and clusters."""

import json
from collections.abc import Hashable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._information import ACTIVE_BITS
from sklearn_dib._labels import describe_set, shorten, spell
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._readings.clusters import link, span_texts
from sklearn_dib._readings.matrices import overlaps
from sklearn_dib._table.columns import Shown
from sklearn_dib.plot._report.charts import Scale, at, band, chart, dot, shape
from sklearn_dib.plot._report.findings import finder
from sklearn_dib.plot._report.markup import element, name_text, named, note, number, percent

_MAX_CARDS, _MAX_STOPS = 100, 40
_MAX_BYTES = 1_250_000  # of the stops' data, past the sparse point's own
_THRESHOLD, _LEAST_BITS = 0.5, 0.005
# An entry of a matrix is one character, from this one on.
_FIRST_SHADE, _N_SHADES = ord("]"), 32


def explorer(
    point: Point, ranked: Sequence[Hashable], doubtful: set[Hashable], n_models: int
) -> tuple[Element, dict[str, Any]]:
    model, names = point.model, list(ranked[:_MAX_CARDS])
    shown = {name: model.table.shown(name) for name in names}
    curve = _Curve(model)
    axes = [
        {
            "name": name_text(name),
            "values": [shorten(text, 24) for text in spell(values.labels)],
            "nOrdered": values.n_ordered,
            "doubtful": name in doubtful,
        }
        for name, values in shown.items()
    ]
    stops = _stops(point, shown, curve, _MAX_BYTES - _size(axes))
    data = {
        "features": axes,
        "nOthers": len(ranked) - len(names),
        "stops": [stops[checkpoint] for checkpoint in sorted(stops, reverse=True)],
        "start": sorted(stops, reverse=True).index(model.sparse()),
    }
    return _section(point, curve, axes, n_models), data


def _size(data: Any) -> int:
    return len(json.dumps(data, ensure_ascii=False).encode(errors="replace"))


class _Curve:
    """The checkpoints from the empty end on, as long as their bits rise."""

    def __init__(self, model: Model) -> None:
        self.path, bits = model.path, model.path.total_bits
        rising = bits >= np.maximum.accumulate(bits[::-1])[::-1]
        self.checkpoints = np.union1d(np.flatnonzero(rising), [model.sparse()])
        self.most = max(bits.max(), 1)
        error, spread = self.path.validation_error, np.nan_to_num(self.path.validation_error_se)
        self.limits = np.array([error - spread, error + spread])
        self.scale = Scale(self.limits)
        self.x, self.y = np.sqrt(bits / self.most), self.scale(error)
        self.least = self.x[error.argmin()]

    def draw(self, predicts: int) -> Element:
        own = self.checkpoints
        ticks = [(0.0, "0")]
        for bits in 2.0 ** np.arange(0, 30):
            if bits <= self.most and np.sqrt(bits / self.most) > ticks[-1][0] + 0.1:
                ticks.append((np.sqrt(bits / self.most), f"{bits:g}"))
        least = self.least
        marks = [
            element("rect", x=at(least), width=at(1 - least), height="100%", class_="memorised"),
            band(self.x[own], *self.scale(self.limits[:, own])),
            shape("line", self.x[own], self.y[own]),
            dot(self.x[predicts], self.y[predicts], r=5, class_="dot c2"),
            dot(0, 0, r=7, id="marker"),
        ]
        return chart("Error against total bits", ticks, self.scale.ticks(), *marks, kind="tall")


def _stops(
    point: Point, shown: dict[Hashable, Shown], curve: _Curve, room: int
) -> dict[int, dict[str, Any]]:
    """As many stops as there is room for. Each next one is the farthest from those taken."""
    model, free = point.model, curve.checkpoints
    spans = {name: _short_spans(values) for name, values in shown.items()}
    firsts = (model.sparse(), len(model.path) - 1)
    stops = {at: _stop(Point(model, at), shown, spans, curve) for at in firsts}
    room -= _size(stops)
    for _ in range(_MAX_STOPS):
        free = np.setdiff1d(free, list(stops))
        if not len(free):
            break
        # Up to the sparse point's bits is where the findings are, so stops are denser there.
        places = np.minimum(curve.x, (curve.x + 2 * curve.x[model.sparse()]) / 3)
        checkpoint = int(
            free[np.abs(places[free, None] - places[list(stops)]).min(axis=1).argmax()]
        )
        stop, free = _stop(Point(model, checkpoint), shown, spans, curve), free[free != checkpoint]
        if _size(stop) <= room:
            stops[checkpoint], room = stop, room - _size(stop)
    return stops


def _short_spans(shown: Shown) -> list[list[str]]:
    return [[shorten(text, 24) for text in texts] for texts in span_texts(shown)]


def _stop(
    point: Point, shown: dict[Hashable, Shown], spans: dict[Hashable, Any], curve: _Curve
) -> dict[str, Any]:
    model, checkpoint, every = point.model, point.checkpoint, point.feature_bits
    bits = {name: float(every[model.table.feature_index(name)]) for name in shown}
    matrices = overlaps(point, {name: shown[name] for name in shown if bits[name] >= _LEAST_BITS})
    error = number(model.path.validation_error[checkpoint], curve.scale.span)
    summary = (
        f"{every.sum():.2f} bits · {(every >= ACTIVE_BITS).sum():,} of {len(every):,} features in "
        f"use · {_error_name(model)} {error}"
    )
    return {
        "summary": summary + " · the sparse point" * (checkpoint == model.sparse()),
        "marker": [at(curve.x[checkpoint]), at(1 - curve.y[checkpoint])],
        "bits": [round(own, 3) for own in bits.values()],
        "otherBits": round(max(every.sum() - sum(bits.values()), 0), 3),
        "cards": {
            place: _card(matrices[name], shown[name], *spans[name])
            for place, name in enumerate(shown)
            if name in matrices
        },
    }


def _card(matrix: Any, shown: Shown, starts: list[str], ends: list[str]) -> dict[str, Any]:
    shades = _FIRST_SHADE + np.round((_N_SHADES - 1) * matrix[np.tril_indices(len(matrix))])
    cluster_of = link(matrix, _THRESHOLD)
    members = [np.flatnonzero(cluster_of == c).tolist() for c in range(cluster_of.max() + 1)]
    return {
        "matrix": shades.astype(np.uint8).tobytes().decode(),
        "clusters": [
            [
                shorten(describe_set(starts, own, shown.n_ordered, ends), 200),
                percent(shown.shares[own].sum()),
            ]
            for own in members
        ],
    }


def _error_name(model: Model) -> str:
    return ("held-out " if model.held_out else "training ") + model.likelihood.error_name


def _section(point: Point, curve: _Curve, axes: list[dict[str, Any]], n_models: int) -> Element:
    model, name = point.model, _error_name(point.model)
    slider = element("input", id="budget", type="range", min=0, step=1, autocomplete="off")
    control = element(
        "div",
        element("label", "Bit budget", for_="budget"),
        slider,
        element("output", id="summary", for_="budget"),
        id="control",
    )
    plane = element(
        "div",
        element("h3", f"{name[0].upper()}{name[1:]}, by total bits"),
        curve.draw(point.checkpoint),
        note(
            "Orange dot: this budget. Green dot: the best model of the sweep. ",
            "The band is one standard error. " * bool(np.ptp(curve.limits, axis=0).any()),
            "In the tinted part, more bits only memorise. " * bool(curve.least < 0.99),
            "The axis is stretched near zero.",
        ),
    )
    allocation = element(
        "div",
        element("h3", "Where the bits go"),
        element("div", id="allocation", class_="bars", tabindex=0, role="group", aria_label="Bits"),
        note("Grey: the feature could be chance." * any(axis["doubtful"] for axis in axes)),
    )
    cards = [
        element("div", element("h3", named(axis["name"])), class_="card", data_name=axis["name"])
        for axis in axes
    ]
    cut = len(model.table.features) > len(axes)
    return element(
        "section",
        element("h2", "How little information is enough?"),
        element(
            "p",
            "One bit is the answer to one fair yes-or-no question. Training made a model for each "
            "budget of bits; move the slider to see what each buys. It starts at the sparse "
            "point: the fewest bits that keep most of the gain.",
            f" This is the path of the first of the {n_models} models." * (n_models > 1),
        ),
        control,
        element("div", plane, allocation, class_="pair"),
        element("h2", "Which values does the model tell apart?"),
        note(
            "Each square compares two values of one feature at this budget; columns run in the "
            "same order as rows. Under it are the clusters, with their share of the rows: sets in "
            f"which every two values are at least {_THRESHOLD:.0%} alike. “(rare)” pools the "
            "levels with too few rows to learn from.",
            f" These are the {len(axes)} most important features." * cut,
        ),
        note("Always told apart", element("span", class_="shades"), "treated alike"),
        finder("cards", "matrices"),
        element("div", *cards, id="cards", class_="cards", data_first=6),
    )

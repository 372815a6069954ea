"""The path: its curve, and the data behind the slider's bars, matrices and clusters."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._labels import spell
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._readings.clusters import link
from sklearn_dib._readings.information import path_information
from sklearn_dib._readings.matrices import overlaps
from sklearn_dib._thinning import thin
from sklearn_dib.plot._report.cards import left_out, size
from sklearn_dib.plot._report.charts import ChartScale, at, chart
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import element, finder, note, section
from sklearn_dib.plot._report.words import column_head, distinct, number

_MAX_STOPS, _MAX_CARDS, _MAX_VALUES = 40, 18, 24
_THRESHOLD, _LEAST_BITS = 0.5, 0.02
# An entry of a matrix is one character, from this one on.
_FIRST_SHADE, _N_SHADES = ord("]"), 32


def explorer(facts: Facts) -> tuple[Element | None, dict[str, Any] | None]:
    """None for a compact model, and for a stored one that lacks its groups' information."""
    model = facts.model
    if model.origin is not None:
        return None, None
    if not facts.has_signal or np.isnan(information := path_information(model)).any():
        return None, None
    # The given features are outside the budget.
    information = information * ~model.blueprint.is_given
    curve = _ErrorCurve(model, information.sum(axis=1))
    bits = {name: information[:, model.table.feature_index(name)] for name in facts.breakdowns}
    # Every budget has the same features in the same order, so that nothing jumps.
    names = [name for name in bits if bits[name][curve.stops].max() >= _LEAST_BITS]
    names.sort(key=lambda name: (-bits[name][model.sparse()].round(2), -bits[name].max()))
    values = {name: _Values(facts, name) for name in names[:_MAX_CARDS]}
    stops = []
    for checkpoint in curve.stops:
        matrices = overlaps(Point(model, checkpoint), {n: each.shown for n, each in values.items()})
        total = information[checkpoint].sum()
        stops.append(
            {
                "summary": f"{total:.2f} bits: {curve.error_text(checkpoint)}",
                "marker": [at(curve.x[checkpoint]), at(1 - curve.y[checkpoint])],
                "otherBits": max(total - sum(bits[name][checkpoint] for name in values), 0),
                "cards": [
                    {"bits": bits[name][checkpoint].round(2), **each.card(matrices[name])}
                    for name, each in values.items()
                ],
            }
        )
    captions = [facts.words.caption(column) for column in _columns(facts)]
    data = {
        "features": [each.axis for each in values.values()],
        "stops": stops,
        "start": curve.stops.index(model.sparse()),
        "head": ["Values treated alike", column_head(facts.whole()), *captions],
    }
    return _section(facts, curve), data


def _columns(facts: Facts) -> list[int]:
    """A cluster has room for what was seen of one."""
    is_known = facts.outcomes.are_given or facts.outcomes.are_stored
    return facts.outcomes.columns if is_known and not facts.is_about_several else []


class _ErrorCurve:
    """The checkpoints from the empty end on, as long as their bits rise."""

    def __init__(self, model: Model, bits: Floats) -> None:
        self.start, errors = model.sparse(), model.path.validation_error
        rising = bits >= np.maximum.accumulate(bits[::-1])[::-1]
        self.checkpoints = kept = np.union1d(np.flatnonzero(rising), [self.start])
        self.most = max(bits.max(), 1)
        # Each kind of target has an error of its own. As a percentage, they all read alike.
        self.is_relative = bool(errors.min() >= 0 < errors[-1])
        self.errors = 100 * errors / errors[-1] if self.is_relative else errors
        self.scale = ChartScale(self.errors)
        self.x, self.y = np.sqrt(bits / self.most), self.scale(self.errors)
        # By rising bits, at about even steps along the axis.
        x, named = self.x[kept], list({0, len(kept) - 1, int(np.searchsorted(kept, self.start))})
        self.stops = sorted(kept[thin(x, x, _MAX_STOPS, named)].tolist())[::-1]

    def error_text(self, checkpoint: int) -> str:
        if self.is_relative:
            less = 100 - round(self.errors[checkpoint])
            return f"{f'{less}%' if less > 0 else 'no'} less error than guessing"
        return f"the error is {number(self.errors[checkpoint])}"

    def draw(self) -> Element:
        kept, ticks = self.checkpoints, [(0.0, "0")]
        for bits in 2.0 ** np.arange(0, 30):
            if bits <= self.most and np.sqrt(bits / self.most) > ticks[-1][0] + 0.12:
                ticks.append((np.sqrt(bits / self.most), f"{bits:g}"))
        up = [(place, text + "%" * self.is_relative) for place, text in self.scale.ticks()]
        marker = self.x[self.start], self.y[self.start]
        return chart("Error against bits", ticks, up, self.x[kept], self.y[kept], marker)


class _Values:
    """At most a few dozen bins of a feature. The middle value of each stands for it."""

    def __init__(self, facts: Facts, name: Hashable) -> None:
        self.facts, self.breakdown = facts, facts.breakdowns[name]
        self.bins, full = self.breakdown.bins(_MAX_VALUES, _MAX_VALUES), self.breakdown.shown
        picks = np.array([b.values[len(b.values) // 2] for b in self.bins], dtype=np.intp)
        self.shown = replace(full, positions=full.positions[picks])
        self.is_ordered, self.line = picks < full.n_ordered, cache(self._line)
        self.axis = {
            "name": facts.words.names[name],
            "searched": facts.words.searched(name),
            "doubtful": name in facts.doubted,
            "values": distinct(spell([self.breakdown.ranges.values[v] for v in picks]), 20),
            "rest": left_out(facts, self.breakdown, self.bins),
        }

    def card(self, matrix: Floats) -> dict[str, Any]:
        cluster_of = link(matrix, _THRESHOLD)
        shades = _FIRST_SHADE + np.round((_N_SHADES - 1) * matrix[np.tril_indices(len(matrix))])
        clusters = (np.flatnonzero(cluster_of == cluster) for cluster in np.unique(cluster_of))
        return {
            "matrix": shades.astype(np.uint8).tobytes().decode(),
            # Values without an order of their own stand cluster by cluster.
            "order": np.argsort(np.where(self.is_ordered, -1, cluster_of), kind="stable").tolist(),
            "clusters": [self.line(*members) for members in clusters],
        }

    def _line(self, *members: int) -> list[str]:
        values = np.sort(np.concatenate([self.bins[member].values for member in members]))
        facts, pooled = self.facts, self.breakdown.pooled(values)
        seen = (facts.text(pooled.seen[0], column) for column in _columns(facts))
        return [self.breakdown.ranges.describe(values.tolist()), size(facts, pooled), *seen]


def _section(facts: Facts, curve: _ErrorCurve) -> Element:
    slider = element("input", id="budget", type="range", min=0, step=1, autocomplete="off")
    label = element("label", "Budget", for_="budget")
    summary = element("output", id="summary", for_="budget")
    rows = "test rows" if facts.model.held_out else "training rows"
    plane = element(
        "div",
        element("h3", f"Error on {rows}, by bits" + " (guessing: 100%)" * curve.is_relative),
        curve.draw(),
        note("A budget blurs the columns on purpose, so this error is not the headline's measure."),
    )
    allocation = element(
        "div",
        element("h3", "Where the bits go"),
        element("table", element("tbody", id="allocation"), class_="bars"),
        note(
            "Bits count detail, and not importance.",
            " If a bar is grey, its column could be chance." * bool(facts.doubted),
        ),
        class_="scripted",
        hidden="",
    )
    matrices = element(
        "div",
        element("h3", "Which values does the model tell apart?"),
        note(
            "Each square compares two values of one column at this budget: white if the model "
            "always tells them apart, and dark if it treats them alike. The values run across in "
            "the same order as down."
        ),
        element("div", id="cards", class_="cards", data_first=3),
        finder("cards", "squares"),
        class_="scripted",
        hidden="",
    )
    several = len(facts.estimator._models())
    return section(
        "explorer",
        "For those who want more: how much detail is enough?",
        element(
            "p",
            "The model was also trained under budgets of information, in bits. One bit is the most "
            "that a yes-or-no answer can tell. With few bits, the model sees only the broadest "
            "differences.",
            f" This is the first of the {several} fits." * (several > 1),
        ),
        element("noscript", note("The slider and the values that look alike need JavaScript.")),
        element("div", label, slider, summary, id="control", class_="scripted", hidden=""),
        element("div", plane, allocation, class_="pair"),
        matrices,
    )

"""The path: its curve, and the data behind the slider's bars, matrices and clusters."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._labels import natural_order, spell
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._path.verdicts import GIVEN
from sklearn_dib._readings.clusters import link
from sklearn_dib._readings.information import path_information
from sklearn_dib._readings.matrices import overlaps
from sklearn_dib._table.columns import Shown, pool_slots
from sklearn_dib._thinning import thin
from sklearn_dib.plot._report.charts import Scale, at, band, chart, dot, shape
from sklearn_dib.plot._report.columns import MAX_LISTED
from sklearn_dib.plot._report.facts import Facts, least_rows
from sklearn_dib.plot._report.markup import element, finder, note, section
from sklearn_dib.plot._report.outcomes import chooser
from sklearn_dib.plot._report.ranges import Ranges
from sklearn_dib.plot._report.words import (
    brief,
    capital,
    chance,
    column_head,
    distinct,
    number,
    percent,
)

_MAX_STOPS, _MAX_CARDS, _MAX_VALUES = 40, 18, 24
_VISIBLE = 0.02  # of a chart's height
_THRESHOLD, _LEAST_BITS = 0.5, 0.02
# An entry of a matrix is one character, from this one on.
_FIRST_SHADE, _N_SHADES = ord("]"), 32


def explorer(facts: Facts) -> tuple[Element | None, dict[str, Any] | None]:
    """None for a stored model that lacks the information of its groups of columns."""
    model = facts.model
    if not facts.has_signal or np.isnan(information := path_information(model)).any():
        return None, None
    # The given features are outside the budget.
    information = information * ~model.blueprint.is_given
    curve, listed = _Curve(model, information.sum(axis=1)), list(facts.verdict_of)[:MAX_LISTED]
    numbers = np.array([model.table.feature_index(name) for name in listed])
    steps = _steps(facts, listed[:_MAX_CARDS])
    values = cache(lambda place: _Values(facts, listed[place], steps))
    stops = []
    for checkpoint in curve.stops():
        bits, total = information[checkpoint, numbers], information[checkpoint].sum()
        ranked = [place for place in np.argsort(-bits).tolist() if bits[place] >= _LEAST_BITS]
        places = ranked[:_MAX_CARDS]
        matrices = overlaps(Point(model, checkpoint), {listed[p]: values(p).shown for p in places})
        cards = [
            {"feature": p, "bits": round(bits[p], 2), **values(p).card(matrices[listed[p]])}
            for p in places
        ]
        stops.append(
            {
                "summary": f"{total:.2f} bits: {curve.error_text(checkpoint)}",
                "marker": [at(curve.x[checkpoint]), at(1 - curve.y[checkpoint])],
                "otherBits": round(max(total - bits[places].sum(), 0), 2),
                "cards": cards,
                "crowdedOut": ranked[_MAX_CARDS:],
            }
        )
    drawn = {card["feature"] for stop in stops for card in stop["cards"]}
    features = [
        {"name": facts.words.names[name], "doubtful": name in facts.doubted}
        | ({"given": True} if facts.verdict_of[name] == GIVEN else {})
        | (values(place).axis() if place in drawn else {})
        for place, name in enumerate(listed)
    ]
    data = {
        "features": features,
        "stops": stops,
        "start": curve.stops().index(model.sparse()),
        "share": column_head(facts.whole(False)),
        "outcomes": [capital(facts.words.observed(column)) for column in facts.columns],
    }
    return _section(facts, curve), data


def _steps(facts: Facts, names: list[Hashable]) -> Floats:
    """How far means differ, for each column of the target, so that all get the same decimals."""
    steps = np.zeros(facts.words.n_outcomes)
    for shown in map(facts.model.table.shown, names):
        if shown.means is not None:
            steps = np.fmax(steps, np.fmax.reduce(shown.means) - np.fmin.reduce(shown.means))
    return steps


class _Curve:
    """The checkpoints from the empty end on, as long as their bits rise."""

    def __init__(self, model: Model, bits: Floats) -> None:
        self.model, path = model, model.path
        rising = bits >= np.maximum.accumulate(bits[::-1])[::-1]
        self.checkpoints = np.union1d(np.flatnonzero(rising), [model.sparse()])
        self.most = max(bits.max(), 1)
        # Each kind of target has an error of its own. As a percentage, they all read alike.
        self.is_relative = bool(path.validation_error.min() >= 0 < path.validation_error[-1])
        unit = path.validation_error[-1] / 100 if self.is_relative else 1
        self.errors, spread = (
            path.validation_error / unit,
            np.nan_to_num(path.validation_error_se) / unit,
        )
        self.limits = np.array([self.errors - spread, self.errors + spread])
        self.scale = Scale(self.limits)
        self.x, self.y = np.sqrt(bits / self.most), self.scale(self.errors)
        self.has_visible_band = bool(np.ptp(self.scale(self.limits), axis=0).mean() > _VISIBLE)

    def stops(self) -> list[int]:
        """By rising bits, at about even steps along the axis."""
        kept, x = self.checkpoints, self.x[self.checkpoints]
        named = list({0, len(kept) - 1, int(np.searchsorted(kept, self.model.sparse()))})
        return sorted(kept[thin(x, x, _MAX_STOPS, named)].tolist(), reverse=True)

    def error_text(self, checkpoint: int) -> str:
        if self.is_relative:
            return f"the error is {self.errors[checkpoint]:.0f}% of that of guessing"
        return f"the error is {number(self.errors[checkpoint])}"

    def draw(self) -> Element:
        kept, ticks = self.checkpoints, [(0.0, "0")]
        for bits in 2.0 ** np.arange(0, 30):
            if bits <= self.most and np.sqrt(bits / self.most) > ticks[-1][0] + 0.12:
                ticks.append((np.sqrt(bits / self.most), f"{bits:g}"))
        start = self.model.sparse()
        marks = [
            band(self.x[kept], *self.scale(self.limits[:, kept])),
            shape("line", self.x[kept], self.y[kept]),
            dot(self.x[start], self.y[start], r=7, id="marker"),
        ]
        up = [(place, text + "%" * self.is_relative) for place, text in self.scale.ticks()]
        return chart("Error against bits", ticks, up, *marks)


class _Values:
    """At most a few dozen of a feature's values. Each ordered one stands for its neighbours too."""

    def __init__(self, facts: Facts, name: Hashable, steps: Floats) -> None:
        self.facts, self.steps, full = facts, steps, facts.model.table.shown(name)
        self.ranges = Ranges(facts.model.table, name)
        count, shares, starts = full.n_ordered, full.shares, self.ranges.starts
        while len(starts) > _MAX_VALUES:
            sizes = np.add.reduceat(shares[:count], starts)
            starts = np.delete(starts, 1 + np.argmin(sizes[:-1] + sizes[1:]))
        runs = np.split(np.arange(count), starts[1:]) if count else []
        others = count + np.sort(np.argsort(-shares[count:], kind="stable")[:_MAX_VALUES])
        others = others[natural_order(spell([full.labels[v] for v in others])) or slice(None)]
        self.pools = pools = np.full(len(shares), len(runs) + len(others))
        for pool, run in enumerate([*runs, *others]):
            pools[run] = pool
        picks = [run[len(run) // 2] for run in runs] + others.tolist()
        pooled, means = pool_slots(full, pools)
        self.shown: Shown = replace(
            full,
            labels=[full.labels[v] for v in picks],
            positions=full.positions[picks],
            shares=pooled[: len(picks)],
            n_ordered=len(runs),
            means=None if means is None else means[: len(picks)],
        )
        self.texts = distinct(spell([self.ranges.values[value] for value in picks]), 20)
        self.ranges.texts = distinct(self.ranges.texts, 20)

    def axis(self) -> dict[str, Any]:
        left = 1 - self.shown.shares.sum()
        rest = f"Rarer values, in {percent(left)} of {self.facts.whole(False)}, are not shown."
        return {"values": self.texts, "rest": rest * bool(left > 1e-6)}

    def card(self, matrix: Any) -> dict[str, Any]:
        shown, cluster_of = self.shown, link(matrix, _THRESHOLD)
        shades = _FIRST_SHADE + np.round((_N_SHADES - 1) * matrix[np.tril_indices(len(matrix))])
        shares, means = pool_slots(shown, cluster_of)
        clusters = [
            [
                self._describe(np.flatnonzero(cluster_of == c)),
                brief(percent(share)),
                *(self._outcome(means, c, share, column) for column in self.facts.columns),
            ]
            for c, share in enumerate(shares)
        ]
        # Values without an order of their own stand cluster by cluster.
        order = np.argsort(
            np.where(np.arange(len(matrix)) < shown.n_ordered, -1, cluster_of), kind="stable"
        )
        return {
            "matrix": shades.astype(np.uint8).tobytes().decode(),
            "order": order.tolist(),
            "clusters": clusters,
        }

    def _describe(self, pools: Any) -> str:
        return self.ranges.describe(np.flatnonzero(np.isin(self.pools, pools)).tolist())

    def _outcome(self, means: Any, cluster: int, share: float, column: int) -> str:
        facts, words = self.facts, self.facts.words
        if means is None:
            return "unknown"
        n_rows, mean = share * facts.training_rows, means[cluster, column]
        if np.isnan(mean) or n_rows < least_rows(facts.model.table.n_rows) - 1e-6:
            return "too few rows"
        if words.is_survival:
            return brief(chance(mean))
        return brief(words.value(mean, self.steps[column], with_unit=False))


def _section(facts: Facts, curve: _Curve) -> Element:
    slider = element("input", id="budget", type="range", min=0, step=1, autocomplete="off")
    label, summary = (
        element("label", "Budget", for_="budget"),
        element("output", id="summary", for_="budget"),
    )
    rows = "test rows" if facts.model.held_out else "training rows"
    plane = element(
        "div",
        element("h3", f"Error on {rows}, by bits"),
        curve.draw(),
        note(
            "The error with no bits at all is 100%. " * curve.is_relative,
            "The band shows its uncertainty. " * curve.has_visible_band,
            "This is the size of the errors, and not how often the model is wrong. A budget also "
            "hides detail on purpose, so much error can be left even where the headline is good.",
        ),
    )
    allocation = element(
        "div",
        element("h3", "Where the bits go"),
        element("table", element("tbody", id="allocation"), class_="bars"),
        note(
            "A column can take many bits and matter little, or the reverse.",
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
            "always tells them apart, and dark if it treats them alike. Under it, similar values "
            "are grouped, with what was really seen in each group's training rows."
        ),
        chooser(facts),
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
            "The model was also trained under budgets of information, measured in bits. With few "
            "bits it sees only the broadest differences in a few columns, and with more it sees "
            "finer ones. One bit is the most that a yes-or-no answer can tell."
            " The dot starts at a small budget, where the main patterns already show.",
            f" This is the first of the {several} fits." * (several > 1),
        ),
        element("noscript", note("The slider and the values that look alike need JavaScript.")),
        element("div", label, slider, summary, id="control", class_="scripted", hidden=""),
        element("div", plane, allocation, class_="pair"),
        matrices,
    )

"""What works together: pairs of features, and the predictions for the strongest."""

from collections.abc import Hashable
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._readings.effects import effects, joint_effect
from sklearn_dib._readings.interactions import interactions
from sklearn_dib.plot._report.bins import Bin, Binner
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, note, section, table, users
from sklearn_dib.plot._report.words import percent

_WEAK_PAIR, _MAX_OTHERS = 0.02, 3  # the first is a share of the model's variance
_MAX_FEATURES, _MAX_DOWN, _MAX_ACROSS, _LEAST_ROWS = 12, 10, 3, 5
_TITLE = "Which columns work together?"


def pairs(facts: Facts) -> Element | None:
    if facts.frame is None or len(facts.frame) < 2 or len(facts.trusted) < 2:
        return None
    names, words = facts.words.names, facts.words
    among = facts.trusted[:_MAX_FEATURES]
    ranked = interactions(*facts.rows, facts.column, among, 1 + _MAX_OTHERS)
    strong = [(a, b) for a, b, strength in ranked.itertuples(index=False) if strength >= _WEAK_PAIR]
    scope: list[Text] = []
    if words.n_outcomes > (2 if words.classes else 1):
        scope = [" This is about ", users(words.outcome(facts.column)), " alone."]
    if scaled := facts.model.likelihood.logarithm_of:
        scope.append(f" An effect here is a factor that multiplies the {scaled}.")
    if not strong:
        absent = "No pair stands out, in which one column clearly changes the other's effect."
        examined = f"Only pairs among the {len(among)} main columns were examined."
        return section("pairs", _TITLE, element("p", absent), note(examined, *scope))
    (first, second), *others = strong[: 1 + _MAX_OTHERS]
    text: list[Text] = [
        "In the model, the effect of ",
        users(names[first]),
        " depends on ",
        users(names[second]),
        ".",
    ]
    for number, (a, b) in enumerate(others):
        lead = ", and of " if number else " More weakly, so does the effect of "
        text += [
            lead,
            users(names[a]),
            " on ",
            users(names[b]),
            "." * (number == len(others) - 1),
        ]
    caveat = note("Pairs describe the model, and were not tested against chance.", *scope)
    return section("pairs", _TITLE, element("p", *text), *_joint(facts, first, second), caveat)


def _commonest(binner: Binner, effect: np.ndarray, most: int) -> list[Bin]:
    bins = [own for own in binner.bins(effect, most) if own.is_solid]
    kept = np.sort(np.argsort([-own.share for own in bins], kind="stable")[:most])
    return [bins[place] for place in kept]


def _joint(facts: Facts, *pair: Hashable) -> list[Element]:
    """Each bin stands at its middle value. A cell without rows behind it stays empty."""
    model, words, (_, frame, weights) = facts.model, facts.words, facts.rows
    binners = {name: Binner(facts, name) for name in pair}
    down, across = sorted(pair, key=lambda name: -len(binners[name].shares))
    curves = effects(*facts.rows, pair, facts.column)
    sides, middles, members = [], [], []
    for name, most in ((down, _MAX_DOWN), (across, _MAX_ACROSS)):
        bins = _commonest(binners[name], curves[name]["effect"].to_numpy(), most)
        shares, places = binners[name].shares + 1e-12, model.table.places_in(frame, name)
        own = [
            np.quantile(b.members, 0.5, weights=shares[b.members], method="inverted_cdf")
            for b in bins
        ]
        sides.append(bins)
        middles.append(curves[name].index[np.array(own, dtype=int)])
        members.append(np.array([np.isin(places, b.members) for b in bins], dtype=float))
    if min(map(len, sides)) < 2:
        return []
    joint = joint_effect(*facts.rows, [down, across], facts.column, middles).to_numpy()
    joint = model.likelihood.shown_sign * joint
    counts = (members[0] if weights is None else members[0] * (weights > 0)) @ members[1].T
    enough = counts >= min(_LEAST_ROWS, 0.5 * len(frame) / counts.size)
    low, span = joint[enough].min(initial=np.inf), np.ptp(joint[enough]) if enough.any() else 0

    def cell(value: float, is_shown: bool) -> Text:
        if not is_shown:
            return "–"
        shade = f"background:rgba(0,114,178,{0.35 * (value - low) / (span or 1):.2f})"
        return element("bdi", words.value(value, span), class_="shaded", style=shade)

    head = [
        users(words.names[down]),
        *(users(f"{words.names[across]}: {b.label}") for b in sides[1]),
    ]
    rows = [
        [users(b.label), *map(cell, *own)] for b, *own in zip(sides[0], joint, enough, strict=True)
    ]
    key: list[Text] = ["The table gives the predicted ", users(words.quantity(facts.column)), "."]
    key.append(
        " For a range, it takes one typical value."
        * any(len(b.members) > 1 for b in sides[0] + sides[1])
    )
    key.append(" A dash means that too few rows have that combination." * (not enough.all()))
    for name, bins in zip((down, across), sides, strict=True):
        if (left := 1 - sum(own.share for own in bins)) > 0.005:
            key += [
                " Rarer values of ",
                users(words.names[name]),
                f", in {percent(left)} of rows, are not shown.",
            ]
    return [table(head, rows), note(*key)]

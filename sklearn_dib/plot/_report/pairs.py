"""What works together: pairs of features that the model and the rows both show."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations, islice
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._readings.interactions import interactions
from sklearn_dib.plot._report.bins import Binner
from sklearn_dib.plot._report.facts import TOO_SLOW, Facts
from sklearn_dib.plot._report.grids import Corners, Grid, Grids
from sklearn_dib.plot._report.markup import (
    Text,
    element,
    in_words,
    note,
    say,
    section,
    table,
    users,
)
from sklearn_dib.plot._report.outcomes import by_outcome
from sklearn_dib.plot._report.words import brief, percent

_WEAK_PAIR = 0.02  # of the model's variance
_MAX_FEATURES, _MAX_PAIRS, _MAX_IF_SEVERAL = 12, 4, 2
_WEAKER = 0.5  # of the pattern that was seen
_MAX_TRIED, _MAX_OF_THE_ROWS = 6, 2  # pairs that the rows show, and the model hardly does


@dataclass(frozen=True)
class Pair:
    """Two features that the model has as a pair, or that the rows clearly show as one."""

    grid: Grid
    is_the_models: bool
    corners: Corners | None  # the cells that show it, if any do

    @property
    def features(self) -> list[Hashable]:
        return [self.grid.down.binner.name, self.grid.across.binner.name]

    @property
    def names(self) -> list[str]:
        return [self.grid.facts.words.names[name] for name in self.features]


def find_pairs(facts: Facts, binners: dict[Hashable, Binner]) -> list[Pair]:
    if not _can_pair(facts, binners):
        return []
    among = dict(list(binners.items())[:_MAX_FEATURES])
    return [pair for column in facts.columns for pair in _find(facts, among, column)]


def _can_pair(facts: Facts, binners: dict[Hashable, Binner]) -> bool:
    return facts.frame is not None and len(facts.frame) > 1 and len(binners) > 1


def _searches_rows(facts: Facts) -> bool:
    return facts.sees_given_rows and facts.predicts_means and not facts.model.clustered


def _find(facts: Facts, among: dict[Hashable, Binner], column: int) -> list[Pair]:
    most = _MAX_IF_SEVERAL if len(facts.columns) > 1 else _MAX_PAIRS
    ranked = interactions(*facts.rows, column, list(among), most, _WEAK_PAIR / 3).head(most)
    strong = [(a, b) for a, b, strength in ranked.itertuples(index=False) if strength >= _WEAK_PAIR]
    grids = Grids(facts, among, column)
    found = [Pair(grid := grids.of(*pair), True, grid.contrast(True)) for pair in strong]
    # The model shrinks pairs, so independent rows may show one that it has only begun to learn.
    if _searches_rows(facts):
        others = (pair for pair in combinations(among, 2) if set(pair) not in map(set, strong))
        clarity = {pair: grids.of(*pair).clarity for pair in others}
        clearest = sorted(filter(clarity.get, clarity), key=lambda pair: -clarity[pair])
        tried = (
            Pair(grid := grids.of(*pair), False, grid.contrast(False))
            for pair in clearest[:_MAX_TRIED]
        )
        found += islice((pair for pair in tried if pair.corners), _MAX_OF_THE_ROWS)
    return found[:most]


def partners(found: list[Pair], name: Hashable, column: int) -> list[Hashable]:
    shown = (pair for pair in found if pair.corners and pair.grid.grids.column == column)
    return [n for pair in shown if name in pair.features for n in pair.features if n != name]


def pairs(facts: Facts, binners: dict[Hashable, Binner], found: list[Pair]) -> Element | None:
    if not _can_pair(facts, binners):
        return None

    def pairs_about(column: int) -> list[Element]:
        return _describe(facts, [pair for pair in found if pair.grid.grids.column == column])

    body = (
        by_outcome(facts, pairs_about) if found or len(facts.columns) < 2 else _describe(facts, [])
    )
    if (count := min(len(binners), _MAX_FEATURES)) < len(facts.summary):
        body = [*body, note(f"Only pairs among the {count} main columns were examined.")]
    return section("pairs", "Which columns work together?", *body)


def _describe(facts: Facts, found: list[Pair]) -> list[Element]:
    cards = [_card(pair, pair.corners) for pair in found if pair.corners]
    parts = [_key(facts), element("div", *cards, class_="cards")] if cards else []
    unseen: list[Text] = []
    for pair in (pair for pair in found if not pair.corners):
        unseen += say("; {} and {}" if unseen else "{} and {}", *pair.names)
    if unseen:
        lead = f"The model {'also ' * bool(cards)}combines these, but no small table bears it out: "
        parts.append(element("p", lead, *unseen, "."))
    where = "" if _searches_rows(facts) else " in the model"
    absent = f"No pair stands out{where}: no column clearly changes another's effect."
    return parts or [element("p", absent)]


def _key(facts: Facts) -> Element:
    modelled = "what the model would predict if every row had those two values."
    if not facts.sees_given_rows:
        return note(f"Each figure is {modelled} These pairs were not checked against outcomes.")
    seen = "Each cell gives what was really seen in its rows."
    return note(f"{seen} In brackets is “all else equal”: {modelled}")


def _card(pair: Pair, corners: Corners) -> Element:
    grid, facts, (down, across) = pair.grid, pair.grid.facts, pair.names
    words, column, is_seen = facts.words, grid.grids.column, facts.sees_given_rows
    figures = grid.seen if is_seen else grid.modelled
    step = float(np.nanmax(figures) - np.nanmin(figures))
    quantity = words.observed(column, True) if is_seen else f"predicted {words.quantity(column)}"
    low, high = (grid.down.bins[row].label for row in corners[:2])
    left, right = (grid.across.bins[place].label for place in corners[2:])
    texts = [words.value(figures[row, place], step) for place in corners[2:] for row in corners[:2]]
    if pair.is_the_models:
        sentence = say("The effect of {} depends on {}. ", down, across)
    else:
        sentence = say("In these rows, the pattern by {} depends on {}. ", down, across)
    sentence += say("Where {} is {}, the {} is ", across, left, quantity)
    sentence += say("{} if {} is {}, and {} if it is {}. ", texts[0], down, low, texts[1], high)
    sentence += say("Where {} is {}, those are {} and {}.", across, right, *texts[2:])
    if is_seen and grid.share_modelled(corners) < _WEAKER:
        sentence.append(
            " The model bears out under half of this. Other columns may cause the rest."
        )
    slow = [words.names[name] for name in pair.features if facts.verdict_of[name] == TOO_SLOW]
    caveat = (
        element(
            "p", "Unconfirmed for ", *in_words(slow), f": {facts.why_too_slow}.", class_="doubt"
        )
        if slow
        else None
    )
    heading, parts = element("h4", *say("{} and {}", down, across)), _table(pair, step)
    return element("div", heading, caveat, element("p", *sentence), *parts, class_="card")


def _table(pair: Pair, step: float) -> list[Element]:
    grid, facts, (down, across) = pair.grid, pair.grid.facts, pair.names
    figures = grid.seen if facts.sees_given_rows else grid.modelled
    low = np.nanmin(figures)

    def text(value: float) -> str:
        return brief(facts.words.value(value, step, with_unit=False))

    def cell(value: float, modelled: float) -> Text:
        if np.isnan(value):
            return "–"
        second = element("small", f" ({text(modelled)})") if facts.sees_given_rows else None
        shade = f"background:rgba(0,114,178,{0.35 * (value - low) / (step or 1):.2f})"
        return element("span", text(value), second, class_="shaded", style=shade)

    rows = [
        [users(b.label), *map(cell, *cells)]
        for b, *cells in zip(grid.down.bins, figures, grid.modelled, strict=True)
    ]
    drawn = table([users(down), *(users(b.label) for b in grid.across.bins)], rows, "figures grid")
    over = element("th", users(across), colspan=grid.shape[1])
    drawn[0].insert(0, element("tr", element("th"), over))
    key: list[Text] = ["A dash means too few rows to tell. "] * bool(np.isnan(figures).any())
    for name, side in ((down, grid.down), (across, grid.across)):
        if (left := 1 - sum(b.share for b in side.bins)) > 0.005:
            rest = f"Rarer values of {{}}, in {percent(left)} of {{}}, are not shown. "
            key += say(rest, name, facts.whole(facts.sees_given_rows))
    return [drawn, *[note(*key)] * bool(key)]

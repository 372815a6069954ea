"""Which way each feature pushes: a sentence and some bars for each."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.quality import MAX_COLUMNS
from sklearn_dib._path.verdicts import COVERED, UNPROVEN
from sklearn_dib._readings.effects import effects, effects_on_every_column
from sklearn_dib.plot._report.bins import Bin, Binner
from sklearn_dib.plot._report.charts import Scale, track
from sklearn_dib.plot._report.columns import MAX_LISTED
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, finder, note, section, table, users
from sklearn_dib.plot._report.words import chance, percent

_MAX_CARDS, _MAX_IF_SEVERAL, _CARDS_EACH = 24, 16, 4
_MAX_RUNS, _MAX_IF_FEW_VALUES, _FEW_VALUES, _MAX_LEVELS = 7, 12, 32, 12
_WORTH_A_WORD = 0.005  # of the rows
_FLAT = 0.03  # of the largest effect of any feature
_ALIKE = 0.15  # of a feature's own effect


def directions(facts: Facts, all_outcomes: bool) -> Element | None:
    """With ``all_outcomes``, each class or target has cards of its own."""
    words = facts.words
    several = all_outcomes and words.n_outcomes > (2 if words.classes else 1)
    names = facts.trusted[: _MAX_IF_SEVERAL if several else _MAX_CARDS]
    found = _effects(facts, names, several)
    if not found:
        return None
    binners = {name: Binner(facts, name) for name in found}
    if several:
        columns = list(dict.fromkeys([facts.column, *range(words.n_outcomes)]))[:MAX_COLUMNS]
        body = _by_outcome(facts, found, binners, sorted(columns))
    else:
        cards = _cards(facts, found, binners, facts.column)
        items = [card.draw() for card in cards] + list(_reasons(facts, set(found)))
        body = [
            element("div", *items, id="effects", class_="cards", data_first=6),
            finder("effects", "effects"),
        ]
    cut = f" The {len(names)} most important columns are considered." * (
        len(facts.trusted) > len(names)
    )
    return section(
        "directions", "Which way does each column push?", note(*_key(facts, several), cut), *body
    )


def _key(facts: Facts, several: bool) -> list[Text]:
    bars = "Bars start at the dashed line, which is the average, and each card has its own scale."
    if facts.frame is None:
        return [
            "These are plain averages of the training rows, so other columns that go with a value "
            f"count too. Given rows, the report shows each column's own effect. {bars}"
        ]
    what = "prediction" if several else f"predicted {facts.words.quantity(facts.column)}"
    return [
        "Each figure is the average ",
        users(what),
        " if every row had that value, and kept its other columns. ",
        facts.words.definition() + bars,
    ]


def _effects(facts: Facts, names: list[Hashable], several: bool) -> dict[Hashable, Floats]:
    """``(shown values, columns of the prediction)``, as they are shown."""
    if facts.frame is None or not names:
        means = {name: facts.model.table.shown(name).means for name in names}
        return {name: own for name, own in means.items() if own is not None}
    if several:
        return effects_on_every_column(*facts.rows, names)
    sign, shape = facts.model.likelihood.shown_sign, (1, facts.words.n_outcomes)
    tables = effects(*facts.rows, names, facts.column)
    return {name: np.tile(sign * own[["effect"]].to_numpy(), shape) for name, own in tables.items()}


def _by_outcome(
    facts: Facts, found: dict[Hashable, Floats], binners: dict[Hashable, Binner], columns: list[int]
) -> list[Element]:
    words, groups, options = facts.words, [], []
    for column in columns:
        cards = sorted(_cards(facts, found, binners, column), key=lambda card: -card.spread)
        drawn = element("div", *(card.draw() for card in cards[:_CARDS_EACH]), class_="cards")
        groups.append(element("div", element("h3", users(words.outcome(column))), drawn))
        chosen = {"selected": ""} if column == facts.column else {}
        options.append(element("option", words.outcome(column), **chosen))
    noun = "class" if words.classes else "target"
    chooser = element(
        "label", f"Show the {noun} ", element("select", *options), id="chooser", hidden=""
    )
    text = f"Each {noun} has cards for up to {_CARDS_EACH} columns: those that move it most."
    if words.n_outcomes > len(columns):
        text += f" Only {len(columns)} of {words.n_outcomes:,} are shown."
    return [note(text), chooser, element("div", *groups, id="outcomes")]


def _reasons(facts: Facts, with_cards: set[Hashable]) -> Iterator[Element]:
    """Why a feature has no card. Only a search shows these."""
    why = {
        UNPROVEN: "its effect could be chance",
        COVERED: "it may add nothing to the other columns",
    }
    for name, verdict in facts.summary["verdict"].iloc[:MAX_LISTED].items():
        if name not in with_cards:
            reason = (
                "it is not among the most important"
                if name in facts.used
                else "this model does not use it"
            )
            if facts.frame is None and name in facts.trusted[:_MAX_CARDS]:
                reason = "that needs rows, and the report was given none"
            text = facts.words.names[name]
            parts = users(text), f" has no card: {why.get(verdict, reason)}."
            yield element("p", *parts, class_="reason", data_name=text)


def _cards(
    facts: Facts, found: dict[Hashable, Floats], binners: dict[Hashable, Binner], column: int
) -> list["_Card"]:
    binned = {}
    for name, own in found.items():
        few = binners[name].shown.n_ordered <= _FEW_VALUES
        binned[name] = binners[name].bins(own[:, column], _MAX_IF_FEW_VALUES if few else _MAX_RUNS)
    largest = max(
        np.ptp([own.effect for own in bins if own.is_solid] or [0]) for bins in binned.values()
    )
    cards = []
    for name, bins in binned.items():
        plain = np.average(
            [own.effect for own in bins], weights=[own.share + 1e-300 for own in bins]
        )
        average = plain if facts.frame is None else facts.averages[column]
        # If no feature moves a chance by much, even the largest effect is no yardstick.
        yardstick = max(largest, 3 * min(average, 1 - average) if facts.words.classes else 0)
        cards.append(_Card(facts, name, column, bins, float(average), yardstick))
    return cards


@dataclass(frozen=True)
class _Card:
    """One feature's effect on one column of the predictions."""

    facts: Facts
    name: Hashable
    column: int
    bins: list[Bin]
    average: float
    largest: float  # effect of any feature

    @property
    def solid(self) -> list[Bin]:
        """Those that are drawn: the ordered and the missing, and the commonest of the others."""
        solid = [own for own in self.bins if own.is_solid]
        levels = sorted(
            (own.share for own in solid if not (own.is_ordered or own.is_missing)), reverse=True
        )
        least = levels[:_MAX_LEVELS][-1] if levels else 0
        return [own for own in solid if own.is_ordered or own.is_missing or own.share >= least]

    @property
    def spread(self) -> float:
        return sum(own.share * abs(own.effect - self.average) for own in self.solid)

    @property
    def _quantity(self) -> str:
        words = self.facts.words
        if self.facts.frame is not None:
            return f"predicted {words.brief_quantity(self.column)}"
        return words.observed(self.column)

    def _text(self, value: float, with_unit: bool = True) -> str:
        if self.facts.frame is None and self.facts.words.is_survival:
            return chance(value)
        step = np.ptp([own.effect for own in self.solid] + [self.average])
        return self.facts.words.value(value, step, with_unit)

    def draw(self) -> Element:
        name = self.facts.words.names[self.name]
        known = [own for own in self.solid if not own.is_missing]
        sentences = [*self._contrast(known), *self._missing(known)]
        searched = f"{name} {self.name}"[:300] if self.name in self.facts.words.labels else name
        parts = element("h4", users(name)), element("p", *sentences), *self._bars()
        return element("div", *parts, class_="card", data_name=searched)

    def _is_flat(self, bins: list[Bin]) -> bool:
        values = [own.effect for own in bins]
        read_alike = len(set(map(self._text, values))) == 1
        return read_alike or bool(np.ptp(values) <= _FLAT * self.largest)

    def _contrast(self, known: list[Bin]) -> list[Text]:
        if len(known) < 2:
            return (
                []
                if len(self.solid) > 1
                else ["Too few rows differ in it to say which way it pushes."]
            )
        if self._is_flat(known):
            still = " It may still matter together with others." * self._is_flat(self.solid)
            lead = "On average, its common values make almost no difference to the "
            return [lead, users(self._quantity), f".{still}"]
        values = np.array([own.effect for own in known])
        first, second = (known[n] for n in sorted([values.argmin(), values.argmax()]))
        trend = ""
        if len(known) > 2 and all(own.is_ordered for own in known):
            steps = np.diff(values)
            if abs(steps.sum()) >= 0.95 * np.abs(steps).sum():
                trend = f" It {'rises' if steps.sum() > 0 else 'falls'} as the value grows."
        average = "The average" + " prediction" * bool(self.facts.words.quantile)
        start = "" if first.label.startswith("up to") else "At " if first.is_ordered else "For "
        joint = (
            ""
            if second.label.startswith(("above", "after"))
            else "at "
            if second.is_ordered
            else "for "
        )
        return [
            start,
            users(first.label if start else first.label.replace("up", "Up", 1)),
            f" ({percent(first.share)} of rows) the ",
            users(f"{self._quantity} is {self._text(first.effect)}"),
            f"; {joint}",
            users(second.label),
            f" ({percent(second.share)}) it is ",
            users(self._text(second.effect)),
            f".{trend} {'Overall it' if self.facts.frame is None else average} is ",
            users(self._text(self.average)),
            ".",
        ]

    def _missing(self, known: list[Bin]) -> list[Text]:
        gap = next((own for own in self.bins if own.is_missing), None)
        if gap is None or gap.share < _WORTH_A_WORD:
            return []
        text = f" The value is missing in {percent(gap.share)} of rows"
        if not gap.is_solid or not known:
            return [f"{text}, too few to judge." if known else f"{text}."]
        usual = np.average([own.effect for own in known], weights=[own.share for own in known])
        reach = max(_ALIKE * np.ptp([own.effect for own in self.solid]), _FLAT * self.largest)
        alike = abs(gap.effect - usual) <= reach or self._text(gap.effect) == self._text(usual)
        against = "about as" if alike else f"against {self._text(usual)}"
        found = f"{self._quantity} is {self._text(gap.effect)}, {against} when it is known"
        return [f"{text}. There the ", users(found), "."]

    def _bars(self) -> list[Element]:
        solid = self.solid
        if len(solid) < 2 or self._is_flat(solid):
            return []
        scale = Scale([own.effect for own in solid] + [self.average])
        middle = scale(self.average)
        rows = [
            [
                users(own.label),
                percent(own.share).replace("under ", "<"),
                track(
                    middle, scale(own.effect), "up" if own.effect > self.average else "", ruled=True
                ),
                users(self._text(own.effect, with_unit=False)),
            ]
            for own in solid
        ]
        head = ["Value", "Rows", "", "Seen" if self.facts.frame is None else "Predicted"]
        gap = sum(own.share for own in self.bins if own.is_missing and not own.is_solid)
        left = 1 - gap - sum(own.share for own in solid)
        rest = note(f"Rarer values, in {percent(left)} of rows, are not shown.")
        return [table(head, rows, "bars"), *[rest] * (left >= _WORTH_A_WORD)]

"""One feature's card: what its rows showed, beside what the model predicts if all else is equal."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._path.verdicts import COVERED, GIVEN, NEEDED, SHARED
from sklearn_dib.plot._report.bins import RARE, Bin, Binner
from sklearn_dib.plot._report.charts import Scale, track
from sklearn_dib.plot._report.facts import TOO_SLOW, Facts
from sklearn_dib.plot._report.markup import Text, element, in_words, note, say, table, users
from sklearn_dib.plot._report.ratios import Ratio, Ratios
from sklearn_dib.plot._report.words import brief, capital, chance, column_head, percent

SEEN, MODELLED = "Really seen", "All else equal"
_MAX_RUNS, _MAX_IF_FEW_VALUES, _MAX_LEVELS = 6, 12, 12
_WORTH_A_WORD = 0.005  # of the rows
# Of the largest difference on any card. What was seen is the noisier.
_FLAT_SEEN, _FLAT_MODELLED, _WIDE_GAP = 0.07, 0.03, 0.15
_LITTLE = 0.1  # of the gap that was seen
# How much of a curve's movement must go one way: for a trend, in each figure; and for one slope.
_STEADY_SEEN, _STEADY_MODELLED, _ON_THE_WHOLE = 0.75, 0.9, 0.5


def _one_way(figures: Floats) -> float:
    """From −1 for a curve that only falls, to 1 for one that only rises."""
    steps = np.diff(figures[np.isfinite(figures)])
    return float(steps.sum() / (np.abs(steps).sum() or 1))


@dataclass(frozen=True)
class Yardstick:
    """What all the cards about one column of the predictions share."""

    scale: Scale  # of differences from the average
    largest: float  # difference between two bins of one card

    @classmethod
    def of(cls, cards: list["Card"]) -> "Yardstick":
        offsets = [np.append(np.nan_to_num(card.offsets), 0) for card in cards]
        return cls(Scale(np.concatenate(offsets)), max(map(np.ptp, offsets)))


@dataclass(frozen=True)
class Card:
    """One feature, and one column of the predictions."""

    facts: Facts
    binner: Binner
    column: int

    @cached_property
    def bins(self) -> list[Bin]:
        most = _MAX_IF_FEW_VALUES if self.binner.has_few_values else _MAX_RUNS
        return self.binner.bins(self.column, most)

    @cached_property
    def drawn(self) -> list[Bin]:
        """The ordered and the missing, and the commonest of the others."""
        solid = [b for b in self.bins if b.is_solid and np.isfinite([b.seen, b.effect]).any()]
        levels = [b for b in solid if not (b.is_ordered or b.is_missing)]
        rarer = {b.label for b in sorted(levels, key=lambda b: -b.share)[_MAX_LEVELS:]}
        return [b for b in solid if b.label not in rarer]

    @cached_property
    def overall(self) -> Bin:
        return self.binner.pooled(np.arange(len(self.binner.shares)), self.column)

    @cached_property
    def figures(self) -> Floats:
        """``(drawn bins, 2)``: seen, and with all else equal."""
        return np.reshape([[b.seen, b.effect] for b in self.drawn], (-1, 2))

    @cached_property
    def offsets(self) -> Floats:
        """The same, each from its average."""
        seen = self.overall.seen
        modelled = np.nan if self.facts.frame is None else self.facts.averages[self.column]
        return self.figures - [modelled if np.isnan(seen) else seen, modelled]

    @property
    def spread(self) -> float:
        return float(np.dot([b.share for b in self.drawn], np.nansum(abs(self.offsets), axis=1)))

    @cached_property
    def _known(self) -> list[int]:
        return [place for place, b in enumerate(self.drawn) if not b.is_missing]

    def text(self, value: float, yardstick: Yardstick, with_unit: bool = True) -> str:
        if np.isnan(value):
            return "–"
        if self.facts.words.is_survival and self.facts.frame is None:
            return chance(value)
        return self.facts.words.value(value, yardstick.largest, with_unit)

    def is_flat(self, yardstick: Yardstick) -> bool:
        """In both figures, among the known values."""
        reach = yardstick.largest
        if self.facts.words.classes:  # where no feature moves a chance, the largest is no measure
            usual = np.nanmean(self.figures) if self.drawn else 0
            reach = max(reach, 3 * min(usual, 1 - usual))
        columns = (each[np.isfinite(each)] for each in self.figures[self._known].T)
        limits = _FLAT_MODELLED if self.facts.frame is None else _FLAT_SEEN, _FLAT_MODELLED
        pairs = zip(columns, limits, strict=True)
        return all(np.ptp(each) <= limit * reach for each, limit in pairs if len(each))

    def draw(self, yardstick: Yardstick, ratios: Ratios, partners: list[Hashable]) -> Element:
        """The ``partners`` are the features that it is shown with as a pair."""
        words, name = self.facts.words, self.binner.name
        seen, modelled = (_one_way(each) for each in self.figures[self._known].T)
        is_straight = abs(seen if self.facts.frame is None else modelled) >= _ON_THE_WHOLE
        lines = ratios.of(self.binner, self.column, self.drawn, is_straight)
        sentences = self._contrast(yardstick)
        is_unsure = any(line.is_slope and line.low < 1 < line.high for line in lines)
        if not self.is_flat(yardstick) and not is_unsure:
            sentences += self._trend(seen, modelled)
        sentences += self._missing(yardstick)
        if partners:
            listed = in_words([words.names[partner] for partner in partners])
            lead = "But it matters" if self.is_flat(yardstick) else "It also works"
            sentences += [f" {lead} together with ", *listed, ": see further down."]
        return element(
            "div",
            element("h4", users(words.names[name])),
            self._caveat(),
            element("p", *sentences),
            *self._bars(yardstick),
            self._ratios(lines),
            class_="card",
            data_name=words.searched(name),
        )

    def _caveat(self) -> Element | None:
        why = {
            COVERED: "it may add nothing to the other columns",
            TOO_SLOW: self.facts.why_too_slow,
        }.get(self.facts.verdict_of[self.binner.name])
        return element("p", f"Unconfirmed: {why}.", class_="doubt") if why else None

    def _contrast(self, yardstick: Yardstick) -> list[Text]:
        known, words = self._known, self.facts.words
        if len(known) < 2:
            return ["Too few rows differ in it to compare its values."] * (len(self.drawn) < 2)
        if self.is_flat(yardstick):
            which = "values" if len(known) == len(self.drawn) else "known values"
            return [f"On average, its {which} make little difference."]
        for wanted in (np.isfinite(self.figures[:, 0]), [b.label != RARE for b in self.drawn]):
            known = kept if len(kept := [p for p in known if wanted[p]]) > 1 else known
        has_seen = np.isfinite(self.figures[known, 0]).all()
        both = np.nansum(self.figures[known][:, int(not has_seen) :], axis=1)
        low, high = sorted([known[both.argmin()], known[len(both) - 1 - both[::-1].argmax()]])
        first, second = self.drawn[low], self.drawn[high]
        where = "{} where {} is {}, and {} where it is {}."
        name = words.names[self.binner.name]
        seen, modelled = ([self.text(v, yardstick) for v in f] for f in self.figures[[low, high]].T)
        if not has_seen:
            lead = f"{MODELLED}, the predicted {{}} is {where}"
            quantity = words.quantity(self.column)
            return say(lead, quantity, modelled[0], name, first.label, modelled[1], second.label)
        quantity = words.observed(self.column, self.facts.sees_given_rows)
        text = say(
            f"The {{}} is {where}", quantity, seen[0], name, first.label, seen[1], second.label
        )
        if self.facts.frame is None:
            return text
        bare = (self.text(value, yardstick, False) for value in self.figures[[low, high], 1])
        text += say(f" {MODELLED}, the model predicts {{}} and {{}}", *bare)
        gap, credited = (self.figures[high] - self.figures[low]) / (yardstick.largest or 1)
        if gap * credited < 0 and abs(gap) > _FLAT_SEEN and abs(credited) > _FLAT_MODELLED:
            return [*text, ": the reverse, since those rows differ in other columns too."]
        if abs(gap) > _WIDE_GAP and abs(credited) < _LITTLE * abs(gap):
            return [*text, ": other columns show the same gap, and it relies on those."]
        return [*text, "."]

    def _trend(self, seen: float, modelled: float) -> list[Text]:
        """Only what the rows and the model both show, of a column that a test confirms."""
        known = [self.drawn[place] for place in self._known]
        is_confirmed = self.facts.verdict_of[self.binner.name] in (NEEDED, SHARED, GIVEN)
        if len(known) < 3 or not all(b.is_ordered for b in known) or not is_confirmed:
            return []
        if abs(modelled) < _STEADY_MODELLED or seen * np.sign(modelled) < _STEADY_SEEN:
            return []
        return [f" Either way, it {'rises' if modelled > 0 else 'falls'} as the value grows."]

    def _missing(self, yardstick: Yardstick) -> list[Text]:
        gap = next((b for b in self.bins if b.is_missing), None)
        if gap is None or gap.share < _WORTH_A_WORD or not self._known:
            return []
        whole = self.facts.whole(self.facts.sees_given_rows)
        if not gap.is_solid:
            return say(f" It is missing in {percent(gap.share)} of {{}}, too few to judge.", whole)
        others = np.concatenate([b.members for b in self.bins if not b.is_missing])
        known = self.binner.pooled(others, self.column)
        seen = [self.text(b.seen, yardstick) for b in (gap, known)]
        modelled = [self.text(b.effect, yardstick) for b in (gap, known)]
        if np.isnan([gap.seen, known.seen]).any():
            lead = " Where it is missing, the model predicts {}, against {} where it is known."
            return say(lead, *modelled) * (self.facts.frame is not None)
        text = say(" Where it is missing, {} was seen, against {} where it is known", *seen)
        rest = say(" (all else equal, {} and {})", *modelled) * (self.facts.frame is not None)
        return [*text, *rest, "."]

    def _bars(self, yardstick: Yardstick) -> list[Element]:
        if len(self.drawn) < 2:
            return []
        scale, whole = yardstick.scale, self.facts.whole(self.facts.sees_given_rows)
        kinds = [kind for kind in (0, 1) if np.isfinite(self.figures[:, kind]).any()]
        styles = ["seen", "modelled"]
        rows = [
            [
                users(b.label),
                brief(percent(b.share)),
                [
                    track(scale(0), scale(np.nan_to_num(offsets[kind])), styles[kind], ruled=True)
                    for kind in kinds
                ],
                *(users(brief(self.text(figures[kind], yardstick, False))) for kind in kinds),
            ]
            for b, figures, offsets in zip(self.drawn, self.figures, self.offsets, strict=True)
        ]
        head: list[Text] = ["Value", users(column_head(whole)), ""]
        head += [element("span", (SEEN, MODELLED)[kind], class_=styles[kind]) for kind in kinds]
        gap = sum(b.share for b in self.bins if b.is_missing and not b.is_solid)
        left = 1 - gap - sum(b.share for b in self.drawn)
        rest = note(*say(f"Rarer values, in {percent(left)} of {{}}, are not shown.", whole))
        return [table(head, rows, "bars"), *[rest] * (left >= _WORTH_A_WORD)]

    def _ratios(self, lines: list[Ratio]) -> Element | None:
        if not lines:
            return None
        name = capital(f"{self.facts.model.likelihood.logarithm_of} ratio")
        reference = lines[0].reference
        lead = [name] if reference is None else say(f"{name}, against {{}}", reference)
        rows = ([users(line.label), line.text] for line in lines)
        return table([lead, "(95% range)"], rows, "ratios")

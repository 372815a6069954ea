"""One measure of how good predictions are, for the headline and for every smaller model."""

from dataclasses import dataclass

import numpy as np

from sklearn_dib._likelihoods.quality import Quality
from sklearn_dib._path.point import Point
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.words import percent

# As shares of the way from guessing to perfection.
_SLIGHT, _GOOD = 0.1, 0.75


def qualities(points: list[Point]) -> list[Quality]:
    """Those that ``fit`` measured: of a subset, or of the best checkpoint."""
    found = []
    for point in points:
        subsets, is_best = point.model.subsets, point.checkpoint == point.model.path.best()
        if not subsets or not is_best or point.only_active:
            return []
        found.append(subsets[-1 if point.subset is None else point.subset].quality)
    return [own for own in found if own is not None and np.isfinite(own.skill)]


@dataclass(frozen=True)
class Measure:
    """The model's skill. Of a classifier whose fit did not measure that, what it explains."""

    facts: Facts
    value: float
    is_skill: bool

    @classmethod
    def of(cls, facts: Facts) -> "Measure":
        if measured := qualities(facts.points):
            return cls(facts, float(np.mean([own.skill for own in measured])), True)
        paths = [(point.as_path(), point) for point in facts.points]
        if facts.model.likelihood.score_is_skill:
            return cls(facts, float(np.mean([path.validation_score for path, _ in paths])), True)
        left = [
            ((path.loss_of_active if own.only_active else path.loss) - own.model.empty_loss)
            / (abs(own.model.empty_loss) or 1)
            for path, own in paths
        ]
        return cls(facts, -float(np.mean(left)), False)

    @property
    def is_of_pairs(self) -> bool:
        words = self.facts.words
        return self.is_skill and (words.is_survival or words.classes is not None)

    def gain(self, value: float) -> float:
        """0 for guessing, and 1 for perfection."""
        return 2 * value - 1 if self.is_of_pairs else value

    @property
    def grade(self) -> str:
        gain = self.gain(self.value)
        how = "only slightly" if gain < _SLIGHT else "partly" if gain < _GOOD else "well"
        return "partly predicted" if how == "partly" else f"predicted {how}"

    def figure(self, value: float) -> str:
        if not np.isfinite(value):
            return "too few rows to tell"
        if self.is_of_pairs:
            return f"{100 * value:.0f} in 100" if not 0.995 <= value < 1 else "over 99 in 100"
        return percent(value) if value >= 0 else "none"

    @property
    def heading(self) -> str:
        if self.is_of_pairs:
            return "Pairs told right"
        return "Variation explained" if self._is_variance else "Error removed"

    @property
    def _is_variance(self) -> bool:
        return self.facts.model.likelihood.score_is_skill

    def sentence(self) -> str:
        words, figure = self.facts.words, self.figure(self.value)
        times = f"{figure.replace(' in 100', ' times in 100')} (guessing: 50)"
        if self.is_of_pairs and words.is_survival:
            return f"Given two rows, the model tells which has its event first {times}."
        if self.is_of_pairs and words.n_outcomes > 2:
            return (
                "Given one row of a class and one of any other, the model tells which is which "
                f"{times}, on average over the {words.n_outcomes:,} classes."
            )
        if self.is_of_pairs:
            pair = (
                "with it and one without" if words.is_event(self.facts.column) else "of each kind"
            )
            return f"Given one row {pair}, the model tells which is which {times}."
        several = ", on average over the targets" * (len(words.targets) > 1)
        if self._is_variance:
            return f"The model explains {figure} of the variation from row to row{several}."
        rival = "one best guess for all rows"
        if self.facts.model.blueprint.given and not self.is_skill:
            rival = "the given columns alone"
        return f"Against {rival}, the model removes {figure} of the error{several}."

"""The score, the level, the slope and the coverage on new rows, and the table of calibration."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtr

from sklearn_dib._cards.outcomes import wilson_interval
from sklearn_dib._checks.findings import Finding
from sklearn_dib._checks.sampling import Sample
from sklearn_dib._checks.subjects import COVERAGE, Subject
from sklearn_dib._information import Floats
from sklearn_dib._labels import quote, significant
from sklearn_dib._likelihoods.bands import ROWS_A_BAND, cut_into_bands
from sklearn_dib._likelihoods.forecasts import Forecasts
from sklearn_dib._readings.baselines import N_BINS, slope_of
from sklearn_dib._table.rows import Integers

COLUMNS = ("expected", "found", "found_low", "found_high")
# What is large enough to matter: a share of the gain over guessing; of a rate or a standard
# deviation; a difference in the slope; and one in the coverage.
_OF_GAIN, _OF_LEVEL, _OF_SLOPE, _OF_COVERAGE = 0.05, 0.1, 0.2, 0.03


class Scores:
    """``covered`` is ``(rows, targets)``: whether each lay in its interval."""

    def __init__(
        self, subject: Subject, forecasts: Forecasts, covered: Floats | None, sample: Sample
    ) -> None:
        self.subject = subject
        self.forecasts = forecasts
        self.covered = covered
        self.sample = sample
        model = subject.model
        self.labels = model.target.labels(forecasts.predictions.shape[1])
        # The default target comes first, since a table shows the first of its findings.
        self.columns = sorted(forecasts.columns, key=lambda c: c != model.target.column(None))
        # What the fit expects is uncertain too, as a figure from its held-out rows would be.
        self.inflation = np.sqrt(1 + 2 * sample.n_rows / model.n_held_out)

    def _measure(self, figure: partial[float], *rows: Integers) -> float:
        return figure(self.forecasts.take(*rows) if rows else self.forecasts)

    def _compared(
        self, name: str, expected: float, found: float, error: float, excess: float, sentence: str
    ) -> Finding:
        """``excess`` is the part of the difference that counts, or 0 if it does not matter."""
        margin = self.sample.critical() * error
        p_value = 2 * stdtr(self.sample.n_parts - 1, -excess / (error * self.inflation + 1e-300))
        figures = [expected, found, found - margin, found + margin]
        if name == "coverage":
            figures = np.clip(figures, 0, 1).tolist()
        named = dict(zip(COLUMNS, figures, strict=True))
        return Finding(name, named, p_value, sentence if excess > 0 else None)

    def _found(self, figure: partial[float]) -> tuple[float, float]:
        """With its standard error."""
        return self._measure(figure), float(self.sample.errors(partial(self._measure, figure)))

    def _of(self, column: int) -> str:
        kind = "target" if self.subject.model.target.classes is None else "class"
        return f" for {kind} {quote(self.labels[column])}" if len(self.columns) > 1 else ""

    def findings(self) -> Iterator[Finding]:
        yield self._score()
        yield from map(self._level, self.columns)
        yield from map(self._slope, self.columns)
        if self.covered is not None:
            yield from map(self._coverage, self.columns)

    def _score(self) -> Finding:
        found, error = self._found(partial(Forecasts.skill))
        expected, is_of_pairs = self.subject.skill, not self.subject.likelihood.has_intervals
        gain, fall = expected - 0.5 * is_of_pairs, expected - found
        sentence = f"The score fell from {expected:.2f} to {found:.2f}"
        sentence += ", where guessing gives 0.50." if is_of_pairs else "."
        matters = fall > max(_OF_GAIN * gain, 0.01)
        return self._compared("score", expected, found, error, fall * matters, sentence)

    def _expected(self, figures: Floats | float, column: int) -> float:
        columns = self.forecasts.columns
        return float(np.broadcast_to(figures, len(columns))[columns.index(column)])

    def _level(self, column: int) -> Finding:
        forecasts, likelihood = self.forecasts, self.forecasts.likelihood
        found, error = self._found(partial(Forecasts.level, column=column))
        predicted, seen = forecasts.pairs(column)
        expected = self._expected(self.subject.levels, column)
        mean = float(forecasts.shares @ predicted)
        size = float(np.sqrt(forecasts.shares @ np.square(seen - forecasts.shares @ seen)))
        if likelihood.logarithm_of:
            size = min(mean, 1 - mean) if likelihood.logarithm_of == "odds" else mean
            # Rows with few events all look alike, so the model's own variance is a floor.
            is_count = likelihood.logarithm_of != "rate"
            variances = predicted * (1 - predicted * (likelihood.logarithm_of == "odds"))
            error = max(error, is_count * float(np.square(forecasts.shares) @ variances) ** 0.5)
        excess = _beyond(found, expected, 0)
        sentence = f"Predictions{self._of(column)} are too {'high' if found > 0 else 'low'}"
        if likelihood.quantile_level is None:
            what = "events a row" if likelihood.logarithm_of == "hazard" else "on average"
            sentence += f": {significant(mean, 3)} {what}, against "
            sentence += f"{significant(forecasts.shares @ seen, 3)} seen."
        else:
            sentence += f", by about {significant(abs(found), 2)}."
        matters = excess > _OF_LEVEL * size
        return self._compared("level", expected, found, error, excess * matters, sentence)

    def _slope(self, column: int) -> Finding:
        found, error = self._found(partial(slope_of, column=column))
        expected = self._expected(self.subject.slopes, column)
        excess = _beyond(found, expected, 1)
        sentence = (
            f"Predictions{self._of(column)} vary too {'much' if found < 1 else 'little'}: the "
            f"slope of what was seen on them is {found:.2f}, and should be 1."
        )
        # A model of very few bits is timid by design, and a quantile's slope is unsteady.
        is_judged = self.forecasts.likelihood.quantile_level is None and abs(expected - 1) < 0.5
        matters = excess > _OF_SLOPE and (found < 1 or is_judged)
        return self._compared("slope", expected, found, error, excess * matters, sentence)

    def _coverage(self, column: int) -> Finding:
        assert self.covered is not None
        covered, weights = self.covered[:, column], self.forecasts.weights
        found = float(np.average(covered, weights=weights))
        error = float(self.sample.errors(lambda rows: np.average(covered[rows], 0, weights[rows])))
        sentence = f"The 90% intervals{self._of(column)} hold only {found:.0%} of the rows."
        excess = (COVERAGE - found) * (COVERAGE - found > _OF_COVERAGE)
        return self._compared("coverage", COVERAGE, found, error, excess, sentence)

    def calibration(self) -> pd.DataFrame:
        tables = [self._bands(column).assign(target=self.labels[column]) for column in self.columns]
        table = pd.concat(tables, ignore_index=True)
        target = table.pop("target")
        if len(tables) > 1:
            table.insert(0, "target", target)
        return table

    def _bands(self, column: int) -> pd.DataFrame:
        forecasts, shares = self.forecasts, self.forecasts.shares
        most = int(np.clip(1 / (shares @ shares) // ROWS_A_BAND, 1, N_BINS))
        bands = cut_into_bands(forecasts.predictions[:, column], shares, most)
        predicted, seen = forecasts.pairs(column)

        def seen_by_band(rows: Integers) -> list[float]:
            each = (rows[bands[rows] == band] for band in range(bands.max() + 1))
            return [forecasts.take(b).typical(seen[b]) if shares[b].any() else np.nan for b in each]

        found, sizes = np.array(seen_by_band(np.arange(len(bands)))), np.bincount(bands, shares)
        errors = self.sample.errors(seen_by_band)
        critical = self.sample.critical() * np.array([-1, 1])
        ends = found[:, None] + errors[:, None] * critical
        if not forecasts.likelihood.has_intervals:  # what was seen is a share of the rows
            n_rows = np.square(sizes) / np.bincount(bands, np.square(shares))
            by_errors = np.where(errors > 1e-9, found * (1 - found) / (errors**2 + 1e-300), np.inf)
            pairs = zip(found, np.minimum(n_rows, by_errors), strict=True)
            ends = np.array([wilson_interval(*pair, critical) for pair in pairs])
        return pd.DataFrame(
            {
                "share": sizes,
                "predicted": np.bincount(bands, shares * predicted) / sizes,
                "seen": found,
                "seen_low": ends[:, 0],
                "seen_high": ends[:, 1],
            }
        )


def _beyond(found: float, expected: float, ideal: float) -> float:
    """How far it lies outside the two. Single members are measured, and their mean does better."""
    low, high = np.fmin(expected, ideal), np.fmax(expected, ideal)
    return float(np.abs(found - np.clip(found, low, high)))

"""The effects that a fit estimated, as they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers

NO_SLOT = -1


@dataclass(frozen=True)
class Coefficients:
    """One row for each effect, on the link scale and for one unit of its column."""

    # (effects, 4): the feature, the slots of the level and of its reference, and the output.
    places: Integers
    figures: Floats  # (effects, 4): the estimate, the ends of its interval, and its p-value

    @classmethod
    def joined(cls, parts: Sequence["Coefficients"]) -> "Coefficients":
        places = np.vstack([np.empty((0, 4), dtype=np.intp), *(part.places for part in parts)])
        return cls(places, np.vstack([np.empty((0, 4)), *(part.figures for part in parts)]))

    def among(self, features: Integers) -> "Coefficients":
        """For a table that keeps only these rising features."""
        kept = np.isin(self.places[:, 0], features)
        places = self.places[kept]
        places[:, 0] = np.searchsorted(features, places[:, 0])
        return Coefficients(places, self.figures[kept])

"""What the table layer tells the networks about a column."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from sklearn_dib._information import Floats


@dataclass(frozen=True)
class Slots:
    """One column, as a network sees it: ordered knots first, then unordered slots."""

    n_knots: int
    shares: Floats  # (slots,)

    @property
    def varies(self) -> bool:
        return len(self.shares) > 1

    def knot_shares(self) -> Floats:
        return self.shares[: self.n_knots] / self.shares[: self.n_knots].sum()

    def normal_scores(self) -> Floats:
        """Each knot's normal quantile, standardised."""
        shares = self.knot_shares()
        scores = ndtri(np.clip(shares.cumsum() - shares / 2, 1e-5, 1 - 1e-5))
        scores -= (scores * shares).sum()
        return scores / max(np.sqrt((scores**2 * shares).sum()), 0.3)

"""What the table layer tells the networks about a column."""

from dataclasses import dataclass

from sklearn_dib._information import Floats


@dataclass(frozen=True)
class Slots:
    """One column, as a network sees it: ordered knots first, then unordered slots."""

    scores: Floats  # (knots,): where each lies, standardised
    shares: Floats  # (slots,)
    direction: int = 0  # 1 if the prediction may only rise along the knots, and -1 if only fall

    @property
    def n_knots(self) -> int:
        return len(self.scores)

    @property
    def varies(self) -> bool:
        return len(self.shares) > 1

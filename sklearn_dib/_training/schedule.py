"""The price of information at each step. Pure arithmetic."""

from dataclasses import dataclass

USUAL_WARM_UP = 0.1
# The share of the steps spent at the last beta, so that the averaged weights catch up.
_SETTLE = 0.03
_SURCHARGED_SHARE = 0.4  # of the warm-up
_CAUTION_RAMP = (0.2, 0.3)  # shares of the steps


def _unit(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@dataclass(frozen=True)
class Schedule:
    """Beta holds at ``start``, rises geometrically to ``stop``, then faster past ``n_steps``."""

    n_steps: int
    start: float
    stop: float
    warm_up: float

    def beta(self, step: int) -> float:
        climbed = _unit(self._climbed((step + 1) / self.n_steps))
        overtime = max(step - self.n_steps, 0)
        return float(self.start * (self.stop / self.start) ** climbed * (1 + overtime / 50) ** 2)

    def pace(self, step: int) -> float:
        """Smaller steps in overtime let the last hundredths of a bit, mere jitter, settle."""
        return 1 / (1 + max(step - self.n_steps, 0) / 25)

    def _climbed(self, elapsed: float) -> float:
        return (elapsed - self.warm_up) / (1 - self.warm_up - _SETTLE)


@dataclass(frozen=True)
class TableSchedule(Schedule):
    """A schedule whose warm-up can be long, with a surcharge and a rise of caution."""

    most_surcharge: float

    def surcharge(self, step: int) -> float:
        """What a nat costs extra, early on, in every dimension of a code but the first.

        The first then takes what matters most. Otherwise a feature's values can settle on a
        curve through several dimensions, which cannot unbend when bits get dear.
        """
        end = _SURCHARGED_SHARE * self.warm_up * self.n_steps
        return self.most_surcharge * _unit(10 * (1 - step / end))

    def caution(self, step: int) -> float:
        """From 0 to 1: how far the charges against chance are in force.

        They come in late: where many features are weak, the dense start predicts best.
        """
        begin, end = _CAUTION_RAMP
        return _unit((step / self.n_steps - begin) / (end - begin))

    def _climbed(self, elapsed: float) -> float:
        """After a long warm-up, climb twice as fast until level with the usual schedule."""
        usual = min(self.warm_up, USUAL_WARM_UP)
        return min(elapsed - usual, 2 * (elapsed - self.warm_up)) / (1 - usual - _SETTLE)

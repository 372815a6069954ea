"""Which subsets to train under, and the search for the best of each size.

Every array has a leading axis for the members, and no member sees another's rows. A subset is a
mask over the masked network's features, without the given ones.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers

Masks = NDArray[np.bool_]
Loss = Callable[[Masks], Floats]  # (members, count, features) to (members, count)

EVERY_SIZE_TO = 20
_LARGER_SIZES = (25, 30, 40, 50, 75, 100, 150, 200)
# A step of the search tries this many features over the size, from the head of each proposal.
_TRIED, _LEAST_TRIED = 12, 2
_SIZE_POWER, _RANK_POWER = 0.8, 1.5  # how fast the odds fall, of a size and of a feature's rank
_MOST_TO_DROP_FROM = 12


def subset_sizes(most: int) -> Integers:
    sizes = np.array([*range(EVERY_SIZE_TO + 1), *_LARGER_SIZES])
    return sizes[sizes <= most]


def draw_sizes(sizes: Integers, shape: tuple[int, ...], rng: np.random.Generator) -> Integers:
    """Places in ``sizes``. Small subsets differ most from each other, so they come most often."""
    odds = (sizes + 1.0) ** -_SIZE_POWER
    return rng.choice(len(sizes), shape, p=odds / odds.sum())


def masks_near(
    proposals: Integers, sizes: Integers, count: int, n_features: int, rng: np.random.Generator
) -> Masks:
    """``(members, count, features)``: the heads of ``proposals (members, kinds, ranks)``, jumbled.

    Features are drawn in turn, with odds that fall as a power of their rank.
    """
    n_members, n_kinds, n_ranks = proposals.shape
    orders = proposals[:, rng.integers(n_kinds, size=count)]
    scores = rng.gumbel(size=orders.shape) - _RANK_POWER * np.log(np.arange(n_ranks) + 2)
    kept = (-scores).argsort(axis=2).argsort(axis=2) < sizes[
        draw_sizes(sizes, (n_members, count, 1), rng)
    ]
    masks = np.zeros((n_members, count, n_features), dtype=bool)
    np.put_along_axis(masks, orders, kept, axis=2)
    return masks


class Search:
    """Keeps each member's best subset so far, of each size."""

    def __init__(self, loss: Loss, proposals: Integers, sizes: Integers, n_features: int) -> None:
        self.loss, self.proposals, self.sizes = loss, proposals, sizes
        self.best = np.zeros((len(proposals), len(sizes), n_features), dtype=bool)
        self.least = np.full((len(proposals), len(sizes)), np.inf)
        self.single = np.eye(n_features, dtype=bool)

    def run(self) -> Masks:
        """``(members, sizes, features)``.

        Adding one feature at a time never finds an XOR, and a proposal may hold both of two
        copies. So the search climbs with both, comes down by dropping, and climbs once more.
        """
        places = range(1, len(self.sizes))
        for place in places:
            heads = self.single[self.proposals[:, :, : self.sizes[place]]].any(axis=2)
            self._offer(place, np.hstack([heads, self._grown(place)]))
        changed = set()
        for place in reversed(places[1:_MOST_TO_DROP_FROM]):
            if self._offer(place - 1, self._shrunk(place)):
                changed.add(place - 1)
        for place in places[1:]:
            if place - 1 in changed and self._offer(place, self._grown(place)):
                changed.add(place)
        return self.best

    def _offer(self, place: int, candidates: Masks) -> bool:
        losses, members = self.loss(candidates), np.arange(len(candidates))
        winners = losses.argmin(axis=1)
        better = losses[members, winners] < self.least[:, place] - 1e-6
        self.best[better, place] = candidates[members, winners][better]
        self.least[better, place] = losses[members, winners][better]
        return bool(better.any())

    def _grown(self, place: int) -> Masks:
        """The best of the size before, with features that the proposals would take next."""
        before, size = self.best[:, place - 1, None], self.sizes[place]
        taken = np.take_along_axis(before, self.proposals, axis=2)
        left = np.take_along_axis(self.proposals, taken.argsort(axis=2, kind="stable"), axis=2)
        left = left[:, :, : left.shape[2] - self.sizes[place - 1]]
        if (gap := size - self.sizes[place - 1]) > 1:
            return before | self.single[left[:, :, :gap]].any(axis=2)
        count = min(max(round(_TRIED / size**0.7), _LEAST_TRIED), left.shape[2])
        tried = [list(dict.fromkeys(proposed.T.ravel()))[:count] for proposed in left]
        return before | self.single[tried]

    def _shrunk(self, place: int) -> Masks:
        best = self.best[:, place]
        return best[:, None] & ~self.single[np.nonzero(best)[1].reshape(len(best), -1)]


def consensus(loss: Callable[[Masks], Floats], choices: Masks, sizes: Integers) -> Masks:
    """``(sizes, features)``, from the members' own ``choices``.

    Those compete with the features that most members chose. ``loss`` takes ``(count, features)``.
    """
    common, earliness = [], np.tensordot(choices.mean(axis=0), 1 / (sizes + 1.0), (0, 0))
    for chosen, size in zip(choices.transpose(1, 0, 2), sizes, strict=True):
        voted = np.argsort(np.lexsort((-earliness, -chosen.sum(axis=0)))) < size
        distinct = np.unique(np.vstack([chosen, voted]), axis=0)
        common.append(distinct[loss(distinct).argmin() if len(distinct) > 1 else 0])
    return np.array(common)

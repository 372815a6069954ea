"""What the network predicts without a feature, and which way that feature would move it."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.member import Member
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.unit_means import inflation_of
from sklearn_dib._table.rows import Integers


class Network:
    """The members, on the rows ``picks`` of the folds. Those of the ``judge`` are among them.

    Each row is served by a member that did not train on it or, failing that, by the last.
    """

    def __init__(self, members: Sequence[Member], judge: Judge, picks: Integers) -> None:
        self.likelihood, self.members, folds = judge.likelihood, members, judge.folds
        tested, positions = folds.test[:, picks] > 0, folds.rows.positions
        self.held_out = tested.any(axis=0)
        # Shuffled folds of dependent rows leak, and then held-out rows prove nothing.
        self.can_testify = folds.held_out and not folds.leak
        serving = np.where(self.held_out, tested.argmax(axis=0), len(members) - 1)
        self.served = [np.flatnonzero(serving == number) for number in range(len(members))]
        is_whole = np.array_equal(picks, np.arange(len(positions)))
        self.positions = torch.from_numpy(positions if is_whole else positions[picks])
        places = np.zeros(folds.source.max() + 2, dtype=np.intp)
        places[folds.source[picks]] = np.arange(len(picks))
        places = places[folds.source]  # an equal row will do
        places[picks] = np.arange(len(picks))
        self.judge, self.judged = judge, [places[rows] for rows, _ in judge.by_member]

    def _totals(self, by_member: Sequence[Integers]) -> list[Tensor]:
        found = []
        for member, rows in zip(self.members, by_member, strict=False):
            chunks = (rows[part] for part in member.blueprint.chunks(max(len(rows), 1)))
            codes = (member.encode(self.positions[chunk])[0] for chunk in chunks)
            found.append(torch.cat(list(map(member.total, codes)), dim=1))
        return found

    @cached_property
    def served_totals(self) -> list[Tensor]:
        return self._totals(self.served)

    @cached_property
    def judged_totals(self) -> list[Tensor]:
        return self._totals(self.judged)

    def links(self, columns: Sequence[int], outputs: Sequence[Tensor] | None = None) -> Floats:
        """``(columns, rows)``, from each member's ``outputs`` for the rows that it serves."""
        links = np.empty((len(columns), len(self.positions)))
        for number, rows in enumerate(self.served):
            if len(rows):
                member = self.members[number]
                found = outputs[number] if outputs else member.outputs(self.positions[rows])
                links[:, rows] = [self.likelihood.link(found.double(), c).numpy() for c in columns]
        return links


class Withheld:
    """The members, with a feature's code at what the other features predict of it.

    They are decoded a standard deviation to either side of that, along its main direction.
    ``unexplained`` gives what the other features leave of ``(count, rows)``.
    """

    def __init__(
        self, network: Network, feature: int, unexplained: Callable[[Floats], Floats]
    ) -> None:
        self.network = network
        self.places = {
            number: int(np.searchsorted(member.features, feature))
            for number, member in enumerate(network.members)
            if feature in member.features
        }
        self.codes = {
            number: network.members[number].means_of(place, network.positions)
            for number, place in self.places.items()
        }
        if self.places:
            left = unexplained(torch.cat(list(self.codes.values())).double().numpy())
            each = torch.tensor(left, dtype=torch.float32).chunk(len(self.places))
            self.left = dict(zip(self.places, each, strict=True))

    def _decode(self, number: int, rows: Integers, total: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs without the feature, and what it adds to them, to first order."""
        member = self.network.members[number]
        if number not in self.places:
            outputs = member.finish(total)
            return outputs, 0 * outputs
        place, code, left = self.places[number], self.codes[number][:, rows], self.left[number]
        variances, axes = torch.linalg.eigh((left @ left.T).double() / left.shape[1])
        spread, axis = variances[-1].clamp(min=1e-12).sqrt().float(), axes[:, -1:].float()
        rest, centre = total - member.decoder.part(place, code), code - left[:, rows]
        above, below = (
            member.finish(rest + member.decoder.part(place, centre + side * spread * axis))
            for side in (1, -1)
        )
        return (above + below) / 2, (above - below) / 2 * (left[:, rows].T @ axis / spread)

    def links(self, columns: Sequence[int]) -> Floats:
        """``(columns, rows)``."""
        network = self.network
        each = map(self._decode, range(len(network.served)), network.served, network.served_totals)
        return network.links(columns, [outputs for outputs, _ in each])

    def p_value(self) -> float:
        """Whether held-out rows miss in the direction of what the feature adds.

        This is the projected covariance measure (Lundborg, Kim, Shah and Samworth, 2024).
        """
        network, judge, likelihood = self.network, self.network.judge, self.network.likelihood
        each = map(self._decode, range(len(network.judged)), network.judged, network.judged_totals)
        outputs, added = (torch.cat(part).double() for part in zip(*each, strict=True))
        losses, gradient = likelihood.losses_and_gradient(outputs, judge.encoded)
        loss = float(judge.means.shares @ losses.mean(dim=1).numpy())
        chance = likelihood.chance_variance(outputs, judge.encoded, added, loss).numpy()
        products = -(gradient * added).sum(dim=1).numpy()
        z_score = judge.means.z_score(products, chance, inflation_of(judge.folds))
        return float(judge.means.p_values(np.array([z_score]))[0])

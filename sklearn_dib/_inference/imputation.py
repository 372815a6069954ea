"""What the network predicts when a feature's code is imputed from the other features."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.member import Predicting
from sklearn_dib._path.swaps import Swapper
from sklearn_dib._path.unit_means import inflation_of
from sklearn_dib._table.rows import Integers


class CrossFitted:
    """The members on the rows ``picks`` of the folds, which include those of their ``swappers``.

    Each row is served by a member that did not train on it or, failing that, by the last.
    """

    def __init__(
        self, members: Sequence[Predicting], swappers: Sequence[Swapper], picks: Integers
    ) -> None:
        self.members, self.swappers, self.judge = members, swappers, swappers[0].judge
        self.likelihood, folds = self.judge.likelihood, self.judge.folds
        tested, positions = folds.test[:, picks] > 0, folds.rows.positions
        self.held_out = tested.any(axis=0)
        self.has_held_out_rows = folds.held_out
        serving = np.where(self.held_out, tested.argmax(axis=0), len(members) - 1)
        self.served = [np.flatnonzero(serving == number) for number in range(len(members))]
        is_whole = np.array_equal(picks, np.arange(len(positions)))
        self.positions = torch.from_numpy(positions if is_whole else positions[picks])
        places = np.zeros(folds.source.max() + 2, dtype=np.intp)
        places[folds.source[picks]] = np.arange(len(picks))
        places = places[folds.source]  # an equal row will do
        places[picks] = np.arange(len(picks))
        self.judged = [places[rows] for rows, _ in self.judge.by_member]  # for each swapper

    @cached_property
    def _totals(self) -> dict[int, Tensor]:
        serving = ((number, rows) for number, rows in enumerate(self.served) if len(rows))
        return {m: self.members[m].totals(self.positions[rows]) for m, rows in serving}

    def links(self, columns: Sequence[int], imputed: "ImputedCode | None" = None) -> Floats:
        """``(columns, rows)``: as the members predict, or with one code ``imputed``."""
        links = np.empty((len(columns), len(self.positions)))
        for number, (member, served) in enumerate(zip(self.members, self.served, strict=True)):
            for chunk in member.blueprint.chunks(len(served)):
                rows = served[chunk]
                if imputed is None:
                    outputs = member.run(self.positions[rows]).double()
                else:
                    total = self._totals[number][:, chunk] + imputed.change(number, rows)
                    outputs = member.finish(total).double()
                links[:, rows] = [self.likelihood.link(outputs, c).numpy() for c in columns]
        return links


class ImputedCode:
    """One feature's code in each member that reads it, as what the others predict plus a residual.

    ``residualise`` gives what the other features leave of ``(count, rows)``.
    """

    def __init__(
        self, network: CrossFitted, feature: int, residualise: Callable[[Floats], Floats]
    ) -> None:
        self.network = network
        self.places = {
            number: int(np.searchsorted(member.features, feature))
            for number, member in enumerate(network.members)
            if feature in member.features
        }
        self.predicted: dict[int, Tensor] = {}  # (latent, rows), as are the residuals
        self.residuals: dict[int, Tensor] = {}
        if self.places:
            pairs = self.places.items()
            codes = [network.members[m].means_of(place, network.positions) for m, place in pairs]
            left = torch.tensor(residualise(torch.cat(codes).double().numpy())).float()
            each = zip(self.places, codes, left.split([*map(len, codes)]), strict=True)
            for number, code, residual in each:
                self.predicted[number], self.residuals[number] = code - residual, residual

    def change(self, number: int, rows: Integers) -> Tensor | float:
        """Of a member's total ``(width, rows)``, if its code is replaced by the predicted one."""
        if (place := self.places.get(number)) is None:
            return 0.0
        part, predicted = self.network.members[number].part, self.predicted[number][:, rows]
        return part(place, predicted) - part(place, predicted + self.residuals[number][:, rows])

    def _either_side(self, number: int, swapper: Swapper) -> Tensor:
        """``(2, rows, outputs)``: those without the feature, and what it adds, to first order.

        Both come from a standard deviation to either side, along the main direction of the code.
        """
        if number not in self.places:
            return torch.stack([swapper.outputs, 0 * swapper.outputs])
        residuals, rows = self.residuals[number], self.network.judged[number]
        variances, axes = torch.linalg.eigh((residuals @ residuals.T).double() / residuals.shape[1])
        spread, axis = variances[-1].clamp(min=1e-12).sqrt().float(), axes[:, -1:].float()
        steps = spread * torch.stack([axis, -axis], dim=1)
        chunks = swapper.outputs_with(
            self.places[number], self.predicted[number][:, None, rows] + steps
        )
        above, below = torch.cat([outputs for _, outputs in chunks], dim=1)
        added = (above - below) * (residuals[:, rows].T @ axis / spread)
        return torch.stack([above + below, added]) / 2

    def p_value(self) -> float:
        """Whether held-out rows miss in the direction of what the feature adds.

            z = mean(−gradient · added) / its standard error

        This is the projected covariance measure (Lundborg, Kim, Shah and Samworth, 2024).
        """
        judge, likelihood = self.network.judge, self.network.likelihood
        each = [self._either_side(*pair) for pair in enumerate(self.network.swappers)]
        outputs, added = torch.cat(each, dim=1).double()
        losses, gradient = likelihood.losses_and_gradient(outputs, judge.encoded)
        loss = float(judge.means.shares @ losses.mean(dim=1).numpy())
        chance = likelihood.chance_variance(outputs, judge.encoded, added, loss).numpy()
        products = -(gradient * added).sum(dim=1).numpy()
        z_score = judge.means.z_score(products, chance, inflation_of(judge.folds))
        return float(judge.means.p_values(np.array([z_score]))[0])

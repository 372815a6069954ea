"""A ridge regression on every column, as a member whose decoder has no hidden layer.

Where hundreds of columns each say a little, or a few cancel each other almost exactly, no network
on a screened few comes close to it.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._network.member import Weights
from sklearn_dib._table.columns import Column, NumberColumn
from sklearn_dib._table.folds import MAX_HELD_OUT, Folds
from sklearn_dib._table.table import Table
from sklearn_dib._table.targets import standardization

_MAX_NUMBERS, _LEAST_ROWS = 2**22, 1_000  # the first is rows times terms, or their like
_RIDGES = 10.0 ** np.arange(1.5, -7.1, -0.5)  # on the mean loss, for terms of unit variance
_MAX_ITERATIONS = 25  # for each ridge, from the solution for the one before


def _line_of(column: Column) -> Floats:
    """Each knot's value, standardised. Codes are linear between knots, so this is a true line."""
    if not isinstance(column, NumberColumn) or len(column.knots) < 2:
        return np.zeros(len(column.knots) if isinstance(column, NumberColumn) else 0)
    values = column.knots[:, None] / 16  # sums must not overflow
    mean, std = standardization(values, column.shares[: len(values)])
    return ((values - mean) / np.maximum(std, 1e-320))[:, 0]


class Line:
    """Each member's regressions. A column's terms are its value, and a 1 for each other slot."""

    def __init__(self, table: Table, likelihood: Likelihood, folds: Folds, latent_dim: int) -> None:
        self.columns, self.likelihood, self.latent_dim = table.columns, likelihood, latent_dim
        self.values = list(map(_line_of, table.columns))
        pairs = zip(self.columns, self.values, strict=True)
        self.starts = np.cumsum([0, *(1 + len(column.shares) - len(v) for column, v in pairs)])
        size = int(
            np.clip(
                _MAX_NUMBERS // (self.starts[-1] + 20 * likelihood.n_outputs),
                _LEAST_ROWS,
                MAX_HELD_OUT,
            )
        )
        self.is_affordable = min(size, len(folds.rows)) * self.starts[-1] <= 8 * _MAX_NUMBERS
        picks, weights = folds.rows.sample(np.arange(len(folds.rows)), folds.rows.weights, size)
        self.rows = folds.rows.take(picks, weights)
        weights = weights * likelihood.row_weights(self.rows.targets)
        self.trained = folds.train[:, picks] * weights  # (members, rows)
        self.judged = (folds.test if folds.held_out else folds.train)[:, picks] * weights
        self.is_affordable &= bool(self.trained.any(axis=1).all() and self.judged.any())

    def _terms(self) -> Floats:
        """``(rows, terms)``."""
        terms = np.zeros((len(self.rows), self.starts[-1]))
        for start, values, at in zip(self.starts, self.values, self.rows.positions.T, strict=False):
            if len(values):
                terms[:, start] = np.interp(at, np.arange(len(values)), values, 0, 0)
            others = np.flatnonzero(at >= len(values))
            terms[others, start + 1 + at[others].astype(np.intp) - len(values)] = 1
        return terms

    @cached_property
    def _components(self) -> tuple[Tensor, Tensor, Floats]:
        """Principal components ``(rows, count)``, their axes ``(terms, count)``, and the centre."""
        terms = self._terms()
        centre = terms.mean(axis=0)
        centred = torch.from_numpy(terms).sub_(torch.from_numpy(centre))
        is_wide = centred.shape[1] > len(centred)
        sizes, axes = torch.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
        kept = sizes > 1e-12 * sizes[-1]
        axes = centred.T @ axes[:, kept] / sizes[kept].sqrt() if is_wide else axes[:, kept]
        return centred @ axes, axes, centre

    def fits(self) -> Iterator[tuple[Tensor, Floats]]:
        """As the ridge falls, until it is past its best: coefficients, and each fold's loss.

        Coefficients are ``(members, 1 + components, outputs)``, with the intercept first.
        """
        terms = torch.nn.functional.pad(self._components[0], (1, 0), value=1.0).float()
        variances, n_members = terms.square().mean(dim=0)[:, None].double(), len(self.trained)
        shares = torch.tensor(self.trained / self.trained.sum(axis=1, keepdims=True)).float()
        encoded = torch.tensor(self.likelihood.training_targets(self.rows.targets))
        encoded = torch.cat([encoded] * n_members)
        found = torch.zeros(n_members, terms.shape[1], self.likelihood.n_outputs).double()

        def differentiate(coefficients: Tensor) -> tuple[Tensor, Tensor]:
            """Losses ``(members, rows)``, and the gradient of each member's mean."""
            outputs = (terms @ coefficients.float()).flatten(0, 1)
            losses, gradient = self.likelihood.losses_and_gradient(outputs, encoded)
            gradient = gradient.reshape(*shares.shape, -1) * shares[..., None]
            return losses.mean(dim=1).view(shares.shape).double(), terms.T @ gradient.float()

        def penalised(point: Floats, units: Tensor, ridges: Tensor) -> tuple[float, Floats]:
            coefficients = torch.from_numpy(point).view(found.shape) * units
            losses, gradient = differentiate(coefficients)
            loss = (losses * shares).sum() + (ridges * coefficients.square()).sum() / 2
            gradient = ((gradient + ridges * coefficients) * units).nan_to_num(0, 0, 0)
            return float(loss.nan_to_num(1e30, 1e30)), gradient.flatten().numpy()

        totals = []
        for ridge in _RIDGES:
            ridges = torch.full_like(variances, ridge)
            ridges[0] = 0
            # In these units the Hessian is nearly round, however collinear the columns are.
            units = (variances / self.likelihood.n_outputs + ridges).rsqrt()
            start, options = (found / units).flatten().numpy(), {"maxiter": _MAX_ITERATIONS}
            point = minimize(
                penalised, start, (units, ridges), "L-BFGS-B", True, tol=1e-5, options=options
            ).x
            found = torch.from_numpy(point).view(found.shape) * units
            losses = differentiate(found)[0].numpy()[: len(self.judged)]
            by_fold = np.nan_to_num(losses * self.judged, nan=np.inf).sum(axis=1)
            yield found, by_fold / self.judged.sum()
            totals.append(by_fold.sum())
            if len(totals) > 2 and totals[-1] > totals[-3] - 1e-4 * abs(totals[-3]):
                break

    def weights(self, coefficients: Tensor) -> list[Weights]:
        """Of each member. They share one table of codes if all columns are plain numbers."""
        _, axes, centre = self._components
        varying = np.flatnonzero([len(column.shares) > 1 for column in self.columns])
        has_levels = self.starts[-1] > len(self.columns)
        latent = min(self.latent_dim, self.likelihood.n_free) if has_levels else 1
        goes_on = self.likelihood.logarithm_of != "rate"  # a rate would grow exponentially
        members: list[Weights] = []
        for own in coefficients:
            slopes = (axes @ own[1:]).numpy()  # (terms, outputs)
            parts = [self._code(column, slopes, latent) for column in varying.tolist()]
            if has_levels or not members:
                means = np.hstack([np.zeros((latent, 0)), *(code for code, _ in parts)])
                table = np.vstack([means, 0 * means]).astype(np.float32)
            weight = np.vstack([slopes[:0], *(reading for _, reading in parts)])
            bias = own[0].numpy() - centre @ slopes
            decoder = {"output.weight": weight.T[None], "output.bias": bias[None, :, None]}
            decoder = {name: values.astype(np.float32) for name, values in decoder.items()}
            members.append(Weights(varying, table, [], decoder, extrapolates=goes_on))
        return members

    def _code(self, column: int, slopes: Floats, latent: int) -> tuple[Floats, Floats]:
        """Its means ``(latent, 1 + slots)``, and the decoder's weights ``(latent, outputs)``."""
        values, own = self.values[column], slopes[self.starts[column] : self.starts[column + 1]]
        code = np.zeros((latent, len(values) + len(own)))
        reading = np.zeros((latent, own.shape[1]))
        if len(own) == 1:
            code[0, 1:], reading[0] = values, own[0]
        else:  # the main directions of its effect on the outputs
            effect = np.vstack([np.outer(values, own[0]), own[1:]])
            axes = np.linalg.svd(effect, full_matrices=False).Vh[:latent]
            code[: len(axes), 1:], reading[: len(axes)] = axes @ effect.T, axes
        return code, reading

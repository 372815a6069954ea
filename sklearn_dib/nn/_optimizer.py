"""Adam on one flat buffer, run in a rotated basis for the matrices that ask for it."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _SQUARE_DECAY, _COVARIANCE_DECAY = 0.9, 0.99, 0.95
_WARM_UP_STEPS = 30
_COVARIANCE_INTERVAL = 4
_MAX_ROTATED_SIZE = 200


class _Basis:
    """The eigenvectors of a matrix gradient's covariance, on each side that is small enough."""

    def __init__(self, matrix: Tensor) -> None:
        sizes = {side: n for side, n in enumerate(matrix.shape) if 1 < n <= _MAX_ROTATED_SIZE}
        self.covariances = {side: matrix.new_zeros(n, n) for side, n in sizes.items()}
        self.vectors = {side: _identity_like(c) for side, c in self.covariances.items()}

    def observe(self, gradient: Tensor) -> None:
        for side, covariance in self.covariances.items():
            along = gradient.T if side else gradient
            covariance.addmm_(along, along.T, beta=_COVARIANCE_DECAY)

    def rotate(self, matrix: Tensor, back: bool = False) -> Tensor:
        for side, vectors in self.vectors.items():
            matrix = _turn(matrix, vectors.T if back else vectors, side)
        return matrix

    def refresh(self, momentum: Tensor, square: Tensor) -> None:
        """Move to the current eigenvectors, and carry Adam's moments over in place."""
        for side, covariance in self.covariances.items():
            scaled = (covariance / covariance.trace()).nan_to_num(0, 0, 0)
            try:
                vectors = torch.linalg.eigh(scaled + 1e-6 * _identity_like(scaled)).eigenvectors
            except torch.linalg.LinAlgError:
                continue  # any orthogonal basis is valid, so the old one serves until next time
            change = self.vectors[side].T @ vectors
            momentum.copy_(_turn(momentum, change, side))
            square.copy_(_turn(square, change.square(), side))
            self.vectors[side] = vectors


def _turn(matrix: Tensor, vectors: Tensor, side: int) -> Tensor:
    return matrix @ vectors if side else vectors.T @ matrix


def _identity_like(matrix: Tensor) -> Tensor:
    return torch.eye(len(matrix), dtype=matrix.dtype, device=matrix.device)


class RotatedAdam(torch.optim.Optimizer):
    """Adam, with two options for a group of parameters.

    ``rotate`` runs it in the eigenbasis of each matrix's gradients (SOAP; Vyas et al., 2024),
    which needs far fewer steps. ``shrink`` pulls weights towards zero by that fraction of the
    learning rate, so that only a persistent gradient can move them.

    ``pace`` scales every rate and leaves ``lr`` to users' schedulers.
    """

    def __init__(self, params: Iterable[Any], lr: float) -> None:
        super().__init__(params, {"lr": lr, "rotate": False, "shrink": 0.0})
        self.pace, self.n_steps, self._next_refresh = 1.0, 0, 1
        self._members = [(p, group) for group in self.param_groups for p in group["params"]]
        self._parameters = [parameter for parameter, _ in self._members]
        sizes = [parameter.numel() for parameter in self._parameters]
        self._flat = self._parameters[0].new_zeros(4, sum(sizes))  # gradient, moments, update
        self._gradients, self._momenta, self._squares, self._updates = (
            [part.view_as(p) for part, p in zip(row.split(sizes), self._parameters, strict=True)]
            for row in self._flat
        )
        self._bases = {
            index: _Basis(parameter)
            for index, (parameter, group) in enumerate(self._members)
            if group["rotate"] and parameter.ndim == 2
        }

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        self.n_steps += 1
        with torch.inference_mode():
            self._collect_gradients()
            gradient, momentum, square, update = self._flat
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            square.lerp_(gradient.square_(), 1 - _SQUARE_DECAY)
            torch.add(square, 1e-20, out=update).rsqrt_().mul_(momentum)
            self._apply_updates()
        return loss

    def _collect_gradients(self) -> None:
        for index, parameter in enumerate(self._parameters):
            gradient = parameter.grad
            if gradient is None:
                self._gradients[index].zero_()
                continue
            if index in self._bases:
                if self.n_steps % _COVARIANCE_INTERVAL == 0:
                    self._bases[index].observe(gradient)
                gradient = self._bases[index].rotate(gradient)
            self._gradients[index].copy_(gradient)

    def _apply_updates(self) -> None:
        pace = self.pace * min(1, self.n_steps / _WARM_UP_STEPS)
        unbias = math.sqrt(1 - _SQUARE_DECAY**self.n_steps) / (1 - _MOMENTUM**self.n_steps)
        for index, (parameter, group) in enumerate(self._members):
            update, rate = self._updates[index], group["lr"] * pace
            if index in self._bases:
                update = self._bases[index].rotate(update, back=True)
            parameter.add_(update, alpha=-rate * unbias)
            if group["shrink"]:
                parameter.sub_(parameter.clamp(-rate * group["shrink"], rate * group["shrink"]))

    def refresh_bases(self) -> None:
        """Call between epochs: on a GPU, an eigendecomposition waits for the device."""
        if self.n_steps >= self._next_refresh:
            self._next_refresh = self.n_steps + min(self.n_steps, 50)
            for index, basis in self._bases.items():
                basis.refresh(self._momenta[index], self._squares[index])

"""Adam on flat buffers, run in a rotated basis for the matrices that ask for it."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_COVARIANCE_DECAY, _COVARIANCE_INTERVAL = 0.95, 4
_WARM_UP_STEPS, _MAX_REFRESH_INTERVAL = 30, 50
_MAX_ROTATED_SIZE = 200
_BETAS = (0.9, 0.99)
_OPTIONS = {
    "betas": _BETAS,
    "rotate": False,
    "shrink": 0.0,
    "boost": 1.0,
    "weight_decay": 0.0,
    "step": 0,
    "next_refresh": 1,
}
_SIDES = ("left", "right")

State = dict[str, Tensor]


def _start_bases(state: State, matrices: Tensor) -> None:
    """A covariance and its eigenvectors for each side that is small enough."""
    for side, size in zip(_SIDES, matrices.shape[-2:], strict=True):
        if 1 < size <= _MAX_ROTATED_SIZE and side not in state:
            covariance = matrices.new_zeros(matrices.shape[:-2].numel(), size, size)
            state[f"{side}_covariance"], state[side] = covariance, covariance + _eye(covariance)


def _eye(like: Tensor) -> Tensor:
    return torch.eye(like.shape[-1], dtype=like.dtype, device=like.device)


def _batched(matrices: Tensor) -> Tensor:
    return matrices if matrices.ndim == 3 else matrices.reshape(-1, *matrices.shape[-2:])


def _turn(matrices: Tensor, vectors: Tensor, side: str) -> Tensor:
    return matrices.bmm(vectors) if side == "right" else vectors.mT.bmm(matrices)


def _rotate(state: State, matrices: Tensor, back: bool = False) -> Tensor:
    turned = _batched(matrices)
    for side in _SIDES:
        if side in state:
            turned = _turn(turned, state[side].mT if back else state[side], side)
    return turned if matrices.ndim == 3 else turned.view_as(matrices)


def _observe(state: State, gradient: Tensor) -> None:
    for side, along in zip(_SIDES, (_batched(gradient), _batched(gradient).mT), strict=True):
        if side in state:
            state[f"{side}_covariance"].baddbmm_(along, along.mT, beta=_COVARIANCE_DECAY)


def _refresh(state: State, side: str) -> None:
    """Move to the current eigenvectors, and carry Adam's moments over in place."""
    covariance = state[f"{side}_covariance"]
    trace = covariance.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None]
    scaled = (covariance / trace).nan_to_num(0, 0, 0) + 1e-6 * _eye(covariance)
    try:
        vectors = torch.linalg.eigh(scaled).eigenvectors
    except torch.linalg.LinAlgError:
        return  # any orthogonal basis is valid, so the old one serves until next time
    change = state[side].mT @ vectors
    for name, turn in (("exp_avg", change), ("exp_avg_sq", change.square())):
        state[name].copy_(_turn(_batched(state[name]), turn, side).view_as(state[name]))
    state[side] = vectors


class _Buffer:
    """A group's gradients, moments and updates, each as one vector that ``states`` views."""

    def __init__(self, group: dict[str, Any], states: list[State]) -> None:
        parameters, self.states, self.rotates = group["params"], states, group["rotate"]
        sizes = [parameter.numel() for parameter in parameters]
        self.rows = tuple(parameters[0].new_zeros(sum(sizes)) for _ in range(4))
        self.gradients, momenta, squares, self.updates = (
            [part.view_as(p) for part, p in zip(row.split(sizes), parameters, strict=True)]
            for row in self.rows
        )
        for state, momentum, square in zip(states, momenta, squares, strict=True):
            for name, view in (("exp_avg", momentum), ("exp_avg_sq", square)):
                state[name] = view.copy_(state[name]) if name in state else view
            if group["rotate"] and momentum.ndim >= 2:
                _start_bases(state, momentum)
        self.rotated = [any(side in state for side in _SIDES) for state in states]


class RotatedAdam(torch.optim.Optimizer):
    """AdamW, with more options for a group of parameters.

    ``rotate`` runs it in the eigenbasis of each matrix's gradients (SOAP; Vyas et al., 2024),
    which needs far fewer steps. ``shrink`` pulls weights towards zero by that fraction of the
    learning rate, so that only a persistent gradient can move them.

    ``pace`` scales every rate, and ``boost`` a group's. Both leave ``lr`` to users' schedulers.
    """

    pace = 1.0

    def __init__(
        self,
        params: Iterable[Any],
        lr: float,
        *,
        betas: tuple[float, float] = _BETAS,
        weight_decay: float = 0.0,
    ) -> None:
        given = {"lr": lr, "betas": betas, "weight_decay": weight_decay}
        super().__init__(params, {**_OPTIONS, **given})
        self._buffers: dict[int, _Buffer] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._buffers = {}
        for group in (self.defaults, *self.param_groups):
            group.update({**_OPTIONS, **group})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Torch's own imports its compiler, which takes longer than a small fit."""
        parameters = param_group["params"]
        parameters = [parameters] if isinstance(parameters, Tensor) else list(parameters)
        self.param_groups.append({**self.defaults, **param_group, "params": parameters})

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            for parameter in group["params"]:
                keep = parameter.grad is not None and not set_to_none
                parameter.grad = parameter.grad.detach().zero_() if keep else None

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for index, group in enumerate(self.param_groups):
                if not group["params"]:
                    continue
                if index not in self._buffers or self._buffers[index].rotates != group["rotate"]:
                    self._buffers[index] = _Buffer(group, [self.state[p] for p in group["params"]])
                group["step"] += 1
                self._update_moments(group, self._buffers[index])
                self._move(group, self._buffers[index])
        return loss

    def _update_moments(self, group: dict[str, Any], buffer: _Buffer) -> None:
        for index, parameter in enumerate(group["params"]):
            gradient = parameter.grad
            if gradient is None:
                buffer.gradients[index].zero_()
                continue
            if buffer.rotated[index]:
                if group["step"] % _COVARIANCE_INTERVAL == 0:
                    _observe(buffer.states[index], gradient)
                gradient = _rotate(buffer.states[index], gradient)
            buffer.gradients[index].copy_(gradient)
        gradient, momentum, square, update = buffer.rows
        momentum.lerp_(gradient, 1 - group["betas"][0])
        square.lerp_(gradient.square_(), 1 - group["betas"][1])
        torch.add(square, 1e-20, out=update).rsqrt_().mul_(momentum)

    def _move(self, group: dict[str, Any], buffer: _Buffer) -> None:
        step, (first, second) = group["step"], group["betas"]
        rate = group["lr"] * group["boost"] * self.pace * min(1, step / _WARM_UP_STEPS)
        unbias = math.sqrt(1 - second**step) / (1 - first**step)
        for index, parameter in enumerate(group["params"]):
            if parameter.grad is None:
                continue
            update = buffer.updates[index]
            if buffer.rotated[index]:
                update = _rotate(buffer.states[index], update, back=True)
            if group["weight_decay"]:
                parameter.mul_(max(1 - rate * group["weight_decay"], 0))
            parameter.add_(update, alpha=-rate * unbias)
            if group["shrink"]:
                parameter.sub_(parameter.clamp(-rate * group["shrink"], rate * group["shrink"]))

    def refresh_bases(self) -> None:
        """Call between epochs: on a GPU, an eigendecomposition waits for the device."""
        for group in self.param_groups:
            if group["rotate"] and group["step"] >= group["next_refresh"]:
                group["next_refresh"] = group["step"] + min(group["step"], _MAX_REFRESH_INTERVAL)
                for state in (self.state[parameter] for parameter in group["params"]):
                    for side in _SIDES:
                        if side in state:
                            _refresh(state, side)

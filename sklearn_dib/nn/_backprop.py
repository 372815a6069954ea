"""The default network's gradients, written out.

On tensors this small, autograd's bookkeeping takes longer than the arithmetic. Each function
here runs one part of the network, and returns with its result the function that takes a
gradient back through that part. A test holds them to autograd's values.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sklearn_dib.nn._bottleneck import Bottleneck
from sklearn_dib.nn._knots import KnotTable
from sklearn_dib.nn._layers import MLP, Randomness

Gradients = list[tuple[Tensor, Tensor]]  # parameters, each with its gradient
Backward = Callable[[Tensor], Tensor]

_silu_backward = torch.ops.aten.silu_backward.default


def supports(module: Bottleneck, criterion: nn.Module) -> bool:
    """Knot tables alone, an MLP, and squared error or cross-entropy."""
    return (
        not module.encoder.networks
        and type(module.decoder) is MLP
        and type(criterion) in (nn.MSELoss, nn.CrossEntropyLoss)
    )


@torch.no_grad()
def backpropagate(
    module: Any, criterion: nn.Module, positions: Tensor, targets: Tensor, prices: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Set the gradients of ``error + prices @ kl``. Gives the outputs, the error and the KL."""
    gradients: Gradients = []
    gaussians, through_knots = _encode(module.encoder.knots, positions, gradients)
    codes, kl, through_noise = _sample(gaussians, prices, module.decoder.randomness)
    outputs, through_decoder = _decode(module.decoder, codes, gradients)
    error, slope = _compare(criterion, outputs, targets)
    through_knots(through_noise(through_decoder(slope)))
    for parameter, gradient in gradients:
        if parameter.requires_grad:
            parameter.grad = gradient
    return outputs, error, kl


def _encode(
    knots: KnotTable, positions: Tensor, gradients: Gradients
) -> tuple[Tensor, Callable[[Tensor], None]]:
    """Positions ``(rows, columns)`` to Gaussians ``(2 * latent, columns, rows)``."""
    below, fraction = knots.locate(positions)

    def backward(gradient: Tensor) -> None:
        n_channels, n_ladders, width = knots.steps.shape
        sizes = (n_ladders * width, len(knots.owners), 2)
        gradient = gradient.view(n_channels, -1)
        above = gradient * fraction
        table = gradient.new_zeros(n_channels, sum(sizes)).scatter_add_(1, below, gradient - above)
        table[:, 1:].scatter_add_(1, below, above)
        ladders, levels, _ = table.split_with_sizes(sizes, dim=1)
        ladders = ladders.view(n_channels, n_ladders, width)
        offset = ladders.sum(dim=2, keepdim=True)
        centred = ladders.addcmul(offset, knots.knot_shares, value=-1)
        # A step lifts its knot and all later ones. As a ladder of ``centred`` sums to zero,
        # their gradient is minus that of the earlier knots.
        steps = centred.sub_(centred.cumsum(dim=2)).mul_(knots.step_size)
        slope = (ladders * knots.scores).sum(dim=2, keepdim=True)
        gradients.extend([(knots.steps, steps), (knots.slope, slope), (knots.offset, offset)])
        if len(knots.owners):
            shared = torch.zeros_like(knots.level_offset).index_add_(1, knots.owners, levels)
            gradients.extend([(knots.levels, levels), (knots.level_offset, shared)])

    return knots.read(below, fraction), backward


def _sample(
    gaussians: Tensor, prices: Tensor, randomness: Randomness
) -> tuple[Tensor, Tensor, Backward]:
    """Codes ``(rows, features * latent)`` and KL ``(latent,)``, which is priced on the way back."""
    mean, log_std = gaussians.chunk(2)
    latent, n_features, n_rows = mean.shape
    std = log_std.exp()
    noise = std * randomness.noise_like(mean)
    excess = std.square_().sub_(1)  # of the variance, over the prior's
    kl = excess.addcmul(mean, mean).sub_(log_std, alpha=2).sum(dim=(1, 2)) / (2 * n_rows)

    def backward(gradient: Tensor) -> Tensor:
        gradient = gradient.view(n_features, latent, n_rows).transpose(0, 1)
        price = prices.view(-1, 1, 1) / n_rows
        return torch.cat(
            [gradient.addcmul(mean, price), excess.mul_(price).addcmul_(gradient, noise)]
        )

    return (mean + noise).transpose(0, 1).flatten(0, 1).T, kl, backward


def _decode(decoder: MLP, codes: Tensor, gradients: Gradients) -> tuple[Tensor, Backward]:
    """Codes to ``(rows, outputs)``. Their gradient comes back with the rows last."""
    layers: list[Any] = [*decoder.hidden, decoder.output]
    weights = [layer.weight for layer in layers]
    inputs, sums, masks = [codes], [], []
    for layer, weight in zip(layers[:-1], weights, strict=False):
        sums.append(functional.linear(inputs[-1], weight, layer.bias))
        inputs.append(functional.silu(sums[-1]))
        if decoder.dropout:
            masks.append(decoder.randomness.mask_like(inputs[-1], decoder.dropout))
            inputs[-1].mul_(masks[-1])

    def backward(gradient: Tensor) -> Tensor:
        for depth in reversed(range(len(layers))):
            gradients.append((weights[depth], gradient.T.mm(inputs[depth])))
            gradients.append((layers[depth].bias, gradient.sum(dim=0)))
            if depth:
                gradient = _silu_backward(gradient.mm(weights[depth]), sums[depth - 1])
                if masks:
                    gradient.mul_(masks[depth - 1])
        return weights[0].T.mm(gradient.T)

    return functional.linear(inputs[-1], weights[-1], layers[-1].bias), backward


def _compare(criterion: nn.Module, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The mean loss, and its gradient in the ``(rows, outputs)``."""
    if isinstance(criterion, nn.MSELoss):
        residuals = outputs - targets
        return residuals.square().mean(), residuals * (2 / residuals.numel())
    logs = outputs.T.contiguous().log_softmax(dim=0)  # (classes, rows): a short last axis is slow
    slope = logs.exp().scatter_add_(0, targets[None], logs.new_full((1, len(targets)), -1))
    return -logs.gather(0, targets[None]).mean(), slope.div_(len(targets)).T

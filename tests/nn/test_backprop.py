"""Gradients that are written out, against autograd's."""

import numpy as np
import pytest
import torch
from torch import nn

from sklearn_dib._likelihoods.classes import Classes
from sklearn_dib._likelihoods.deviance import Deviance
from sklearn_dib._likelihoods.numbers import SquaredError
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._network.knots import KnotTable
from sklearn_dib._network.masked import MaskedBottleneck
from sklearn_dib._network.randomness import Randomness
from sklearn_dib._slots import Slots
from sklearn_dib._training.recipe import Recipe
from sklearn_dib._training.table_net import TableNet

NUMBER = Slots(np.arange(5.0), np.array([0.125, 0.25, 0.25, 0.125, 0.25]))
NUMBER_WITH_GAPS = Slots(np.arange(2.0), np.array([0.25, 0.25, 0.5]))
LEVELS = Slots(np.empty(0), np.full(3, 1 / 3))
CONSTANT = Slots(np.zeros(1), np.ones(1))


@pytest.mark.parametrize(
    "columns", [[NUMBER, LEVELS, CONSTANT, NUMBER_WITH_GAPS], [NUMBER], [LEVELS], [CONSTANT]]
)
def test_the_knot_tables_gradients(columns):
    generator = torch.Generator().manual_seed(0)
    table = KnotTable(columns, 1, Randomness(0)).double()
    for parameter in table.parameters():
        nn.init.normal_(parameter, generator=generator)
    positions = torch.rand(len(columns), 12, generator=generator, dtype=torch.float64)
    for column, values in zip(columns, positions, strict=True):
        values *= len(column.shares) - 0.01
        values.copy_(torch.where(values < column.n_knots - 1, values, values.floor()))
    positions[:, 0] = -1
    gradient = torch.randn(2, *positions.shape, generator=generator, dtype=torch.float64)
    table(positions).backward(gradient)
    expected = gradients_of(table)
    with torch.no_grad():
        table.differentiate(positions)[1](gradient)
    torch.testing.assert_close(gradients_of(table), expected)


def gradients_of(module):
    """They are taken away, so that the next pass has to set them anew."""
    found = {
        name: torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        for name, parameter in module.named_parameters()
    }
    module.zero_grad()
    return found


LIKELIHOODS = [
    SquaredError(np.zeros(3), np.ones(3)),
    Deviance(1.5, np.ones(3), np.ones(3)),
    Classes(np.ones(3), np.zeros(3)),
]


def random_batch(likelihood):
    generator = torch.Generator().manual_seed(0)
    positions = torch.rand(2, 8, 3, generator=generator) * 2
    positions[..., 1] = positions[..., 1].floor()
    if isinstance(likelihood, Classes):
        return positions, torch.randint(3, (2, 8), generator=generator)
    return positions, torch.rand(2, 8, 3, generator=generator)


def run(module, positions):
    """The outputs ``(members * rows, outputs)`` for sampled codes, and their KL."""
    codes, kl, _ = module.sample(positions)
    return module.decoder(codes).mT.flatten(0, 1), kl


def net_of(blueprint, likelihood, **options):
    recipe = Recipe("any", 10, 8, (1e-3, 1), (), 0, True, False, 0.1, (), 0, 1, (1, 1), 1, 8)
    parts = blueprint.build(), likelihood, recipe, blueprint, np.ones((2, 2)), slice(None)
    return TableNet(*parts, **options).initialize()


def blueprint_of(decoder, hidden=(5, 4), skip=True):
    columns, layout = [NUMBER, LEVELS, NUMBER], np.array([[0, 1], [0, 1]])
    return Blueprint(columns, [[0, 2], [1]], layout, 3, "knots", decoder, 2, hidden, 0.1, skip, 0)


@pytest.mark.parametrize("likelihood", LIKELIHOODS, ids=lambda kind: type(kind).__name__)
@pytest.mark.parametrize(
    "decoder", [("mlp",), ("mlp", ()), ("mlp", (5,), False), ("additive",), (nn.Linear,)], ids=str
)
def test_a_step_has_the_gradients_of_its_loss(likelihood, decoder):
    plain, (positions, targets) = blueprint_of(*decoder).build(), random_batch(likelihood)
    outputs, kl = run(plain, positions)
    loss = likelihood.losses(outputs, targets.flatten(0, 1)).mean() + 0.3 * kl.sum() / 2
    loss.backward()
    net = net_of(blueprint_of(*decoder), likelihood)
    net.beta_ = 0.3
    torch.testing.assert_close(net.train_step_single((positions, targets))["loss"], loss)
    torch.testing.assert_close(gradients_of(net.module_), gradients_of(plain))


@pytest.mark.parametrize("decoder", ["mlp", "additive"])
def test_the_gradients_under_masks(decoder):
    generator = torch.Generator().manual_seed(0)
    network = MaskedBottleneck(blueprint_of(decoder)).eval()
    for parameter in network.parameters():
        nn.init.normal_(parameter, std=0.5, generator=generator)
    codes = torch.randn(2, 2, 2, 12, generator=generator).requires_grad_()
    masks = (torch.rand(2, 2, 4, generator=generator) < 0.7).float()
    gradient = torch.randn(2, 3, 12, generator=generator)
    network(codes.unflatten(3, (4, 3)), masks).flatten(1, 2).mT.backward(gradient)
    expected = gradients_of(network)
    with torch.no_grad():
        torch.testing.assert_close(network.differentiate(codes, masks)[1](gradient), codes.grad)
    torch.testing.assert_close(gradients_of(network), expected)


def two_members(decoder):
    layout = np.array([[0, 1], [0, 1]])
    shape = ([NUMBER, LEVELS], [[0], [1]], layout, 3, "knots", decoder, 2, (5,), 0.1, True, 0)
    return Blueprint(*shape)


@pytest.mark.parametrize("decoder", ["mlp", "additive", nn.Linear])
def test_a_members_rows_move_no_other_member(decoder):
    positions, outputs = torch.ones(2, 8, 2), []
    for _ in range(2):
        outputs.append(run(two_members(decoder).build(), positions)[0])
        positions[1] = 2
    assert torch.equal(outputs[0][:8], outputs[1][:8])
    assert decoder == "additive" or not torch.equal(outputs[0][8:], outputs[1][8:])


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize("decoder", ["mlp", "additive"])
def test_a_step_stays_on_its_device_and_reads_nothing_back(likelihood, decoder):
    """Tensors on torch's "meta" device have no values, so any read by the host raises."""
    groups = {"optimizer__param_groups": [("decoder.hidden.*", {"rotate": True})]}
    net = net_of(two_members(decoder), likelihood, device="meta", **groups)
    net.ramp_ = 1.0
    targets = torch.zeros(2, 8).long() if isinstance(likelihood, Classes) else torch.zeros(2, 8, 3)
    step = net.train_step((torch.zeros(2, 8, 2, device="meta"), targets.to("meta")))
    assert step["loss"].is_meta
    assert all(parameter.grad.is_meta for parameter in net.module_.parameters())

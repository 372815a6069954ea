"""Gradients that are written out, against numerical ones."""

import numpy as np
import pytest
import torch
from torch import nn

from sklearn_dib._likelihoods.classes import Classes
from sklearn_dib._likelihoods.deviance import Deviance
from sklearn_dib._likelihoods.numbers import SquaredError
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._network.bottleneck import _Sample
from sklearn_dib._network.knots import KnotTable
from sklearn_dib._network.randomness import Randomness
from sklearn_dib._slots import Slots
from sklearn_dib._training.table_net import LikelihoodLoss, TableNet

NUMBER = Slots(np.arange(5.0), np.array([0.125, 0.25, 0.25, 0.125, 0.25]))
NUMBER_WITH_GAPS = Slots(np.arange(2.0), np.array([0.25, 0.25, 0.5]))
LEVELS = Slots(np.empty(0), np.full(3, 1 / 3))
CONSTANT = Slots(np.zeros(1), np.ones(1))


@pytest.mark.parametrize(
    "columns", [[NUMBER, LEVELS, CONSTANT, NUMBER_WITH_GAPS], [NUMBER], [LEVELS], [CONSTANT]]
)
def test_the_knot_tables_gradients(columns):
    generator = torch.Generator().manual_seed(0)
    table = KnotTable(columns, 2, Randomness(0)).double()
    for parameter in table.parameters():
        nn.init.normal_(parameter, generator=generator)
    positions = torch.rand(len(columns), 12, generator=generator, dtype=torch.float64)
    for column, values in zip(columns, positions, strict=True):
        values *= len(column.shares) - 0.01
        values.copy_(torch.where(values < column.n_knots - 1, values, values.floor()))
    positions[:, 0] = -1
    filled = [parameter for parameter in table.parameters() if parameter.numel()]
    assert torch.autograd.gradcheck(lambda *_: table(positions), filled)


def test_the_gradients_of_sampled_codes_and_their_kl():
    draw = torch.randn(6, 3, 5, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    assert torch.autograd.gradcheck(_Sample.apply, (draw[:4].clone().requires_grad_(), draw[4:]))


def two_members(decoder):
    layout = np.array([[0, 1], [0, 1]])
    shape = ([NUMBER, LEVELS], [[0], [1]], layout, 3, "knots", decoder, 2, (5,), 0.1, True, 0)
    return Blueprint(*shape).build()


@pytest.mark.parametrize("decoder", ["mlp", "additive", nn.Linear])
def test_a_members_rows_move_no_other_member(decoder):
    positions, outputs = torch.ones(2, 8, 2), []
    for _ in range(2):
        outputs.append(two_members(decoder)(positions)[0])
        positions[1] = 2
    assert torch.equal(outputs[0][:8], outputs[1][:8])
    assert decoder == "additive" or not torch.equal(outputs[0][8:], outputs[1][8:])


@pytest.mark.parametrize(
    "likelihood",
    [
        SquaredError(np.zeros(3), np.ones(3)),
        Deviance(1.5, np.ones(3), np.ones(3)),
        Classes(np.ones(3), np.zeros(3)),
    ],
)
@pytest.mark.parametrize("decoder", ["mlp", "additive"])
def test_a_step_stays_on_its_device_and_reads_nothing_back(likelihood, decoder):
    """Tensors on torch's "meta" device have no values, so any read by the host raises."""
    groups = {"optimizer__param_groups": [("decoder.hidden.*", {"rotate": True})]}
    net = TableNet(two_members(decoder), LikelihoodLoss(likelihood), device="meta", **groups)
    net.initialize().ramp_, net.tolls_ = 1.0, torch.ones(2, 2, device="meta")
    targets = torch.zeros(2, 8).long() if isinstance(likelihood, Classes) else torch.zeros(2, 8, 3)
    step = net.train_step((torch.zeros(2, 8, 2, device="meta"), targets.to("meta")))
    assert step["loss"].is_meta
    assert all(parameter.grad.is_meta for parameter in net.module_.parameters())

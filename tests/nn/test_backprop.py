import numpy as np
import pytest
import torch
from torch import nn

from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._slots import Slots
from sklearn_dib._training.table_net import TableNet

NUMBER = Slots(np.arange(5.0), np.array([0.1, 0.2, 0.3, 0.1, 0.3]))
NUMBER_WITH_GAPS = Slots(np.arange(3.0), np.full(4, 0.25))
LEVELS = Slots(np.empty(0), np.full(3, 1 / 3))
CONSTANT = Slots(np.zeros(1), np.ones(1))


def one_step(by_hand, columns, criterion, hidden, dropout):
    generator = torch.Generator().manual_seed(0)
    features = [[index] for index in range(len(columns))]
    module = Blueprint(columns, features, 3, "knots", "mlp", 2, hidden, dropout, 0).build()
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.2, generator=generator)
    positions = torch.rand(40, len(columns), generator=generator)
    for column, values in zip(columns, positions.T, strict=True):
        values *= len(column.shares) - 0.01
        values.copy_(torch.where(values < column.n_knots - 1, values, values.floor()))
    positions[0] = -1
    targets = torch.randn(40, 3, generator=generator)
    net = TableNet(module, criterion, latent_dim=2).initialize()
    assert net.by_hand_
    net.by_hand_, net.beta_, net.surcharge_ = by_hand, 0.3, 0.2
    step = net.train_step_single(
        (positions, targets if criterion is nn.MSELoss else targets.argmax(1))
    )
    return step, {name: p.grad for name, p in module.named_parameters()}


@pytest.mark.parametrize(
    "columns", [[NUMBER, LEVELS, CONSTANT, NUMBER_WITH_GAPS], [NUMBER], [LEVELS], [CONSTANT]]
)
@pytest.mark.parametrize("criterion", [nn.MSELoss, nn.CrossEntropyLoss])
@pytest.mark.parametrize(("hidden", "dropout"), [((), 0), ((7,), 0), ((7, 5, 6), 0.3)])
def test_written_gradients_are_autograds(columns, criterion, hidden, dropout):
    ours = one_step(True, columns, criterion, hidden, dropout)
    reference = one_step(False, columns, criterion, hidden, dropout)
    torch.testing.assert_close(ours, reference, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("criterion", [nn.MSELoss, nn.CrossEntropyLoss])
@pytest.mark.parametrize("decoder", ["mlp", "additive"])
def test_a_step_stays_on_its_device_and_reads_nothing_back(criterion, decoder):
    """Tensors on torch's "meta" device have no values, so any read by the host raises."""
    module = Blueprint([NUMBER, LEVELS], [[0], [1]], 3, "knots", decoder, 2, (5,), 0.1, 0).build()
    rotated = [("decoder.hidden.*", {"rotate": True})]
    net = TableNet(module, criterion, latent_dim=2, device="meta", optimizer__param_groups=rotated)
    targets = torch.zeros(8, 3) if criterion is nn.MSELoss else torch.zeros(8, dtype=torch.long)
    step = net.initialize().train_step((torch.zeros(8, 2, device="meta"), targets.to("meta")))
    assert step["loss"].is_meta
    assert all(parameter.grad.is_meta for parameter in net.module_.parameters())

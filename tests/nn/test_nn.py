import numpy as np
import pytest
import torch
from torch import nn

from sklearn_dib._network.knots import KnotTable
from sklearn_dib._network.randomness import Randomness
from sklearn_dib._slots import Slots
from sklearn_dib._training.batches import DeviceRows, WeightedBatches
from sklearn_dib._training.optimizer import RotatedAdam
from sklearn_dib.nn import BetaSchedule, Checkpoints, DistributedBottleneck, SweepNet


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


def test_knot_table_interpolates_and_keeps_columns_apart():
    columns = [
        Slots(np.arange(3.0), np.full(4, 0.25)),
        Slots(np.empty(0), np.full(2, 0.5)),
        Slots(np.arange(5.0), np.full(5, 0.2)),
    ]
    table = KnotTable(columns, 1, Randomness(0))
    nn.init.normal_(table.steps)
    codes = table(torch.tensor([[1, 0, 4], [2, 0, 4], [1.25, 1, 4], [3, -1, -1]]).T)
    torch.testing.assert_close(codes[:, 0, 2], 0.75 * codes[:, 0, 0] + 0.25 * codes[:, 0, 1])
    assert torch.equal(codes[:, 1:, 0], codes[:, 1:, 1])
    assert codes[:, 0, 3].all()
    assert not codes[:, 1:, 3].any()


def test_batches_are_full_and_follow_the_weights():
    rows = DeviceRows(torch.arange(4), torch.arange(4), [1, 0, 3, 4], "cpu")
    batches = [y for _, y in WeightedBatches(rows, 48, 160, seed=0)]
    assert {len(batch) for batch in batches} == {48}
    assert torch.cat(batches).bincount().tolist() == [960, 0, 2880, 3840]


def test_plain_groups_take_adams_steps():
    ours, theirs = (nn.Parameter(torch.ones(3, 2)) for _ in "ab")
    optimizer = RotatedAdam([ours], lr=0.1)
    reference = torch.optim.Adam([theirs], betas=(0.9, 0.99), eps=1e-10)
    for step in range(1, 50):
        reference.param_groups[0]["lr"] = 0.1 * min(1, step / 30)
        ours.grad = theirs.grad = torch.randn(3, 2)
        optimizer.step()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_rotation_speeds_up_a_badly_conditioned_problem():
    inputs = (
        torch.randn(200, 10) * torch.logspace(-2, 0, 10) @ torch.linalg.qr(torch.randn(10, 10)).Q
    )
    targets = inputs @ torch.randn(10, 4)

    def final_loss(rotate):
        weights = nn.Parameter(torch.zeros(10, 4))
        optimizer = RotatedAdam([{"params": [weights], "rotate": rotate}], lr=0.05)
        for _ in range(400):
            optimizer.zero_grad()
            rows = torch.randint(200, (32,))
            (inputs[rows] @ weights - targets[rows]).square().mean().backward()
            optimizer.step()
            optimizer.refresh_bases()
        return (inputs @ weights - targets).square().mean().item()

    assert final_loss(True) < final_loss(False) / 2


def test_sweep_over_features_that_are_not_columns():
    X = {"series": torch.randn(1000, 8), "idle": torch.randn(1000, 3)}
    y = X["series"].sum(dim=1, keepdim=True) / 8**0.5
    module = DistributedBottleneck(
        {"series": nn.Linear(8, 2), "idle": nn.Linear(3, 2)}, nn.Linear(2, 1)
    )
    checkpoints = Checkpoints(20)
    callbacks = [BetaSchedule(0.01), checkpoints]
    net = SweepNet(module, nn.MSELoss, n_steps=1000, lr=0.03, callbacks=callbacks).fit(X, y)
    assert len(checkpoints.saved_) == 20
    assert checkpoints.saved_[-1].feature_bits.sum() < 0.01

    point = min(checkpoints.saved_, key=lambda saved: abs(saved.beta - 0.25))
    assert point.feature_bits == pytest.approx([0.5 * np.log2(2 / point.beta), 0], abs=0.2)
    module.load_state_dict(point.state)
    sampled, _ = module(X, sample=True)
    assert (sampled - y).square().mean().item() == pytest.approx(point.beta / 2, rel=0.3)
    np.testing.assert_allclose(net.predict(X), module(X, sample=False)[0].detach(), atol=1e-6)


def test_encoders_of_different_sizes_are_refused():
    module = DistributedBottleneck({"a": nn.Linear(1, 2), "b": nn.Linear(1, 4)}, nn.Identity())
    with pytest.raises(ValueError, match="Each encoder must return"):
        module({"a": torch.ones(3, 1), "b": torch.ones(3, 1)})

"""What torch, skorch and scikit-learn promise of the classes that we extend."""

import copy
import pickle

import numpy as np
import pytest
import torch
from skorch import callbacks as stock
from torch import nn
from torch.optim.lr_scheduler import OneCycleLR

from sklearn_dib import DIBRegressor
from sklearn_dib._training.optimizer import RotatedAdam
from sklearn_dib.nn import BetaSchedule, Checkpoints, DistributedBottleneck, SweepNet


def descend(optimizer, weights, steps):
    for step in steps:
        weights.grad = torch.randn(4, 3, generator=torch.Generator().manual_seed(step))
        optimizer.step()
        optimizer.refresh_bases()


def rotated(weights, *frozen):
    group = {"params": [weights, *frozen], "rotate": True, "shrink": 0.1, "weight_decay": 0.1}
    return RotatedAdam([group], lr=0.1)


def test_the_optimizers_state_round_trips_and_frozen_weights_stay():
    weights, frozen = nn.Parameter(torch.ones(4, 3)), nn.Parameter(torch.ones(2), False)
    optimizer = rotated(weights, frozen)
    descend(optimizer, weights, range(20))
    twin = copy.deepcopy(weights)
    resumed = rotated(twin, copy.deepcopy(frozen))
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    descend(optimizer, weights, range(20, 40))
    descend(resumed, twin, range(20, 40))
    torch.testing.assert_close(twin, weights)
    assert frozen.tolist() == [1, 1]


def test_a_fitted_net_pickles_runs_forward_and_trains_on():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        module = DistributedBottleneck({"a": nn.Linear(1, 2)}, nn.Linear(1, 1))
        X = {"a": torch.randn(300, 1)}
    callbacks = [BetaSchedule(1e-3, 1e-2, until_empty=False), ("path", Checkpoints(5))]
    net = SweepNet(module, nn.MSELoss, n_steps=60, lr=0.02, callbacks=callbacks).fit(X, X["a"])
    net = pickle.loads(pickle.dumps(net))
    betas = [saved.beta for saved in dict(net.callbacks_)["path"].saved_]
    prediction, kl = net.forward(X)
    assert float(kl) == pytest.approx(net.module_(X)[1].item(), rel=1e-5)
    net.partial_fit(X, X["a"])
    assert net.step_ == 120
    assert (net.forward(X)[0] - X["a"]).norm() < (prediction - X["a"]).norm()
    assert [saved.beta for saved in dict(net.callbacks_)["path"].saved_] == betas


@pytest.mark.parametrize(
    "callback",
    [
        stock.EarlyStopping(),
        stock.Checkpoint(),
        stock.EpochScoring("r2"),
        stock.ProgressBar(),
        stock.LRScheduler(OneCycleLR, max_lr=0.01, total_steps=100, step_every="batch"),
    ],
    ids=lambda callback: type(callback).__name__,
)
def test_stock_callbacks_that_cannot_work_are_refused_by_name(callback, shop, quick_regressor):
    with pytest.raises(ValueError, match=f"{type(callback).__name__} cannot be used"):
        quick_regressor(skorch_callbacks=[callback]).fit(*shop)


@pytest.mark.filterwarnings("ignore:The sweep stopped")
def test_stock_callbacks_that_can_work_do(shop, quick_regressor, tmp_path):
    cycle = stock.LRScheduler(OneCycleLR, max_lr=0.03, total_steps=200, step_every="batch")
    saver = stock.Checkpoint(monitor="train_loss_best", dirname=tmp_path)
    settings = {"beta_range": (1e-3, 2), "n_steps": 200}
    model = quick_regressor(skorch_callbacks=[cycle, saver], **settings).fit(*shop)
    assert {"params.pt", "optimizer.pt", "history.json"} <= {f.name for f in tmp_path.iterdir()}
    assert model.score(*shop) > 0.5
    assert model.score(*shop) != quick_regressor(**settings).fit(*shop).score(*shop)


def test_a_scheduler_that_sets_the_same_rate_changes_nothing(shop, quick_regressor):
    level = stock.LRScheduler("CyclicLR", base_lr=0.006, max_lr=0.006, cycle_momentum=False)
    scheduled, plain = quick_regressor(skorch_callbacks=[level]), quick_regressor()
    np.testing.assert_array_equal(
        scheduled.fit(*shop).predict(shop[0]), plain.fit(*shop).predict(shop[0])
    )


def test_the_net_passes_weight_decay_to_its_optimizer():
    X, norms = {"a": torch.linspace(-1, 1, 100)[:, None]}, []
    for decay in (0, 5):
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            module = DistributedBottleneck({"a": nn.Linear(1, 2)}, nn.Linear(1, 1))
        net = SweepNet(module, nn.MSELoss, n_steps=100, lr=0.02, optimizer__weight_decay=decay)
        norms.append(sum(p.norm().item() for p in net.fit(X, X["a"]).module_.parameters()))
    assert norms[1] < norms[0] / 2


@pytest.mark.skipif(not hasattr(DIBRegressor, "set_callbacks"), reason="needs scikit-learn 1.9")
def test_scikit_learns_callbacks_hear_of_the_fit_and_its_epochs(shop, quick_regressor, tmp_path):
    heard = []

    class Listener:
        def setup(self, estimator, context):
            heard.append("setup")

        def on_fit_task_begin(self, estimator, context):
            pass

        def on_fit_task_end(self, estimator, context):
            heard.append(context.task_name)

        def teardown(self, estimator, context):
            heard.append("teardown")

    quick_regressor(memory=tmp_path).set_callbacks(Listener()).fit(*shop)
    assert heard[:3] + heard[-2:] == ["setup", "epoch", "epoch", "fit", "teardown"]
    assert not list(tmp_path.iterdir())  # a fit from the cache would have no epochs


class AssumesSingle(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs @ torch.eye(self.in_features, dtype=torch.float32))


def test_users_code_that_assumes_single_precision_works_after_fit_too(shop, quick_regressor):
    def loss(prediction, target):
        return (prediction - target).square() @ torch.ones(1, dtype=torch.float32)

    model = quick_regressor(encoder=AssumesSingle, decoder=AssumesSingle, loss=loss).fit(*shop)
    assert np.isfinite(model.evaluate_path(*shop)).all(axis=None)
    assert np.ptp(model.predict(shop[0]) - model.contributions(shop[0]).sum(axis=1)) < 1e-4

"""What happens within the steps of a fit."""

import numpy as np
import pandas as pd
import pytest
import torch
from skorch.callbacks import Callback, Freezer, GradientNormClipping

from sklearn_dib import DIBRegressor


class Record(Callback):
    """Fit uses a copy of a callback, so what it sees must go through a closure."""

    def __init__(self, read):
        self.seen = seen = []
        self.note = lambda net: seen.append(read(net))

    def on_batch_end(self, net, **_):
        self.note(net)


def plentiful_table(seed):
    """Both columns are circles, which a code could spread over two dimensions."""
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, (9000, 2))
    return angles, np.sin(angles[:, 0]) + 0.5 * np.cos(angles[:, 0] - angles[:, 1])


def record_prices(**params):
    record = Record(lambda net: (net.beta_, net.surcharge_, net.step_ > net.warm_up_steps_))
    DIBRegressor(n_steps=400, skorch_callbacks=[record], random_state=0, **params).fit(
        *plentiful_table(0)
    )
    return pd.DataFrame(record.seen, columns=["beta", "surcharge", "on_path"])


def test_the_path_pays_beta_alone_and_loses_no_steps_to_a_long_warm_up():
    steps = record_prices()
    assert steps["surcharge"][0] > 0
    assert not steps["surcharge"][steps["on_path"]].any()
    assert steps["beta"].is_monotonic_increasing
    assert steps["beta"][:100].nunique() == 1
    halfway = steps["beta"][0] * (2.2 / steps["beta"][0]) ** ((0.5 - 0.1) / 0.87)
    assert steps["beta"][199] == pytest.approx(halfway)


def test_a_stated_range_is_one_geometric_rise():
    steps = record_prices(beta_range=(1e-3, 10))
    rises = np.log(steps["beta"]).diff()[41:380]
    np.testing.assert_allclose(rises, rises.mean())
    assert not steps["surcharge"].any()


@pytest.mark.parametrize("seed", range(3))
def test_the_first_dimension_of_a_code_takes_what_matters_most(seed):
    model = DIBRegressor(n_steps=600, n_checkpoints=20, random_state=seed)
    codes = model.fit(*plentiful_table(seed)).at(max_bits=1.5).value_codes("x0")
    spreads = codes["share"] @ codes.filter(like="mean_") ** 2
    assert spreads["mean_0"] > 0.9 * spreads.sum()


def test_callbacks_can_clip_and_freeze(shop, quick_regressor):
    def read(net):
        gradients = [p.grad for p in net.module_.parameters() if p.grad is not None]
        norm = torch.cat([gradient.flatten() for gradient in gradients]).norm()
        return norm.item(), net.module_.decoder.output.bias.sum().item()

    record = Record(read)
    callbacks = [GradientNormClipping(0.1), Freezer("decoder.output.bias"), record]
    quick_regressor(skorch_callbacks=callbacks, n_steps=200).fit(*shop)
    norms, biases = np.transpose(record.seen)
    assert norms.max() == pytest.approx(0.1, rel=1e-3)
    assert np.ptp(biases) == 0

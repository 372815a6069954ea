"""
A feature that is not a column
==============================

Anything that a torch module can encode can have a bottleneck. Here two short series and a
number predict a target that depends on the frequency of the first series and on the number.
"""

import matplotlib.pyplot as plt
import pandas as pd
import torch
from torch import nn

from sklearn_dib.nn import BetaSchedule, Checkpoints, DistributedBottleneck, SweepNet
from sklearn_dib.plot import InformationPlaneDisplay

torch.manual_seed(0)


def make_rows(n_rows):
    frequency, phase = 0.3 + torch.rand(2, n_rows, 1, 1), 6.3 * torch.rand(2, n_rows, 1, 1)
    waves = (frequency * torch.arange(24) + phase).sin()  # (2, rows, 1 channel, 24 times)
    dose = torch.randn(n_rows, 1)
    y = 3 * (frequency[0, :, 0] - 0.8) + 0.45 * dose + 0.2 * torch.randn(n_rows, 1)
    return {"pulse": waves[0], "breath": waves[1], "dose": dose}, y


X, y = make_rows(3000)
X_test, y_test = make_rows(3000)

# %%
# Each encoder ends in two means and two log-variances. The decoder sees all the codes.


def series_encoder():
    return nn.Sequential(
        nn.Conv1d(1, 12, 7), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(12, 4)
    )


module = DistributedBottleneck(
    {"pulse": series_encoder(), "breath": series_encoder(), "dose": nn.Linear(1, 4)},
    nn.Sequential(nn.Linear(6, 32), nn.SiLU(), nn.Linear(32, 1)),
)
checkpoints = Checkpoints(40)
callbacks = [BetaSchedule(1e-3, 2), checkpoints]
SweepNet(module, nn.MSELoss, n_steps=2000, lr=0.02, batch_size=128, callbacks=callbacks).fit(X, y)

# %%
# Measure each checkpoint with sampled codes, and draw the plane.
errors = []
for checkpoint in checkpoints.saved_:
    module.load_state_dict(checkpoint.state)
    prediction, _ = module(X_test, sample=True)
    errors.append((prediction - y_test).square().mean().sqrt().item())

bits = pd.DataFrame([point.feature_bits for point in checkpoints.saved_], columns=list(X))
curve = pd.DataFrame({"bits": bits.sum(axis=1), "error": errors})
labels = ("Total KL (bits)", "Test RMSE", "KL of each feature (bits)")
InformationPlaneDisplay(curve, bits, labels).plot()
plt.show()

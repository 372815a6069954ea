"""The recipe of Murphy and Bassett (2023) as a plain torch loop, for timing."""

import numpy as np
import torch
from sklearn.preprocessing import QuantileTransformer, scale
from torch import nn

from benchmarks.tables import timed

STEPS, LATENT, BATCH = 100_000, 8, 128
# Sampled test RMSE of one full run on Bikeshare's fold 0, by bits. Timing does not repeat it.
BIKESHARE_PATH = {2: 126.5, 4: 103.4, 8: 72.2, 16: 56.2}


def _mlp(n_inputs, width, n_outputs):
    hidden = [nn.Linear(n_inputs, width), nn.LeakyReLU(0.2), nn.Linear(width, width)]
    return nn.Sequential(*hidden, nn.LeakyReLU(0.2), nn.Linear(width, n_outputs))


def estimated_seconds(X, y, n_timed):
    """Time the first ``n_timed`` steps, and scale to the whole run."""
    z = torch.tensor(QuantileTransformer(output_distribution="normal").fit_transform(X)).float()
    inputs = torch.stack([z, *((frequency * z).sin() for frequency in (1, 2, 4, 8))], dim=2)
    targets = torch.tensor(scale(y.astype(float))).float()
    encoders = nn.ModuleList(_mlp(5, 128, 2 * LATENT) for _ in X)
    decoder = _mlp(LATENT * X.shape[1], 256, 1)
    optimizer = torch.optim.Adam([*encoders.parameters(), *decoder.parameters()], 3e-4)

    def train():
        for beta in np.geomspace(2e-5, 2, STEPS)[:n_timed]:
            rows = torch.randint(len(targets), (BATCH,))
            codes = [
                encoder(x) for encoder, x in zip(encoders, inputs[rows].unbind(1), strict=True)
            ]
            mean, log_variance = torch.stack(codes, dim=1).chunk(2, dim=2)
            sample = mean + (log_variance / 2).exp() * torch.randn_like(mean)
            error = (decoder(sample.flatten(1))[:, 0] - targets[rows]).square().mean()
            kl = 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum() / BATCH
            optimizer.zero_grad()
            (error + beta * kl).backward()
            optimizer.step()

    return timed(train)[1] * STEPS / n_timed

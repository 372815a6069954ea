"""The recipe of Murphy and Bassett (2023), as a plain torch loop."""

import math

import numpy as np
import pandas as pd
import torch
from sklearn.preprocessing import QuantileTransformer
from torch import nn

from benchmarks.tables import timed

STEPS, LATENT, BATCH = 100_000, 8, 128
_N_CHECKPOINTS, _DRAWS_A_ROW, _MOST_BITS = 200, 10, 20


def _mlp(n_inputs, width, n_outputs):
    hidden = [nn.Linear(n_inputs, width), nn.LeakyReLU(0.2), nn.Linear(width, width)]
    return nn.Sequential(*hidden, nn.LeakyReLU(0.2), nn.Linear(width, n_outputs))


class _Network(nn.Module):
    def __init__(self, n_features):
        super().__init__()
        self.encoders = nn.ModuleList(_mlp(5, 128, 2 * LATENT) for _ in range(n_features))
        self.decoder = _mlp(LATENT * n_features, 256, 1)

    def encode(self, inputs):
        """``(rows, features, 5)`` to means and deviations ``(rows, features * latent)``, and KL."""
        codes = [encoder(x) for encoder, x in zip(self.encoders, inputs.unbind(1), strict=True)]
        mean, log_variance = torch.stack(codes, dim=1).chunk(2, dim=2)
        kl = 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum() / len(inputs)
        return mean.flatten(1), (log_variance / 2).exp().flatten(1), kl

    def error(self, codes, targets):
        return (self.decoder(codes)[:, 0] - targets).square().mean()

    def sampled_error(self, mean, std, targets):
        return self.error(mean + std * torch.randn_like(std), targets)


def run(X, y, X_test, y_test, n_steps=STEPS):
    """The path on test rows, and the CPU seconds of training alone."""
    torch.manual_seed(0)
    quantiles = QuantileTransformer(output_distribution="normal", random_state=0).fit(X)

    def tensors(rows, values):
        z = torch.tensor(quantiles.transform(rows)).float()
        inputs = torch.stack([z, *((frequency * z).sin() for frequency in (1, 2, 4, 8))], dim=2)
        return inputs, torch.tensor(((values - y.mean()) / y.std()).to_numpy()).float()

    (inputs, targets), (test_inputs, test_targets) = tensors(X, y), tensors(X_test, y_test)
    network = _Network(X.shape[1])
    optimizer = torch.optim.Adam(network.parameters(), 3e-4)

    def train(betas):
        for beta in betas:
            rows = torch.randint(len(targets), (BATCH,))
            mean, std, kl = network.encode(inputs[rows])
            optimizer.zero_grad()
            (network.sampled_error(mean, std, targets[rows]) + beta * kl).backward()
            optimizer.step()

    @torch.no_grad()
    def measure():
        mean, std, kl = network.encode(test_inputs)
        bits = kl.item() / math.log(2)
        n_draws = _DRAWS_A_ROW if bits < _MOST_BITS else 1
        sampled = np.mean([network.sampled_error(mean, std, test_targets) for _ in range(n_draws)])
        return bits, *(y.std() * np.sqrt([sampled, network.error(mean, test_targets)]))

    stretches = np.array_split(np.geomspace(2e-5, 2, n_steps), min(_N_CHECKPOINTS, n_steps // 50))
    # Denormal floats would slow Adam down, and so flatter the comparison.
    torch.set_flush_denormal(True)
    points = [(timed(train, betas)[1], *measure()) for betas in stretches]
    torch.set_flush_denormal(False)
    path = pd.DataFrame(points, columns=["s", "total_kl", "error", "error of means"])
    return path, path["s"].sum()

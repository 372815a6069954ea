"""
Transfer entropy
================

The transfer entropy from one series to another (Schreiber, 2000) is what the past of the first
tells of the next value of the second, given the second's own past. That is ``alone`` for a lagged
column, with the target's own lag as ``given``. For Gaussian series it is half the logarithm of
Granger's ratio of variances (Barnett, Barrett and Seth, 2009).
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.model_selection import TimeSeriesSplit

from sklearn_dib import DIBRegressor

# y[t] = 0.6 y[t-1] + coupling x[t-1] + noise. Nothing drives x.
coupling, (x, noise) = 0.8, np.random.default_rng(0).normal(size=(2, 4000))
y = lfilter([1], [1, -0.6], coupling * np.roll(x, 1) + noise)
series = pd.DataFrame({"x": x, "y": y})
past, now = series.shift(1)[1:].add_suffix(" before"), series[1:]

for source, target, exact in [("x", "y", np.log2(1 + coupling**2) / 2), ("y", "x", 0)]:
    model = DIBRegressor(given=[f"{target} before"], cv=TimeSeriesSplit(), random_state=0)
    found = model.fit(past, now[target]).information_summary_.loc[f"{source} before"]
    print(
        f"From {source} to {target}: {found['alone']:.3f} bit, between {found['alone_low']:.3f} "
        f"and {found['alone_high']:.3f}. The exact figure is {exact:.3f}."
    )

# %%
# Nothing flows from ``y`` to ``x``, and the second fit says so with a ``NoSignalWarning``.

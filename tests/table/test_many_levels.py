"""A catalogue of thousands of levels, each with the rows for an effect of its own."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

from sklearn_dib import DIBDiscretizer, DIBRegressor
from sklearn_dib._table import raw


def test_every_level_with_enough_rows_is_kept_and_read():
    rng = np.random.default_rng(0)
    shop, effects = rng.integers(1300, size=39_000), rng.choice([-1.0, 1.0], 1300)
    X = pd.DataFrame({"shop": pd.Categorical(shop)})
    y = effects[shop] + rng.normal(0, 0.3, len(shop))
    settings = {"n_steps": 400, "n_checkpoints": 4, "batch_size": 512, "hidden_layer_sizes": (8,)}
    model = DIBRegressor(random_state=0, **settings).fit(X, y)
    every = pd.DataFrame({"shop": pd.Categorical(range(1300))})
    assert (np.sign(model.predict(every)) == effects).all()
    for values in model.value_clusters("shop")["values"]:
        assert len(set(effects[values])) == 1
    bins = DIBDiscretizer(FrozenEstimator(model), max_bins=2).fit(X).transform(every)
    assert np.mean(bins[:, 0] == (effects > 0)) > 0.999


def test_levels_past_the_limit_are_refused_by_name(monkeypatch):
    monkeypatch.setattr(raw, "MAX_LEVELS", 3)
    X = pd.DataFrame({"shop": list("abcd") * 20, "x": range(80)})
    with pytest.raises(ValueError, match=r"column 'shop' is 4, past the limit of 3"):
        DIBRegressor().fit(X, range(80))

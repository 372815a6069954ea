"""A new loss is one class."""

from dataclasses import dataclass

import numpy as np
import pytest
from torch.nn import functional

from sklearn_dib import DIBRegressor, DIBReport, DIBScorecard
from sklearn_dib._likelihoods.numbers import Standardised
from sklearn_dib._table.targets import standardization
from tests.conftest import QUICK


@dataclass(frozen=True)
class Huber(Standardised):
    error_name = "Huber loss"

    def _compare(self, outputs, encoded):
        return 2 * functional.huber_loss(outputs, encoded, reduction="none")

    def error(self, mean_losses):
        return float(np.mean(mean_losses))


class HuberRegressor(DIBRegressor):
    def _fit_likelihood(self, targets, weights):
        return Huber(*standardization(targets, weights))


def test_every_reading_works_with_it(shop):
    X, y = shop
    card = DIBScorecard(HuberRegressor(**QUICK | {"n_steps": 200}), max_lines=5).fit(X, y)
    model = card.estimator_
    assert min(model.score(X, y), card.score(X, y)) > 0.8
    assert model.feature_summary_["verdict"][["hour", "price", "colour"]].eq("needed").all()
    assert model.subset_path_["features"][1] == ["hour"]
    low, high = model.predict_interval(X, coverage=0.8).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.85, abs=0.1)
    assert {value.name for value in model.to_onnx().graph.input} >= {"hour", "price"}
    assert "hour" in DIBReport(card, X, y).to_html()

"""Metadata reaches a wrapped estimator whether it or its wrapper asked."""

import numpy as np
import pytest
import sklearn
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import make_pipeline

from sklearn_dib import DIBDiscretizer, DIBEnsemble, DIBScorecard, DIBSelector

WEIGHTS, GROUPS = np.linspace(0.1, 2, 300), np.arange(300) % 30


@pytest.fixture(
    params=[DIBSelector, DIBDiscretizer, lambda inner: DIBEnsemble(inner, n_estimators=1)]
)
def wrap(request):
    with sklearn.config_context(enable_metadata_routing=True):
        yield request.param


def path_of(wrapper):
    return (getattr(wrapper, "estimator_", None) or wrapper.estimators_[0]).feature_kl_


@pytest.mark.parametrize(
    ("inner", "outer", "passed", "used"),
    [
        ({"sample_weight": True}, {}, {"sample_weight": WEIGHTS}, {"sample_weight": WEIGHTS}),
        ({}, {"sample_weight": True}, {"sample_weight": WEIGHTS}, {"sample_weight": WEIGHTS}),
        ({"sample_weight": "w"}, {}, {"w": WEIGHTS}, {"sample_weight": WEIGHTS}),
        ({"groups": "patient"}, {}, {"patient": GROUPS}, {"groups": GROUPS}),
        ({}, {}, {"groups": GROUPS}, {"groups": GROUPS}),
        ({"groups": False}, {}, {"groups": GROUPS}, {}),
    ],
)
def test_either_request_is_honoured(inner, outer, passed, used, wrap, shop, quick_regressor):
    wrapper = wrap(quick_regressor().set_fit_request(**inner)).set_fit_request(**outer)
    routed = make_pipeline(wrapper).fit(*shop, **passed)[-1]
    assert path_of(routed).equals(path_of(wrap(quick_regressor()).fit(*shop, **used)))


def test_weights_that_nobody_asked_for_are_an_error(wrap, shop, quick_regressor):
    with pytest.raises(UnsetMetadataPassedError):
        make_pipeline(wrap(quick_regressor())).fit(*shop, sample_weight=WEIGHTS)


def test_requests_pass_through_two_wrappers(shop, quick_regressor):
    def card(inner):
        return DIBScorecard(DIBEnsemble(inner, n_estimators=1), max_lines=1)

    with sklearn.config_context(enable_metadata_routing=True):
        asking = card(quick_regressor().set_fit_request(sample_weight="w", groups=False))
        routed = make_pipeline(asking).fit(*shop, w=WEIGHTS, groups=GROUPS)[-1]
    direct = quick_regressor(random_state=routed.estimator_.estimators_[0].random_state)
    assert path_of(routed.estimator_).equals(direct.fit(*shop, WEIGHTS).feature_kl_)

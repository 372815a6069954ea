"""The estimators as citizens of scikit-learn."""

import numpy as np
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from sklearn_dib import (
    DIBClassifier,
    DIBDiscretizer,
    DIBEnsemble,
    DIBRegressor,
    DIBScorecard,
    DIBSelector,
    L2XExplainer,
)
from sklearn_dib.datasets import make_gaussian_table

SMALL = {
    "n_steps": 100,
    "n_checkpoints": 8,
    "hidden_layer_sizes": (16,),
    "validation_fraction": 0.3,
}
ESTIMATORS = [
    DIBRegressor(),
    DIBClassifier(),
    DIBEnsemble(DIBClassifier(**SMALL, fit_path=False), n_estimators=2),
    DIBSelector(DIBClassifier(**SMALL, random_state=0)),
    DIBDiscretizer(DIBRegressor(**SMALL, random_state=0)),
    L2XExplainer(LogisticRegression(), k=1, n_steps=10),
    DIBScorecard(DIBRegressor(**SMALL, random_state=0), max_lines=4),
]
# The checks feed random targets, on which selecting nothing is right.
pytestmark = pytest.mark.filterwarnings(
    "ignore:No features were selected",
    "ignore::sklearn_dib.NoSignalWarning",
    "ignore::sklearn_dib.InputDriftWarning",
)


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    """The checks fit the same rows many times. Only the two small models train each time."""
    folder = str(tmp_path_factory.mktemp("memory"))

    def with_memory(estimator):
        names = estimator.get_params().keys() & {"memory", "estimator__memory"}
        is_small = getattr(estimator, "n_steps", None) == SMALL["n_steps"]
        return sklearn.clone(estimator).set_params(
            **dict.fromkeys(names, None if is_small else folder)
        )

    return with_memory


@estimator_checks.parametrize_with_checks(
    [DIBRegressor(**SMALL), DIBClassifier(**SMALL), *ESTIMATORS]
)
def test_check_estimator(estimator, check, cached):
    check(cached(estimator))


TRANSFORMER_CHECKS = [
    "check_get_feature_names_out_error",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_global_output_transform_pandas",
    "check_set_output_transform_polars",
]


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        (estimator, check)
        for estimator in [
            DIBRegressor(**SMALL, fit_path=False),
            *ESTIMATORS[2:],
        ]
        for check in ["check_dataframe_column_names_consistency"]
        + TRANSFORMER_CHECKS * hasattr(estimator, "transform")
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_names_and_set_output(estimator, check, cached):
    getattr(estimator_checks, check)(type(estimator).__name__, cached(estimator))


@pytest.fixture
def table():
    return make_gaussian_table(400, coefficients=[1, 0.7], random_state=0)


def test_pipeline_as_last_step_and_as_transformer(table, shop, lean_regressor):
    assert make_pipeline(StandardScaler(), lean_regressor()).fit(*table).score(*table) > 0.8
    pipeline = make_pipeline(lean_regressor(n_steps=400), LinearRegression()).set_output(
        transform="pandas"
    )
    assert pipeline.fit(*shop).score(*shop) > 0.8
    assert pipeline[-1].feature_names_in_[:4].tolist() == ["hour_0", "hour_1", "hour_2", "price_0"]


def test_grid_search_in_processes(table, lean_regressor):
    search = GridSearchCV(lean_regressor(), {"max_features": [0, 2]}, cv=2, n_jobs=2).fit(*table)
    assert search.best_params_ == {"max_features": 2}


def test_roc_auc_and_calibration(shop_test, lean_classifier):
    X, y = shop_test[0], shop_test[1] > 2
    model = lean_classifier(n_steps=400)
    assert cross_val_score(model, X, y, cv=2, scoring="roc_auc").min() > 0.85
    assert CalibratedClassifierCV(model, cv=2).fit(X, y).score(X, y) > 0.8


def test_selection_by_importance(table, quick_regressor):
    for selector in [
        SelectFromModel(quick_regressor(), threshold=0.1),
        RFE(quick_regressor(), n_features_to_select=2),
    ]:
        assert selector.fit(*table).get_feature_names_out().tolist() == ["x0", "x1"]


def test_inspection(shop_model, shop_test):
    X, y = shop_test
    shuffled = permutation_importance(shop_model, X, y, n_repeats=2, random_state=0)
    assert shuffled.importances_mean.argmax() == 0
    effect = partial_dependence(shop_model, X.dropna(), ["price"], grid_resolution=5)
    slope = np.polyfit(effect["grid_values"][0], effect["average"][0], 1)[0]
    assert slope == pytest.approx(1, abs=0.1)


def test_groups_are_routed_by_default(table, lean_regressor):
    X, y = table
    groups = np.arange(len(y)) % 10
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(lean_regressor(), {"random_state": [0]}, cv=GroupKFold(2))
        routed = search.fit(X, y, groups=groups).predict(X)
    np.testing.assert_array_equal(routed, lean_regressor().fit(X, y, groups=groups).predict(X))
    assert not np.array_equal(routed, lean_regressor().fit(X, y).predict(X))

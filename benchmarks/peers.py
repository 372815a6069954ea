"""Other models, each behind the preparation that it needs."""

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def preparation():
    """One-hot levels, and imputed, standardised numbers."""
    return make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def prepared(model):
    return make_pipeline(preparation(), model)


def tuned_linear(table):
    if table.metric == "RMSE":
        return RidgeCV(np.logspace(-3, 4, 15))
    grid, folds = {"C": np.logspace(-3, 3, 7)}, StratifiedKFold(3, shuffle=True, random_state=0)
    return GridSearchCV(LogisticRegression(max_iter=2000), grid, scoring="neg_log_loss", cv=folds)


def catboost(table):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostRegressor if table.metric == "RMSE" else CatBoostClassifier
    return kind(verbose=0, thread_count=1, allow_writing_files=False)

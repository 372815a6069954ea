"""
Next to LassoNet
================

LassoNet gives a path over the *number* of features; the bottleneck gives one over *bits*. Here
both go through the same search, the same folds and the same test rows.
"""

import matplotlib.pyplot as plt
import numpy as np
from lassonet import LassoNetRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler

from sklearn_dib import DIBRegressor
from sklearn_dib.plot import InformationPlaneDisplay

X, y = make_friedman1(1000, noise=1, random_state=0)
X, X_test, y, y_test = train_test_split(X, y, train_size=600, random_state=0)


# %%
# LassoNet's own ``fit`` ends on the empty model at the end of its path. To be fair to it, this
# wrapper scales the data, and keeps the point of the path that is best on LassoNet's held-out
# rows, as ``DIBRegressor`` does.
class BestLassoNet(RegressorMixin, BaseEstimator):
    def __init__(self, width=32):
        self.width = width

    def fit(self, X, y):
        self.scaler_, self.mean_, self.std_ = StandardScaler().fit(X), y.mean(), y.std()
        self.net_ = LassoNetRegressor(
            hidden_dims=(self.width,), path_multiplier=1.1, random_state=0, torch_seed=0, verbose=0
        )
        scaled = self.scaler_.transform(X), (y - self.mean_) / self.std_
        self.path_ = self.net_.path(*scaled, return_state_dicts=True)
        return self

    def predict(self, X, point=None):
        self.net_.load(point or min(self.path_, key=lambda point: point.val_loss))
        return self.net_.predict(self.scaler_.transform(X)).ravel() * self.std_ + self.mean_


scoring = "neg_root_mean_squared_error"
searches = {
    "DIB": GridSearchCV(DIBRegressor(random_state=0), {"dropout": [0, 0.1]}, cv=2, scoring=scoring),
    "LassoNet": GridSearchCV(BestLassoNet(), {"width": [32, 100]}, cv=2, scoring=scoring),
}
for name, search in searches.items():
    search.fit(X, y)
    folds, test = -search.best_score_, -search.score(X_test, y_test)
    print(f"{name} {search.best_params_}: RMSE {folds:.2f} in folds, {test:.2f} on test")

# %%
# Both paths. Only the first five columns matter. The left panel shows the error from sampled
# codes, as any error against bits must; the right shows ordinary predictions.
dib, lasso = (search.best_estimator_ for search in searches.values())
_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
InformationPlaneDisplay.from_estimator(dib, X_test, y_test, ax=left)


def lasso_within(k):
    allowed = [point for point in lasso.path_ if point.selected.sum() <= k]
    return lasso.predict(X_test, min(allowed, key=lambda point: point.val_loss))


counts = np.arange(11)
for name, predict in {
    "DIB": lambda k: dib.at(max_features=k).predict(X_test),
    "LassoNet": lasso_within,
}.items():
    errors = [root_mean_squared_error(y_test, predict(k)) for k in counts]
    right.plot(counts, errors, "o-" if name == "DIB" else "s--", label=name)
right.set(xlabel="Most features allowed", ylabel="Test RMSE")
right.legend()
plt.show()

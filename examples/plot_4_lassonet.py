"""
Next to LassoNet
================

Both models offer a small model at every number of features. Here ``max_features`` goes through
the same search, the same folds and the same test rows for each.
"""

from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from joblib import Memory
from lassonet import LassoNetRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler

from sklearn_dib import DIBRegressor
from sklearn_dib.plot import SubsetPathDisplay

X, y = make_friedman1(1000, noise=1, random_state=0)
X, X_test, y, y_test = train_test_split(X, y, train_size=600, random_state=0)


# %%
# LassoNet's own ``fit`` ends on the empty model at the end of its path. To be fair to it, this
# wrapper scales the data, and keeps the point within ``max_features`` that is best on LassoNet's
# held-out rows. It caches its path, as ``memory`` does for the bottleneck.
def lassonet_path(X, y):
    net = LassoNetRegressor(
        hidden_dims=(32,), path_multiplier=1.1, random_state=0, torch_seed=0, verbose=0
    )
    return net, net.path(X, y, return_state_dicts=True)


class BestLassoNet(RegressorMixin, BaseEstimator):
    def __init__(self, max_features=10, memory=None):
        self.max_features, self.memory = max_features, memory

    def fit(self, X, y):
        self.scaler_, self.mean_, self.std_ = StandardScaler().fit(X), y.mean(), y.std()
        scaled = self.scaler_.transform(X), (y - self.mean_) / self.std_
        self.net_, self.path_ = Memory(self.memory, verbose=0).cache(lassonet_path)(*scaled)
        return self

    def predict(self, X):
        allowed = [point for point in self.path_ if point.selected.sum() <= self.max_features]
        self.net_.load(min(allowed, key=lambda point: point.val_loss))
        return self.net_.predict(self.scaler_.transform(X)).ravel() * self.std_ + self.mean_


# %%
# With ``memory``, a search over all ten sizes trains once for each fold, and once on all rows.
grid, scoring, searches = {"max_features": range(1, 11)}, "neg_root_mean_squared_error", {}
for name, model in {"DIB": DIBRegressor(random_state=0), "LassoNet": BestLassoNet()}.items():
    with TemporaryDirectory() as cache:
        search = GridSearchCV(model.set_params(memory=cache), grid, cv=2, scoring=scoring)
        searches[name] = search.fit(X, y)
    folds, test = -search.best_score_, -search.score(X_test, y_test)
    print(f"{name} {search.best_params_}: RMSE {folds:.2f} in folds, {test:.2f} on test")

# %%
# Either fit holds every size, so nothing more needs to train. Only the first five columns matter.
dib, lasso = (search.best_estimator_ for search in searches.values())
counts, (_, ax) = np.arange(11), plt.subplots(layout="constrained")
for name, predict in {
    "DIB": lambda k: dib.at(max_features=k).predict(X_test),
    "LassoNet": lambda k: lasso.set_params(max_features=k).predict(X_test),
}.items():
    errors = [root_mean_squared_error(y_test, predict(k)) for k in counts]
    ax.plot(counts, errors, "o-" if name == "DIB" else "s--", label=name)
ax.set(xlabel="Most features allowed", ylabel="Test RMSE")
ax.legend()

# %%
# The bottleneck also knows that curve without test rows, with an interval and with each list.
SubsetPathDisplay.from_estimator(dib)
plt.show()

"""
L2X: patches of a digit
=======================

Which four of the sixteen 2×2 patches tell a 3 from an 8?
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from sklearn_dib import L2XExplainer
from sklearn_dib.plot import SelectionDisplay

X, y = load_digits(return_X_y=True)
X, y = X[(y == 3) | (y == 8)], y[(y == 3) | (y == 8)]
X_train, X_test, y_train, _ = train_test_split(X, y, random_state=0)

pixels = np.arange(64).reshape(4, 2, 4, 2).swapaxes(1, 2).reshape(16, 4)
patches = {f"patch {number}": members for number, members in enumerate(pixels)}
explainer = L2XExplainer(SVC(), k=4, feature_groups=patches, random_state=0).fit(X_train, y_train)

print(f"Post-hoc accuracy: {explainer.score(X_test):.2f}")
print(f"With a random mask: {explainer.random_mask_score(X_test):.2f}")
SelectionDisplay.from_estimator(explainer, X_test[:12], image_shape=(8, 8))

# %%
# Most rows get the same patches. That is the answer, and no failure: a 3 and an 8 always differ
# in the same place, so one fixed set of patches does as well as a choice for each row.
print(f"With the four commonest patches for all: {explainer.fixed_mask_score(X_test):.2f}")
explainer.selection_frequency(X_test).nlargest(6).round(2)

"""
L2X: a switch between two rules
===============================

Where ``x9`` is positive the outcome depends on ``x0`` to ``x3``, and elsewhere on ``x4`` to
``x7``. A global ranking cannot say that, but an explanation of each row can.
"""

from sklearn.neural_network import MLPClassifier

from sklearn_dib import L2XExplainer
from sklearn_dib.datasets import make_l2x_table, median_rank
from sklearn_dib.plot import SelectionDisplay

X, y, _ = make_l2x_table("switch", 20_000, random_state=0)
X_test, _, relevant = make_l2x_table("switch", 1000, random_state=1)
explainer = L2XExplainer(MLPClassifier((100, 100), early_stopping=True), k=5, random_state=0)
explainer.fit(X, y)

print(f"Median rank (3 is best): {median_rank(explainer.explain(X_test), relevant).mean():.2f}")
print(f"Post-hoc accuracy: {explainer.score(X_test):.2f}")
print(f"With a random mask: {explainer.random_mask_score(X_test):.2f}")

# %%
# Twenty rows, by falling ``x9``.
SelectionDisplay.from_estimator(explainer, X_test[:20].sort_values("x9", ascending=False))

"""
Two interventions
=================

Two binary interventions change the chance of a binary outcome, one more than the other. This
is the setting of Figure 6 in Murphy and Bassett (2023), and all of it is known exactly.
"""

from sklearn_dib import DIBClassifier
from sklearn_dib.datasets import make_interventions
from sklearn_dib.plot import EmbeddingDisplay, InformationPlaneDisplay

X, y = make_interventions(random_state=0)
model = DIBClassifier(random_state=0).fit(X, y)

# %%
# The error falls from H(Y) = 1 bit to H(Y | X) = 0.675 bit, and the stronger intervention
# enters first.
InformationPlaneDisplay.from_estimator(model)

# %%
# The Gaussians of its two values start on the prior, and move apart as bits are spent.
EmbeddingDisplay.from_estimator(model, "strong")

# %%
# KL can pass one bit for a binary feature, as it is only an upper bound. Mutual information
# cannot.
print(model.at(beta=0.001).mutual_information(X).round(2))
InformationPlaneDisplay.from_estimator(model, X, y, kind="information")

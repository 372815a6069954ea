"""
A Boolean circuit
=================

The output is ``x0 OR ((x1 XOR x2) AND (x3 OR x4))``, and ``x5`` is not wired in. The path
recovers that structure from examples alone: ``x0`` comes first, the inputs of the XOR enter
together, and ``x5`` never does.
"""

from sklearn_dib import DIBClassifier
from sklearn_dib.datasets import make_boolean_circuit
from sklearn_dib.plot import InformationPlaneDisplay

X, y = make_boolean_circuit(random_state=0)
model = DIBClassifier(random_state=0).fit(X, y)
InformationPlaneDisplay.from_estimator(model)

# %%
# The best model with each number of inputs:
for n_inputs in (1, 3, 5):
    small = model.at(max_features=n_inputs)
    used = X.columns[small.pointwise_kl(X).mean() >= 0.05]
    print(f"{', '.join(used)}: accuracy {small.score(X, y):.3f}")

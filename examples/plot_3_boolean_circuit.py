"""
A Boolean circuit, in bits
==========================

Murphy and Bassett (*Information decomposition in complex systems via machine learning*, PNAS 2024)
take a circuit of ten inputs apart from its truth table alone. The output has an entropy of 0.758
bit, and the inputs enter as {2}, {2, 9}, {2, 5, 9} and {2, 5, 7, 8, 9}.
"""

from itertools import product

import numpy as np
import pandas as pd

from sklearn_dib import DIBClassifier
from sklearn_dib.plot import InformationPlaneDisplay, InformationSummaryDisplay

x = np.array(list(product([0, 1], repeat=10))).T
y = (((x[8] ^ x[7]) | x[5]) ^ x[9]) & x[2] & ((x[6] ^ (x[4] & x[3])) | x[0] | x[1])
X = pd.DataFrame(x.T).add_prefix("x")
model = DIBClassifier(random_state=0).fit(X, y)
print(f"Entropy: {model.target_entropy_:.3f} bit. Accuracy: {model.score(X, y):.3f}.")
InformationPlaneDisplay.from_estimator(model, kind="information", max_bits=10, n_labelled=10)

# %%
# The inputs that hold a tenth of a bit or more, as the budget grows. ``x7`` and ``x8`` meet in an
# XOR, so they enter together.
holding = model.feature_information_[::-1] >= 0.1
for _, inputs in holding.drop_duplicates().iterrows():
    print(*X.columns[inputs])

# %%
# What the best subset of each size tells, beside the exact figure.
for row in model.subset_path_[1:].itertuples():
    ones = pd.Series(y).groupby([X[name] for name in row.features]).mean()
    left = -(ones * np.log2(ones.clip(1e-12)) + (1 - ones) * np.log2((1 - ones).clip(1e-12))).mean()
    print(f"{row.information:.2f} of {model.target_entropy_ - left:.2f} bit:", *row.features)

# %%
# Most inputs tell nothing alone, and yet each one adds to the others.
InformationSummaryDisplay.from_estimator(model)

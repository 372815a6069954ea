"""
The demo
========

What ``make demo`` runs: fit scikit-learn's diabetes table, print the results, and write a
figure and a report into ``output``.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from sklearn_dib import DIBRegressor, DIBReport
from sklearn_dib.plot import InformationPlaneDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0, test_size=0.2)
model = DIBRegressor(validation_fraction=0.2, random_state=0).fit(X_train, y_train)
print(f"Diabetes: {len(X)} patients. R² on test rows: {model.score(X_test, y_test):.2f}")

path = model.information_path_
rows = np.linspace(len(path) - 1, 0, 12).astype(int)
print("\nThe path: bits of information against error (RMSE, from sampled codes)")
print(path.iloc[rows].to_string(index=False, float_format="{:.3g}".format))

importances = pd.Series(model.feature_importances_, X.columns).sort_values(ascending=False)
print("\nFeatures, by their share of the error that the model removes")
print(importances.to_string(float_format="{:.3f}".format))

top, small = importances.index[0], model.at(max_bits=2)
print(f"\nWithin 2 bits, which values of {top} look alike? (1: alike, 0: told apart)")
print(small.confusion_matrices()[top].iloc[::9, ::9].to_string(float_format="{:.2f}".format))
print(f"\n{small.value_clusters(top)[['label', 'share']].round(2).to_string(index=False)}")

output = Path("output")
output.mkdir(exist_ok=True)
InformationPlaneDisplay.from_estimator(model).figure_.savefig(output / "plane.png", dpi=150)
DIBReport(model).save(output / "report.html")
print(f"\nWrote {output / 'plane.png'} and {output / 'report.html'}")

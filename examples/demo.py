"""
The demo
========

What ``make demo`` runs: fit scikit-learn's diabetes table with a column of noise added, print
the findings, and write two figures and a report into ``output``.
"""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from sklearn_dib import DIBRegressor, DIBReport
from sklearn_dib.plot import ImportanceDisplay, InformationPlaneDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X = X.assign(noise=np.random.default_rng(0).normal(size=len(X)))
X_train, X_test, y_train, y_test = train_test_split(X, y.rename("progression"), random_state=0)
model = DIBRegressor(random_state=0).fit(X_train, y_train)

summary = model.feature_summary_.sort_values("importance", ascending=False)
real = summary.index[summary["verdict"].isin(["needed", "shared"])]
print(f"Diabetes: {len(X)} patients, ten measurements and a column of noise.")
print(f"Verdict: {', '.join(real)} clearly predict the progression of the disease.")
print("\nEach feature's share of the held-out gain, with a 95% interval")
shown = summary[["importance", "importance_low", "importance_high", "p_value", "verdict"]]
print(shown.to_string(float_format="{:.3f}".format))

print("\nThe best few columns, and the R² that each list reaches on held-out rows")
for row in model.subset_path_[1:5].itertuples():
    print(f"{row.explained:.2f}  {', '.join(row.features)}")

path, sparse = model.information_path_.set_index("beta"), model.at(beta="sparse")
below = path.loc[sparse.beta_ :, ["total_information", "target_information", "validation_error"]]
print("\nThe path, up to the sparse point: bits of the columns, bits of the target, and RMSE")
rows = np.linspace(len(below) - 1, 0, 8).astype(int)
print(below.iloc[rows].to_string(index=False, float_format="{:.2f}".format))
for name, point in {"best": model, "sparse": sparse}.items():
    bits, score = path["total_information"][point.beta_], point.score(X_test, y_test)
    print(f"The {name} point: {bits:.1f} bits of information, R² {score:.2f} on test rows")

clusters = sparse.value_clusters(summary.index[0])[["label", "share", "mean_target"]]
print(f"\nThe values of {summary.index[0]} that the sparse point treats alike")
print(clusters.round(2).to_string(index=False))

output = Path("output")
output.mkdir(exist_ok=True)
ImportanceDisplay.from_estimator(model).figure_.savefig(output / "importance.png", dpi=150)
InformationPlaneDisplay.from_estimator(model).figure_.savefig(output / "plane.png", dpi=150)
DIBReport(model, X_test, y_test).save(output / "report.html")
print(f"\nWrote two figures and {output / 'report.html'}")

"""
The paper's Bikeshare figures
=============================

Figures 4 and 5 of Murphy and Bassett (2023). Download the Bike Sharing data set (Fanaee-T and
Gama) from https://archive.ics.uci.edu/dataset/275, and name its ``hour.csv``::

    python examples/reproduce_bikeshare.py hour.csv
"""

import argparse
from pathlib import Path

import pandas as pd

from sklearn_dib import DIBRegressor, DIBReport
from sklearn_dib.plot import FeatureConfusionDisplay, InformationPlaneDisplay

parser = argparse.ArgumentParser(description="Draw the paper's Bikeshare figures.")
parser.add_argument("file", help="hour.csv, from https://archive.ics.uci.edu/dataset/275")
parser.add_argument("--output", type=Path, default=Path("output"), help="where to write them")
arguments = parser.parse_args()

frame = pd.read_csv(arguments.file)
X, y = frame.loc[:, "season":"windspeed"], frame["cnt"]
model = DIBRegressor(random_state=0, verbose=1).fit(X, y)

for bits in (2, 4, 5):
    clusters = model.at(max_bits=bits).value_clusters("hr")
    print(f"Hours that look alike within {bits} bits of KL: {' | '.join(clusters['label'])}")

arguments.output.mkdir(parents=True, exist_ok=True)
plane = InformationPlaneDisplay.from_estimator(model)
plane.figure_.savefig(arguments.output / "bikeshare_plane.png", dpi=130)
grid = FeatureConfusionDisplay.from_estimator(model, X, max_bits=[2, 4, 8, 16], effects=True)
grid.figure_.savefig(arguments.output / "bikeshare_matrices.png", dpi=110)
DIBReport(model, X, y).save(arguments.output / "bikeshare_report.html")
print(f"Wrote two figures and a report into {arguments.output}")

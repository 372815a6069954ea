"""One self-contained HTML page for exploring a path."""

import base64
import json
from collections.abc import Hashable
from html import escape
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._information import ACTIVE_BITS
from sklearn_dib._labels import spell
from sklearn_dib.plot._canvas import value_ticks
from sklearn_dib.plot._reading import check_model, error_name, model_telling_bits, ranked_features

_MAX_BARS, _MAX_CARDS, _MAX_POINTS, _MAX_CLUSTERS = 20, 12, 100, 12


class DIBReport:
    """An interactive page that works offline, and shows inline in a notebook.

    A slider over the bit budget moves a marker along the path, and updates the bits of each
    feature and the matrices and value clusters of the twelve that hold the most. The page
    holds up to 64 values of each feature shown, so share it as you would the data.

    Parameters
    ----------
    model : DIBRegressor or DIBClassifier
        The fitted model.
    """

    def __init__(self, model: Any) -> None:
        check_model(model)
        self.model = model

    def to_html(self) -> str:
        """Give the whole page as a string."""
        assets = files("sklearn_dib.plot") / "assets"
        page, style, script = (
            (assets / f"report.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
        )
        # Without "<", no name or level can end the script element that holds the data.
        data = json.dumps(_collect(self.model), allow_nan=False).replace("<", "\\u003c")
        return Template(page).substitute(style=style, script=script, data=data)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to a file.

        Parameters
        ----------
        path : str or path-like
            Where to write it.
        """
        Path(path).write_text(self.to_html(), encoding="utf-8")

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Information path" sandbox="allow-scripts" '
            f'style="width:100%;height:850px;border:0" srcdoc="{escape(self.to_html())}"></iframe>'
        )


def _collect(model: Any) -> dict[str, Any]:
    path = model.information_path_.sort_values("total_kl")
    path = path.iloc[np.unique(np.linspace(0, len(path) - 1, _MAX_POINTS).round().astype(int))]
    names = ranked_features(model)
    bits = model.feature_kl_[names]
    points = [_point(model, row, bits.loc[index]) for index, row in path.iterrows()]
    on_cards = {card["feature"] for point in points for card in point["cards"]}
    return {
        "errorName": ("held-out " if model.held_out_ else "training ") + error_name(model),
        "heldOut": model.held_out_,
        "names": [str(name) for name in names],
        "axes": {index: _axis(model, names[index]) for index in sorted(on_cards)},
        "points": points,
        "start": int(np.abs(path["total_kl"].to_numpy() - model_telling_bits(model) / 2).argmin()),
    }


def _axis(model: Any, name: Hashable) -> dict[str, Any]:
    values = list(model.value_codes(name).index)
    places, texts = value_ticks(values, 12)
    return {"values": spell(values), "ticks": list(zip(places, texts, strict=True))}


def _point(model: Any, row: pd.Series, bits: pd.Series) -> dict[str, Any]:
    held = bits.to_numpy()
    fullest = np.argsort(-held, kind="stable")
    on_bars = np.sort(fullest[:_MAX_BARS])
    on_cards = [int(index) for index in np.sort(fullest[:_MAX_CARDS]) if held[index] >= ACTIVE_BITS]
    there = model.at(beta=row["beta"])
    matrices = there.confusion_matrices(features=list(bits.index[on_cards]))
    cards = []
    for index, (name, matrix) in zip(on_cards, matrices.items(), strict=True):
        triangle = matrix.to_numpy()[np.tril_indices(len(matrix))]
        clusters = there.value_clusters(name)
        largest = clusters.nlargest(_MAX_CLUSTERS, "share").sort_index()
        cards.append(
            {
                "feature": index,
                "bits": round(held[index], 3),
                "matrix": base64.b64encode(np.round(255 * triangle).astype(np.uint8)).decode(),
                "clusters": largest[["label", "share"]].round(4).to_numpy().tolist(),
                "nClusters": len(clusters),
            }
        )
    return {
        "beta": row["beta"],
        "bits": row["total_kl"],
        "error": row["validation_error"],
        "nFeatures": int(row["n_features"]),
        "bars": [(int(index), round(held[index], 3)) for index in on_bars],
        "otherBits": float(held[fullest[_MAX_BARS:]].sum()),
        "cards": cards,
    }

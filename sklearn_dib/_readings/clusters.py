"""Sets of values that a model confuses."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from sklearn_dib._information import Floats
from sklearn_dib._labels import describe_set, spell
from sklearn_dib._path.point import Point
from sklearn_dib._readings.matrices import overlaps
from sklearn_dib._table.columns import Shown, pool_slots
from sklearn_dib._table.rows import Integers


def value_clusters(point: Point, name: Hashable, threshold: float, column: int) -> pd.DataFrame:
    shown = point.model.table.shown(name, whole=True)
    cluster_of = link(overlaps(point, {name: shown})[name], threshold)
    clusters = [np.flatnonzero(cluster_of == c).tolist() for c in range(cluster_of.max() + 1)]
    shares, means = pool_slots(shown, cluster_of)
    starts, ends = span_texts(shown)
    return pd.DataFrame(
        {
            "values": [[shown.labels[member] for member in members] for members in clusters],
            "label": [describe_set(starts, members, shown.n_ordered, ends) for members in clusters],
            "share": shares,
            "mean_target": np.nan if means is None else means[:, column],
        }
    )


def link(overlap: Floats, threshold: float) -> Integers:
    """Complete linkage: every pair within a cluster overlaps by at least ``threshold``."""
    if len(overlap) < 2:
        return np.zeros(len(overlap), dtype=np.intp)
    tree = linkage(squareform(1 - overlap, checks=False), method="complete")
    return pd.factorize(fcluster(tree, 1 - threshold, criterion="distance"))[0]


def span_texts(shown: Shown) -> tuple[list[str], list[str]]:
    """Where the range of each value starts and ends, as text."""
    spans = [*(shown.spans or []), *((v, v) for v in shown.labels[len(shown.spans or []) :])]
    texts = spell([end for span in spans for end in span])
    return texts[::2], texts[1::2]

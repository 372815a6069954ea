"""Sets of values that a model confuses."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from sklearn_dib._information import Floats
from sklearn_dib._labels import describe_set, spell
from sklearn_dib._limits import MIN_STORED_ROWS
from sklearn_dib._path.point import Point
from sklearn_dib._readings.matrices import overlaps
from sklearn_dib._table.columns import Shown, pool_slots
from sklearn_dib._table.rows import Integers

_MAX_LINKED = 1_000


def value_clusters(point: Point, name: Hashable, threshold: float, column: int) -> pd.DataFrame:
    shown = point.model.table.shown(name, whole=True)
    cluster_of = _cluster(point, name, shown, threshold)
    clusters = [np.flatnonzero(cluster_of == c).tolist() for c in range(cluster_of.max() + 1)]
    shares, means = pool_slots(shown, cluster_of)
    if means is not None:  # a smaller cluster would show the mean of its neighbours
        means[shares * (point.model.table.n_rows or np.inf) < MIN_STORED_ROWS - 1e-6] = np.nan
    starts, ends = span_texts(shown)
    table = pd.DataFrame(
        {
            "values": [[shown.labels[member] for member in members] for members in clusters],
            "label": [describe_set(starts, members, shown.n_ordered, ends) for members in clusters],
            "share": shares,
            "mean_target": np.nan if means is None else means[:, column],
        }
    )
    classes = point.model.target.classes
    if classes is None or len(classes) == 2:
        return table
    means = np.full((len(table), 1), np.nan) if means is None else means
    commonest = pd.Series(classes[means.argmax(axis=1)], dtype=object).mask(np.isnan(means[:, 0]))
    return table.assign(
        target=classes[column], commonest=commonest, commonest_share=means.max(axis=1)
    )


def _cluster(point: Point, name: Hashable, shown: Shown, threshold: float) -> Integers:
    """Of very many levels, the commonest are linked, and each other joins its nearest cluster."""

    def overlap_of(values: Integers) -> Floats:
        return overlaps(point, {name: replace(shown, positions=shown.positions[values])})[name]

    order = np.argsort(-shown.shares, kind="stable")
    linked, cluster_of = np.sort(order[:_MAX_LINKED]), np.empty(len(order), dtype=np.intp)
    cluster_of[linked] = link(overlap_of(linked), threshold)
    for start in range(_MAX_LINKED, len(order), _MAX_LINKED):
        others = order[start : start + _MAX_LINKED]
        across = overlap_of(np.append(linked, others))[: len(linked), len(linked) :]
        least = pd.DataFrame(across).groupby(cluster_of[linked]).min()
        cluster_of[others] = least.to_numpy().argmax(axis=0)
    return cluster_of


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

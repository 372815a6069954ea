"""Sets of values that a model confuses."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from sklearn_dib._information import Floats
from sklearn_dib._labels import describe_set, spell
from sklearn_dib._table.columns import Shown


def cluster_values(shown: Shown, overlap: Floats, threshold: float) -> pd.DataFrame:
    """Complete linkage: every pair within a cluster overlaps by at least ``threshold``."""
    cluster_of = np.ones(len(overlap), dtype=int)
    if len(overlap) > 1:
        tree = linkage(squareform(1 - overlap, checks=False), method="complete")
        cluster_of = fcluster(tree, 1 - threshold, criterion="distance")
    clusters = [np.flatnonzero(cluster_of == cluster).tolist() for cluster in pd.unique(cluster_of)]
    texts = spell(shown.labels)
    return pd.DataFrame(
        {
            "values": [[shown.labels[member] for member in members] for members in clusters],
            "label": [describe_set(texts, members, shown.n_ordered) for members in clusters],
            "share": [shown.shares[members].sum() for members in clusters],
        }
    )

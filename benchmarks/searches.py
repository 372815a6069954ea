"""What ``fit_path=False`` and ``memory`` save."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.model_selection import GridSearchCV

from benchmarks import catalogue, tables
from benchmarks.releases import usual_tables


def without_the_path(folder, quick):
    """Time and error over those of a whole fit. For AUC, the error is what it lacks of 1."""
    rows = []
    for kind, (named, n_folds) in usual_tables(folder).items():
        ratios = []
        for table in named.values():
            fits = (table.dib().set_params(fit_path=whole) for whole in (False, True))
            both = np.array([table.cross_validate(fit, 1 if quick else n_folds) for fit in fits])
            both[:, 0] = 1 - both[:, 0] if table.metric == "AUC" else both[:, 0]
            ratios.append(both[0] / both[1])
        rows.append((kind, *gmean(ratios)))
    return pd.DataFrame(rows, columns=["tables", "error ratio", "time ratio"])


def with_memory(folder, quick):
    """A search over six sizes with a cache, beside one over a single size without."""
    named = catalogue.listed("ISLR College Grad.Rate\nISLR OJ Purchase")
    if not quick:
        named["Bikeshare"] = tables.bikeshare(folder)
    rows = []
    for name, table in named.items():
        with TemporaryDirectory() as cache:
            seconds = [
                tables.timed(
                    GridSearchCV(model, {"max_features": sizes}, cv=3).fit, table.X, table.y
                )[1]
                for model, sizes in (
                    (table.dib().set_params(memory=cache), [1, 2, 3, 4, 6, 8]),
                    (table.dib(), [4]),
                )
            ]
        rows.append((name, *seconds, seconds[0] / seconds[1]))
    return pd.DataFrame(rows, columns=["table", "six sizes, s", "one size, s", "ratio"])

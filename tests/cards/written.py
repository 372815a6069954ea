import datetime

import numpy as np
import pandas as pd

from sklearn_dib._cards.card import Card, Levels, Thresholds
from sklearn_dib._export.sql import to_sql
from sklearn_dib._limits import MIN_STORED_ROWS
from sklearn_dib._table.fitting import find_distinct_rows, fit_table


class Written:
    """A card with the very lines that a test names. Each has a power of two, so none can hide."""

    def __init__(self, X, lines):
        """A line is a column, its cuts or levels, whether it is turned, and if missing meets it."""
        ones, options = np.ones(len(X)), {"categorical_features": "auto", "feature_groups": None}
        counts = MIN_STORED_ROWS * ones  # so that no level is rare
        rows = find_distinct_rows(X, ones, counts, weight_kind="frequency", **options)
        self.columns = fit_table(rows)[0].columns
        self.clocks = [at for at, first in enumerate(X.iloc[0]) if type(first) is datetime.time]
        conditions = []
        for name, values, turned, missing in lines:
            at = X.columns.get_loc(name)
            column = self.columns[at]
            if hasattr(column, "levels"):
                slots = np.array(list(map(column.levels.index, values)), dtype=int)
                conditions.append([Levels(at, slots, turned, missing)])
            else:
                cuts = column.scale.to_numbers(pd.Series(values), name)
                conditions.append([Thresholds(at, cuts, turned, missing)])
        points = 2 ** np.arange(len(lines))[:, None]
        self.card = Card(conditions, points, ones[:0], 0, "identity", np.zeros(1), np.ones(1))

    def to_sql(self, table, dialect):
        return to_sql(self.card, self.columns, self.clocks, [0], table, dialect, "")

    def check(self, run_card, X, **options):
        answers = self.card.answers(self.columns, X)
        assert (answers.any(axis=0) & ~answers.all(axis=0)).all()
        found = run_card(self, X, **options)["points"].to_numpy(int)[:, None]
        np.testing.assert_array_equal(found & self.card.points.T > 0, answers)

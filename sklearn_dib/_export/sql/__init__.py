"""A card as one query."""

from sklearn_dib._export.sql.query import to_sql

__all__ = ["to_sql"]

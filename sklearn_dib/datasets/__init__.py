"""Seeded generators whose answers are known."""

from sklearn_dib.datasets._local import make_l2x_table, median_rank
from sklearn_dib.datasets._paths import (
    gaussian_error_limit,
    make_boolean_circuit,
    make_gaussian_table,
    make_interventions,
    make_xor,
)

__all__ = [
    "gaussian_error_limit",
    "make_boolean_circuit",
    "make_gaussian_table",
    "make_interventions",
    "make_l2x_table",
    "make_xor",
    "median_rank",
]

"""One self-contained HTML page: the findings first, then the path to explore."""

from sklearn_dib.plot._report.page import DIBReport

__all__ = ["DIBReport"]

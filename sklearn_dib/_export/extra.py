"""Import an export only when it is asked for, so that its library stays optional."""

from importlib import import_module
from typing import Any


def exporter(module: str) -> Any:
    try:
        return import_module(f"sklearn_dib._export.{module}")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This export needs {error.name}. Install sklearn-dib with its [export] extra."
        ) from error

"""A digest of values and of the code that they lead to, for the key of a cache.

Pickle names a function and leaves out what it does, so an edited loss would pass for the old one.
"""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch

_PACKAGE = Path(__file__).parent.parent
_LIBRARIES = tuple({*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), str(_PACKAGE)})
_BACKENDS = ("sklearn_dib", "torch", "skorch", "sklearn", "numpy", "scipy", "pandas")
_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic, np.dtype, torch.dtype)


def fingerprint(value: Any) -> str:
    """It also covers this release and its libraries. Raises TypeError where pickle would."""
    versions = [sys.modules[name].__version__ for name in _BACKENDS]
    return joblib.hash([_source_digest(), versions, _Describer().describe(value)], "sha1")


@cache
def _source_digest() -> str:
    """Two commits can share a version number."""
    return hashlib.sha1(b"".join(map(Path.read_bytes, sorted(_PACKAGE.rglob("*.py"))))).hexdigest()


def _installed(file: str | None) -> Any:
    """What identifies a library's file, or None for a user's own."""
    if file is None or not (file.startswith(_LIBRARIES) and os.path.exists(file)):
        return None
    return file, os.stat(file).st_mtime_ns


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names_in(constant) if isinstance(constant, CodeType) else ()


class _Describer:
    """Turns a value into lists, arrays and plain values that say all of it."""

    def __init__(self) -> None:
        self._seen: dict[Any, tuple[int, Any]] = {}  # it holds on to each, so no id is reused

    def describe(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        """``names`` are those that the code at hand mentions, and so may read from a module."""
        if isinstance(value, _PLAIN):
            return repr(value)
        if type(value) in (tuple, frozenset, set):
            parts = [self.describe(part, names) for part in value]
            return ["tuple", *parts] if type(value) is tuple else sorted(map(joblib.hash, parts))
        key = id(value), names if isinstance(value, ModuleType) else ()
        if key in self._seen:
            return ["as before", self._seen[key][0]]
        self._seen[key] = len(self._seen), value
        return [type(value).__qualname__, self._contents(value, names)]

    def _contents(self, value: Any, names: tuple[str, ...]) -> Any:
        if type(value) is list:
            return [self.describe(part, names) for part in value]
        if type(value) is dict:
            return [self.describe(pair, names) for pair in value.items()]
        if isinstance(value, np.ndarray):
            return joblib.hash(np.asarray(value), "sha1")
        if isinstance(value, torch.Tensor):
            return value.requires_grad, self._contents(value.detach().cpu().numpy(), ())
        if isinstance(value, pd.DataFrame):  # its own pickle depends on how its blocks lie
            return [self._column(name, column) for name, column in value.items()]
        if isinstance(value, pd.Series):
            return self._column(value.name, value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, self.describe(value.co_consts)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type | ModuleType):
            return self._namespace(value, names)
        if isinstance(value, staticmethod | classmethod):
            return self.describe(value.__func__)
        if isinstance(value, property):
            return self.describe((value.fget, value.fset))
        reduced = value.__reduce_ex__(4)
        if isinstance(reduced, str):  # a built-in function
            return getattr(value, "__module__", None), reduced
        parts = (list(part) if isinstance(part, Iterator) else part for part in reduced)
        return self.describe((type(value), *parts), names)

    def _column(self, name: Any, column: pd.Series) -> Any:
        levels = column.cat.categories.tolist() if column.dtype == "category" else None
        return repr(name), repr(column.dtype), joblib.hash([levels, column.to_numpy()], "sha1")

    def _function(self, function: FunctionType) -> Any:
        code, scope = function.__code__, function.__globals__
        enclosed = tuple(cell.cell_contents for cell in function.__closure__ or ())
        if installed := _installed(code.co_filename):  # a decorator's may enclose a user's
            return installed, function.__qualname__, self.describe(enclosed)
        names = tuple(sorted(set(_names_in(code))))
        # A name may also be that of a module which the function imports itself.
        read = {name: scope.get(name, sys.modules.get(name)) for name in names}
        defaults = function.__defaults__, function.__kwdefaults__
        return self.describe((code, defaults, enclosed, read), names)

    def _namespace(self, owner: type | ModuleType, names: tuple[str, ...]) -> Any:
        module = owner if isinstance(owner, ModuleType) else sys.modules.get(owner.__module__)
        file, name = getattr(module, "__file__", None), getattr(module, "__name__", None)
        if (installed := _installed(file)) or name in sys.builtin_module_names:
            return installed, name, owner.__name__
        if isinstance(owner, ModuleType):
            return self.describe({n: v for n, v in vars(owner).items() if n in names}, names)
        defined = {n: v for n, v in vars(owner).items() if n not in _BOOKKEEPING}
        return self.describe((owner.__qualname__, owner.__bases__, defined))


# What Python itself puts into a class.
_BOOKKEEPING = {
    "__dict__",
    "__weakref__",
    "__module__",
    "__slotnames__",
    "__annotations__",
    "_abc_impl",
}

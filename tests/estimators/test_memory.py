"""The cache itself: its keys, its locks and what it stores."""

import os
import signal
from dataclasses import dataclass
from decimal import Decimal
from itertools import count

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

import sklearn_dib
from sklearn_dib._storage.memory import remembered
from sklearn_dib._warnings import example, warn


@dataclass
class Pair:
    first: object
    second: object


@pytest.fixture
def entry_of(tmp_path):
    """Numbers the entries in the order in which they are made."""
    numbers = count()
    return lambda *inputs: remembered(tmp_path, [inputs], lambda: next(numbers))


def test_equal_arrays_share_an_entry(entry_of, tmp_path):
    array = np.arange(6.0).reshape(2, 3)
    np.save(tmp_path / "array.npy", array)
    mapped, spaced = np.load(tmp_path / "array.npy", "r"), array.repeat(2, axis=1)[:, ::2]
    forms = array, mapped, spaced, np.asfortranarray(array)
    for part in (np.s_[:], np.s_[:, 0], np.s_[:1, 0], np.s_[:0]):
        assert len({entry_of(form[part]) for form in forms}) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: "".join(["a", "b"]),
        lambda: Pair([1.5], ("a", np.ones(2))),
        lambda: pd.Timestamp("2020", tz="Europe/Rome"),
        lambda: np.array([Decimal(1), None]),
    ],
)
def test_one_object_twice_is_the_same_as_two_equal_ones(make, entry_of):
    one = make()
    assert entry_of(one, one) == entry_of(make(), make())


def test_unequal_inputs_never_share_an_entry(entry_of):
    zeros, noon = np.zeros(4), pd.Timestamp("2020-01-01 12:00", tz="UTC")
    values = [
        *(None, 1, 1.0, True, "1", b"1", Decimal(1), [1], 2**53, 2**53 + 1),
        *(zeros, zeros.astype(int), zeros.reshape(2, 2), np.zeros(8, np.float32)),
        *(np.array([2**53 + n], dtype) for n in (0, 1) for dtype in (int, object)),
        *(np.array([1], "datetime64[s]"), np.array([1], "datetime64[D]")),
        *({"a": 1, "b": 2}, {"b": 2, "a": 1}, Pair(1, 2), Pair(2, 1), [[1], 2], [1, [2]]),
        *(noon, noon.tz_convert("Europe/Rome"), pd.Series({"a": 1}), pd.Series({"b": 1})),
    ]
    assert list(map(entry_of, values)) == list(range(len(values)))


def test_another_release_gets_no_old_entry(entry_of, monkeypatch):
    before = entry_of(1)
    monkeypatch.setattr(sklearn_dib, "__version__", "99")
    assert entry_of(1) != before


def test_a_value_that_cannot_be_hashed_is_not_cached(entry_of):
    class Level:
        pass

    level = Level()
    assert entry_of(level) != entry_of(level)


def test_neither_an_input_nor_a_quoted_value_is_stored(tmp_path):
    def compute():
        warn(f"Odd{example(', such as Smith')}.", UserWarning)
        return Pair(names, 2)

    for _ in range(2):
        names = ["Smith"]
        with pytest.warns(UserWarning, match="Odd"):
            assert remembered(tmp_path, [names], compute).first is names
    assert not any(b"Smith" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_failure_is_raised_as_it_is_and_frees_the_lock(tmp_path):
    with pytest.raises(FileNotFoundError):
        remembered(tmp_path, ["step"], (tmp_path / "missing").read_text)
    assert remembered(tmp_path, ["step"], lambda: 1) == 1


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_a_killed_process_leaves_no_lock(tmp_path):
    with ProcessPoolExecutor(1) as pool, pytest.raises(TerminatedWorkerError, match="SIGKILL"):
        dying = (tmp_path, ["step"], lambda: os.kill(os.getpid(), signal.SIGKILL))
        pool.submit(remembered, *dying).result()
    assert remembered(tmp_path, ["step"], lambda: 1) == 1

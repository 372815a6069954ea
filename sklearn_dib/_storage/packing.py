"""Half-precision arrays whose values lie on a coarse grid, in about a byte each, without loss."""

import zlib
from typing import Any

import numpy as np

_LEAST_SIZE = 128  # a smaller array would save less than its description takes
_FINEST_STEP = 2.0**-24  # every half-precision number is a multiple of this
_MOST_STEPS = 2**13


def pack(array: np.ndarray) -> dict[str, Any] | None:
    """None, if the array is not of that kind."""
    if array.dtype != np.float16 or array.size < _LEAST_SIZE or not np.isfinite(array).all():
        return None
    counts = (array.ravel().astype(float) / _FINEST_STEP).astype(np.int64)
    digits = int(np.bitwise_or.reduce(counts))
    step = digits & -digits or 1  # the largest power of two that divides them all
    counts //= step
    if np.abs(counts).max() > _MOST_STEPS:
        return None
    # Neighbouring knots are alike, so their differences are small. Those of weights are not.
    differences = np.diff(counts, prepend=0)
    differenced = bool(np.abs(differences).sum() < np.abs(counts).sum())
    signed = differences if differenced else counts
    unsigned = (2 * np.abs(signed) - (signed < 0)).astype("<u2")  # 0, -1, 1, -2 ... as 0, 1, 2, 3
    low_then_high_bytes = unsigned.view(np.uint8).reshape(-1, 2).T.tobytes()
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    data = compressor.compress(low_then_high_bytes) + compressor.flush()
    return {
        "shape": list(array.shape),
        "step": step * _FINEST_STEP,
        "differenced": differenced,
        "bytes": np.frombuffer(data, dtype=np.uint8),
    }


def unpack(packed: dict[str, Any]) -> np.ndarray:
    low, high = np.frombuffer(zlib.decompress(packed["bytes"]), dtype=np.uint8).reshape(2, -1)
    unsigned = low + 256 * high.astype(np.int64)
    signed = np.where(unsigned % 2, -(unsigned + 1) // 2, unsigned // 2)
    counts = signed.cumsum() if packed["differenced"] else signed
    return (counts * packed["step"]).astype(np.float16).reshape(packed["shape"])

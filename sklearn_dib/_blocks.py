"""Large arrays are worked on in blocks, whose temporaries stay in the processor's cache."""

from collections.abc import Iterable

from torch import Tensor

_BLOCK_NUMBERS = 2**18


def blocks(count: int, numbers_each: int) -> list[slice]:
    """Runs of ``count`` items. There is at least one, even if it is empty."""
    size = max(_BLOCK_NUMBERS // max(numbers_each, 1), 1)
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def concatenated(parts: Iterable[Tensor], length: int, dim: int = 0) -> Tensor:
    """As ``torch.cat``, for ``parts`` whose sizes in ``dim`` sum to ``length``.

    Each is copied and let go at once. Small results that stay alive between large temporaries
    would keep the allocator from reusing that memory.
    """
    whole, start = None, 0
    for part in parts:
        if whole is None:
            whole = part.new_empty((*part.shape[:dim], length, *part.shape[dim + 1 :]))
        whole.narrow(dim, start, part.shape[dim]).copy_(part)
        start += part.shape[dim]
    assert whole is not None and start == length
    return whole

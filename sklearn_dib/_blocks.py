"""Large arrays are worked on in blocks, whose temporaries stay in the processor's cache."""

_BLOCK_NUMBERS = 2**18


def blocks(count: int, numbers_each: int) -> list[slice]:
    """Runs of ``count`` items. There is at least one, even if it is empty."""
    size = max(_BLOCK_NUMBERS // max(numbers_each, 1), 1)
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]

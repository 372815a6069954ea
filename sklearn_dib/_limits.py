"""Sizes past which a fit is refused before any work is done."""

MAX_COLUMNS = 20_000
MAX_LEVELS = 100_000  # of one column, besides the rare ones
MAX_OUTPUTS = 2_000
MAX_MEMBERS = 100
MAX_LINES = 100
MAX_LATENT_DIM = 256
MAX_INFORMATION_SAMPLES = 2**22
# Slots times classes or targets. Past this, mean_target is not stored.
MAX_TARGET_MEANS = 2**24
# No model, card or page holds a mean of fewer rows.
MIN_STORED_ROWS = 5
MAX_CHECKPOINT_BYTES = 4 * 2**30
MAX_BATCH_NUMBERS = 2**28


def check_limit(value: float, limit: float, what: str, remedy: str) -> None:
    """Raise a ValueError that says what to lower if ``value`` is past ``limit``."""
    if value > limit:
        raise ValueError(f"{what} is {value:,.0f}, past the limit of {limit:,.0f}. {remedy}")

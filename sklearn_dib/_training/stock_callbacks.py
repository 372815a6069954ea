"""skorch's own callbacks that cannot work in a sweep, refused before any training."""

from collections.abc import Sequence
from typing import Any

from skorch import callbacks as stock


def check_callbacks(callbacks: Sequence[Any]) -> None:
    open_ended = any(getattr(callback, "until_empty", False) for callback in callbacks)
    for callback in callbacks:
        if reason := _objection(callback, open_ended):
            raise ValueError(f"The callback {type(callback).__name__} cannot be used: {reason}")


def _objection(callback: Any, open_ended: bool) -> str | None:
    if isinstance(callback, stock.EpochScoring | stock.BatchScoring):
        return "rows are scored after training, for every checkpoint. See evaluate_path."
    if isinstance(callback, stock.ProgressBar):
        return "an epoch here is a few steps, not a pass over the rows. Use verbose=1."
    monitor = getattr(callback, "monitor", None)
    if isinstance(monitor, str) and monitor.startswith("valid_"):
        return (
            f"it monitors {monitor!r}, but held-out rows are measured only after training. "
            f"Monitor {monitor.replace('valid', 'train', 1)!r}."
        )
    if isinstance(callback, stock.LRScheduler) and open_ended:
        policy = getattr(callback.policy, "__name__", callback.policy)
        if policy == "OneCycleLR":
            return (
                "OneCycleLR needs the number of steps, and this sweep goes on until no "
                "information is left. State beta_range and n_steps, or use until_empty=False."
            )
    return None

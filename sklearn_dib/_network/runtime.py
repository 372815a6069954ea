"""Keep torch's ambient state from changing a result, and leave it as it was."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

_global_generator_lock = threading.RLock()
_thread_count_lock = threading.Lock()
_outer_thread_counts: list[int] = []


def check_device(device: str | torch.device) -> torch.device:
    """Parse ``device``, and make sure that it can hold a tensor."""
    try:
        parsed = torch.device(device)
        if parsed.type == "mps":
            raise RuntimeError("Apple's MPS is not supported: it lacks double precision")
        torch.zeros(1, device=parsed).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"device={device!r} is not available here ({error}). Use device='cpu'."
        ) from error
    return parsed


@contextmanager
def training_mode(device: torch.device) -> Iterator[None]:
    """Gradients on, full precision and one thread, whatever the caller has set."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
        torch.autocast("cpu", enabled=False),
        _plain_defaults(),
        _one_thread(),
    ):
        yield


@contextmanager
def inference_mode() -> Iterator[None]:
    """No gradients, and full precision on the CPU."""
    with torch.no_grad(), torch.autocast("cpu", enabled=False), _plain_defaults():
        yield


@contextmanager
def _plain_defaults() -> Iterator[None]:
    """Undo another default device or a lower precision of products, only where one is set."""
    with ExitStack() as stack:
        if torch.empty(0).device.type != "cpu":  # a device context slows every operation
            stack.enter_context(torch.device("cpu"))
        if hasattr(torch.backends, "fp32_precision"):  # from torch 2.9, a setting for each backend
            backends: Any = torch.backends
            for matmul in (backends.mkldnn.matmul, backends.cuda.matmul):
                if matmul.fp32_precision not in ("none", "ieee"):
                    stack.callback(_restore_precision, matmul, matmul.fp32_precision)
                    matmul.fp32_precision = "ieee"
        elif (precision := torch.get_float32_matmul_precision()) != "highest":
            stack.callback(torch.set_float32_matmul_precision, precision)
            torch.set_float32_matmul_precision("highest")
        yield


def _restore_precision(matmul: Any, precision: str) -> None:
    """A backend that inherited its precision from the global setting must do so again."""
    matmul.fp32_precision = "none"
    if matmul.fp32_precision != precision:
        matmul.fp32_precision = precision


@contextmanager
def seeded_globals(seed: int, device: torch.device) -> Iterator[None]:
    """Lend users' modules a seeded global generator and a float32 default.

    Both belong to the whole process, so threads take turns. Our own modules use neither.
    """
    with _global_generator_lock, ExitStack() as stack:
        on_cuda = device.type == "cuda"
        stack.enter_context(torch.random.fork_rng([device] if on_cuda else [], device_type="cuda"))
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        torch.default_generator.manual_seed(seed)
        if on_cuda:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def _one_thread() -> Iterator[None]:
    """Sums depend on the thread count, and networks this small gain little from more."""
    with _thread_count_lock:
        current = torch.get_num_threads()
        # A thread that starts during another's fit inherits its 1, which must not be restored.
        outer = _outer_thread_counts[0] if _outer_thread_counts and current == 1 else current
        _outer_thread_counts.append(outer)
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _thread_count_lock:
            _outer_thread_counts.remove(outer)
            torch.set_num_threads(outer)


@contextmanager
def no_denormals() -> Iterator[None]:
    """Adam's moments decay into denormal floats, which are many times slower.

    Use it for the steps alone: without denormals, SciPy's KDTree crashes on ties at zero.
    """
    with np.errstate(under="ignore"):  # torch has no getter for this flag
        was_flushing = bool(np.float32(1e-30) * np.float32(1e-10) == 0)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)

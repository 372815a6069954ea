"""scikit-learn's fit callbacks, which exist from version 1.9. An epoch is one subtask."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from skorch.callbacks import Callback

from sklearn_dib._training.net import StopTraining

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Offers nothing."""

    def with_callbacks(method: Any) -> Any:
        return method


__all__ = ["CallbackSupportMixin", "fit_task", "with_callbacks"]


class _Relay(Callback):
    def __init__(self, context: Any, arguments: dict[str, Any]) -> None:
        self.context, self.arguments = context, arguments

    def on_epoch_begin(self, net: Any, **_: Any) -> None:
        self.task_ = self.context.subcontext(task_name="epoch")
        self.task_.call_on_fit_task_begin(**self.arguments)

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        if self.task_.call_on_fit_task_end(**self.arguments):
            raise StopTraining


@contextmanager
def fit_task(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[list[Callback]]:
    """Tell the estimator's callbacks of a fit. Gives the skorch callbacks that relay epochs."""
    if not hasattr(estimator, "set_callbacks"):
        yield []
        return
    metadata = {} if sample_weight is None else {"sample_weight": sample_weight}
    arguments = {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
    context = estimator._init_callback_context(max_subtasks=None)
    context.call_on_fit_task_begin(**arguments)
    yield [_Relay(context, arguments)]
    context.call_on_fit_task_end(**arguments, reconstruction_attributes={})

"""A user's own encoder or decoder, traced by torch."""

import inspect
import io
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator

from sklearn_dib._export.onnx.graph import DOUBLE, FLOAT, OPSET, Value

# From torch 2.5, tracing has to be asked for. It needs no other package, and is much faster.
_TRACING: dict[str, Any] = (
    {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
)


def run_user_module(module: torch.nn.Module, role: str, inputs: Value, n_inputs: int) -> Value:
    """It runs in single precision, as it does in ``predict``."""
    try:
        traced = _trace(module, n_inputs)
    except Exception as error:
        raise ValueError(
            f"Your {role}, a {type(module).__name__}, cannot be exported to ONNX: {error}"
        ) from error
    return inputs.graph.inline(traced, inputs.to(FLOAT)).to(DOUBLE)


def _trace(module: torch.nn.Module, n_inputs: int) -> onnx.ModelProto:
    rows = torch.tensor(np.random.default_rng(0).normal(size=(20, n_inputs)), dtype=torch.float32)
    file, axes = io.BytesIO(), {"inputs": {0: "rows"}}
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.onnx.export(
            module,
            (rows[:3],),
            file,  # type: ignore[arg-type]
            input_names=["inputs"],
            dynamic_axes=axes,
            opset_version=OPSET,
            **_TRACING,
        )
    # A trace follows one way through the code, and takes what it cannot follow for a constant.
    for warning in caught:
        if issubclass(warning.category, torch.jit.TracerWarning):
            raise ValueError(warning.message)
    model = onnx.load_from_string(file.getvalue())
    found: Any = ReferenceEvaluator(model).run(None, {"inputs": rows.numpy()})
    if not np.allclose(found[0], module(rows).detach().numpy(), rtol=1e-4, atol=1e-4):
        raise ValueError("its graph gives other outputs than it does.")
    return model

"""A model as one ONNX graph, from raw columns to the prediction, in double precision."""

from sklearn_dib._export.onnx.models import card_to_onnx, points_to_onnx

__all__ = ["card_to_onnx", "points_to_onnx"]

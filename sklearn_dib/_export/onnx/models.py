"""Whole models: their members or lines, their link, and their outputs."""

from collections.abc import Sequence
from functools import reduce
from operator import add, and_
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper

from sklearn_dib._cards.card import Card, Condition, Thresholds
from sklearn_dib._export.onnx.columns import Inputs, count_below, numbers, slots
from sklearn_dib._export.onnx.graph import DOUBLE, Value, join
from sklearn_dib._export.onnx.networks import member_outputs
from sklearn_dib._network.blend import Blend
from sklearn_dib._network.member import Member
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.model import Model, Target
from sklearn_dib._path.point import Point


def points_to_onnx(points: Sequence[Point]) -> onnx.ModelProto:
    """The mean prediction of one model, or of an ensemble's."""
    model = points[0].model
    inputs = Inputs(model, sorted({column for point in points for column in point.used_columns}))
    return _finish(inputs, _mean([_point(inputs, point) for point in points]), model.target)


def _mean(values: Sequence[Value]) -> Value:
    return reduce(add, [value / float(len(values)) for value in values])


def _point(inputs: Inputs, point: Point) -> Value:
    model, used = point.model, point.used_columns
    positions: Any = inputs.positions(model.table.columns, used) if used else None

    def positions_of(wanted: Any) -> Value:
        return positions.columns(np.searchsorted(used, model.inputs[wanted]))

    def outputs_of(member: Member | Blend) -> Value:
        if isinstance(member, Blend):
            pairs = zip(member.parts, member.shares, strict=True)
            return reduce(add, [outputs_of(part) * share for part, share in pairs])
        if member.weights.extrapolates:
            return _extrapolated(member_outputs(member, positions_of), member, inputs, model)
        if len(member.features):
            return member_outputs(member, positions_of)
        with inference_mode():
            nothing = torch.zeros(model.blueprint.latent_dim, 0, 1, dtype=member.dtype)
            return inputs.repeated(member.decode(nothing).numpy())

    each = [model.likelihood.exported_predictions(outputs_of(member)) for member in point.members]
    return _mean(each)


def _extrapolated(outputs: Value, line: Member, inputs: Inputs, model: Model) -> Value:
    """With what a line adds for values outside the knots. Its features are single columns."""
    columns = model.table.columns
    opened = {p: int(f) for p, f in enumerate(line.features) if getattr(columns[f], "is_open", 0)}
    if not opened:
        return outputs
    with inference_mode():
        rises = torch.cat([line.part(place, line.rises[:, place]).T for place in opened]).numpy()
    return outputs + inputs.overshoots(columns, [*opened.values()]) @ (rises * line.weights.gain)


def card_to_onnx(card: Card, model: Model) -> onnx.ModelProto:
    inputs, columns = Inputs(model, card.columns), model.table.columns
    linked = inputs.repeated(card.intercept)
    if card.lines:
        holds = [
            reduce(and_, [_holds(c, columns[c.column], inputs.raw[c.column]) for c in line])
            for line in card.lines
        ]
        linked = linked + (join(holds).to(DOUBLE) @ card.points.astype(float)) * card.scale
    if card.link == "logit":
        linked = join([inputs.repeated(np.zeros(1)), linked])
    inverse = {"identity": "Identity", "log": "Exp"}.get(card.link, "Softmax")
    return _finish(inputs, linked.apply(inverse), model.target)


def _holds(condition: Condition, column: Any, raw: Value) -> Value:
    """As ``condition.holds``: each cell's answer, and then a missing value's."""
    if isinstance(condition, Thresholds):
        values, missing = numbers([column], raw)
        cell = count_below([condition.cuts], values)
        answers = condition.covers(np.append(condition.cuts, np.inf))
    else:
        slot, missing = slots(column, raw)
        cell = slot + 1  # an unknown level comes first
        answers = condition.covers(np.arange(-1, len(column.shares)))
    return missing.where(len(answers), cell).look_up(np.append(answers, condition.missing))


def _finish(inputs: Inputs, predictions: Value, target: Target) -> onnx.ModelProto:
    if target.classes is None:
        shaped = predictions.reshape(0, *target.shape)
        return inputs.graph.finish({"predict": (shaped, DOUBLE, target.shape)})
    labels = np.array(target.classes.tolist())
    if labels.dtype.kind not in "bif":
        labels = np.array(list(map(str, target.classes)))
    likeliest = predictions.apply("ArgMax", axis=1, keepdims=0).look_up(labels)
    return inputs.graph.finish(
        {
            "predict": (likeliest, helper.np_dtype_to_tensor_dtype(labels.dtype), ()),
            "predict_proba": (predictions, DOUBLE, [len(labels)]),
        }
    )

"""Open what release 0.4 pickled.

It kept each reading in a field of its own, and its effects had no standard errors, counts or notes.
Its bits about a number held only for Gaussians, and those about classes followed ``class_weight``.
Neither can be mended without the rows, so they are dropped.
"""

from typing import Any

import numpy as np

from sklearn_dib._storage.codec import decode

_READINGS = ("evidence", "residuals", "subsets", "overlaps", "coefficients")
_NOTE = "It follows from the other columns, so the rows cannot show an effect of its own."


def migrate(data: Any) -> Any:
    """One private attribute of an estimator, from format 4's plain data to today's objects."""
    if type(data) is dict and data["kind"] == "point":
        data = {**data, "model": _upgraded(dict(data["model"]))}
    return decode(data)


def _upgraded(model: dict[str, Any]) -> dict[str, Any]:
    done = {name: model.pop(name, None) for name in (*_READINGS, "told_alone", "told_uniquely")}
    model["path"], model["constant_loss"] = dict(model["path"]), model.pop("empty_loss")
    model.pop("clustered", None)
    if (tails := model["likelihood"].get("tails")) and "catchments" in tails:
        renamed = {"ties" if name == "catchments" else name: v for name, v in tails.items()}
        model["likelihood"] = model["likelihood"] | {"tails": renamed}
    done["spreads"] = model["path"].pop("spreads", None)
    if done["told_alone"] is not None and not decode(model["likelihood"]).has_information:
        for name in ("told_alone", "told_uniquely"):
            done[name] = np.nan * decode(done[name])
    if done["evidence"]:
        done["evidence"] = dict(done["evidence"])
        done["explained_alone"] = done["evidence"].pop("explained_alone")
    if old := done["coefficients"]:
        figures = np.pad(decode(old["figures"]), [(0, 0), (0, 2)], constant_values=np.nan)
        notes = [_NOTE if np.isnan(estimate) else None for estimate in figures[:, 0]]
        done["coefficients"] = old | {"figures": figures, "notes": notes}
    parts = [list(done), list(done.values())]
    return model | {"readings": {"kind": "readings", "done": {"kind": "dict", "parts": parts}}}

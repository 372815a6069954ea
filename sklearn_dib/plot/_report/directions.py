"""The sections on which way each feature pushes, and on what works together."""

from collections.abc import Hashable
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from sklearn_dib._information import Floats
from sklearn_dib._labels import describe_set, shorten, spell
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._path.verdicts import COVERED, UNPROVEN
from sklearn_dib._readings.clusters import span_texts
from sklearn_dib._readings.effects import effects, joint_effect
from sklearn_dib._readings.interactions import interactions
from sklearn_dib._table.columns import pool_slots
from sklearn_dib.plot._canvas import n_joined
from sklearn_dib.plot._reading import prediction_name
from sklearn_dib.plot._report.charts import Scale, at, band, bar_rows, chart, dot, shape, track
from sklearn_dib.plot._report.findings import finder
from sklearn_dib.plot._report.markup import element, name_text, named, note, number, percent

_MAX_FEATURES, _MAX_LEVELS, _MAX_RUNS, _MAX_PAIRS, _MAX_LINES = 30, 12, 8, 8, 4
_WEAK_PAIR, _LEAST_ROWS = 0.01, 2.5
_MONOTONE = 0.8  # the net change, as a share of all the ups and downs

GivenRows = tuple[list[Point], pd.DataFrame, Floats | None]  # the models, rows and their weights


def directions(model: Model, summary: pd.DataFrame, rows: GivenRows | None, target: Any) -> Element:
    important = summary[summary["importance"] > 0]
    names, column = list(important.index[:_MAX_FEATURES]), model.target.column(target)
    if rows is None:
        observed = {name: _observed(model, name, column) for name in names}
        tables = {name: table for name, table in observed.items() if table is not None}
        label = _observed_name(model, column)
        explained = (
            " among the training rows with each value. These are plain averages, so other "
            "features that go with a value count too. Given rows, the report shows the model's "
            "own effects."
        )
    else:
        tables, label = (effects(*rows, names, column), _in_prose(model, target))
        explained = (
            ", averaged over the rows, with one feature set to each of its values. Any band or "
            "thin line is the range over the model's members, and not a confidence interval."
        )
    title = element("h2", "Which way does each push?")
    if not tables:
        return element("section", title, note("Pass rows to the report to see the effects."))
    tables = {name: _without_anecdotes(table, model) for name, table in tables.items()}
    scale = Scale(
        np.concatenate([table.filter(regex="effect|member") for table in tables.values()])
    )
    doubtful = set(summary.index[summary["verdict"].isin([UNPROVEN, COVERED])])
    cards = [_card(name, table, scale, name in doubtful) for name, table in tables.items()]
    cut = f" These are the {len(names)} most important features." * (len(important) > len(names))
    return element(
        "section",
        title,
        note("Each card shows the ", named(label), explained, " All share one scale.", cut),
        finder("effects", "effects"),
        element("div", *cards, id="effects", class_="cards", data_first=6),
    )


def _without_anecdotes(table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Leave out a level, or a missing value, whose effect rests on a row or two."""
    enough = table["share"] * (model.table.n_rows or np.inf) >= _LEAST_ROWS
    enough |= np.arange(len(table)) < n_joined(table.index)
    return table[enough] if enough.sum() > 1 else table


def _in_prose(model: Model, target: Any) -> str:
    name = prediction_name(model, target)
    return name if model.target.classes is None else f"chance of {name[2:-1]}"


def _observed_name(model: Model, column: int) -> str:
    if model.target.classes is not None:
        return f"share of the class {model.target.classes[column]}"
    names = model.target.names or []
    return model.likelihood.observed_name(str(names[column]) if column < len(names) else "target")


def _observed(model: Model, name: Hashable, column: int) -> pd.DataFrame | None:
    """The mean target by value. Ordered values are pooled into a few runs, as each is noisy."""
    shown = model.table.shown(name)
    if shown.means is None:
        return None
    pools, n_ordered = np.arange(len(shown.labels)), shown.n_ordered
    if n_ordered > _MAX_LEVELS:
        shares = shown.shares[:n_ordered] / shown.shares[:n_ordered].sum()
        pools[:n_ordered] = -1 - np.floor((shares.cumsum() - shares / 2) * _MAX_RUNS)
    pools = pd.factorize(pools)[0]
    shares, means = pool_slots(shown, pools)
    starts, ends = span_texts(shown)
    members = (np.flatnonzero(pools == pool).tolist() for pool in range(len(shares)))
    labels = [describe_set(starts, own, n_ordered, ends) for own in members]
    return pd.DataFrame({"share": shares, "effect": np.asarray(means)[:, column]}, labels)


def _card(name: Hashable, table: pd.DataFrame, scale: Scale, doubtful: bool) -> Element:
    table = table.reindex(columns=["share", "effect", "member_min", "member_max"])
    joined = n_joined(table.index)
    drawing = _curve(name, table, scale) if joined > 2 else _levels(table, scale)
    return element(
        "div",
        element("h3", named(name), element("small", " could be chance" * doubtful)),
        element("p", *_in_a_sentence(table, joined, scale)),
        *drawing,
        class_="card" + " doubtful" * doubtful,
        data_name=name_text(name),
    )


def _in_a_sentence(table: pd.DataFrame, joined: int, scale: Scale) -> list[Any]:
    effect, texts = table["effect"].to_numpy(), spell(list(table.index))
    among = effect[:joined] if joined > 2 else np.where(_commonest(table), effect, np.nan)
    low, high = int(np.nanargmin(among)), int(np.nanargmax(among))
    start = "Lowest ("
    if joined > 2 and abs(among[-1] - among[0]) > _MONOTONE * np.abs(np.diff(among)).sum():
        start = f"{'Rises' if among[-1] > among[0] else 'Falls'} as it grows: lowest ("
    lowest, highest = (f"{number(effect[place], scale.span)}) at " for place in (low, high))
    return [start, lowest, named(texts[low]), ", highest (", highest, named(texts[high]), "."]


def _commonest(table: pd.DataFrame) -> Any:
    return (table["share"].rank(method="first", ascending=False) <= _MAX_LEVELS).to_numpy()


def _levels(table: pd.DataFrame, scale: Scale) -> list[Element]:
    middle = scale(np.average(table["effect"], weights=table["share"] + 1e-12))
    shown, rest = table[_commonest(table)], table[~_commonest(table)]
    rows = [
        (
            f"{shorten(text, 40)} ({percent(share)})",
            track(
                middle,
                scale(effect),
                [scale(low), scale(high)],
                "up" if scale(effect) > middle else "",
            ),
            number(effect, scale.span),
        )
        for text, (share, effect, low, high) in zip(
            spell(list(shown.index)), shown.to_numpy().tolist(), strict=True
        )
    ]
    key = "Bars start at the average. In brackets: the share of rows."
    if len(rest):
        key += f" {len(rest)} rarer values hold {percent(rest['share'].sum())}."
    return [bar_rows(rows), note(key)]


def _curve(name: Hashable, table: pd.DataFrame, scale: Scale) -> list[Element]:
    """Values are spaced evenly, so a long tail does not squeeze the rest."""
    joined, (x, ticks) = n_joined(table.index), _spacing(table.index)
    effect, low, high = scale(table.to_numpy()[:, 1:].T)
    marks = [shape("line", x[:joined], effect[:joined])]
    if not np.isnan(low).any():
        marks.insert(0, band(x[:joined], low[:joined], high[:joined]))
    marks += [dot(place, level) for place, level in zip(x[joined:], effect[joined:], strict=True)]
    heights = 0.08 * table["share"] / (table["share"].max() or 1)
    marks += [
        element("line", x1=at(place), x2=at(place), y1="100%", y2=at(1 - height), class_="rows")
        for place, height in zip(x, heights, strict=True)
    ]
    drawn = chart(f"The effect of {name_text(name)}", ticks, scale.ticks(), *marks)
    return [drawn, note("Values are spaced by rank. Grey bars: the share of rows.")]


def _spacing(values: pd.Index) -> tuple[Any, list[tuple[float, str]]]:
    """The places of ordered values and of a missing one, and a few ticks."""
    joined, texts = n_joined(values), [shorten(text, 12) for text in spell(list(values))]
    apart = len(values) - joined
    x = np.append(np.linspace(0.03, 0.72 if apart else 0.93, joined), [0.93] * apart)
    n_ticks = (4 if max(map(len, texts[:joined])) < 7 else 2) - (apart and joined > 3)
    marked = np.unique(np.linspace(0, joined - 1, max(n_ticks, 2)).round().astype(int))
    return x, [(x[place], texts[place]) for place in [*marked, *range(joined, len(values))]]


def pairs(model: Model, given: GivenRows | None, target: Any) -> Element:
    title = element("h2", "What works together?")
    if given is None or len(given[1]) < 2:
        return element("section", title, note("Pass rows to the report to see the pairs."))
    ranked = interactions(*given, model.target.column(target)).head(_MAX_PAIRS)
    ranked = list(ranked[ranked["strength"] >= _WEAK_PAIR].itertuples(index=False))
    if not ranked:
        text = "No pair accounts for 1% of the model's variation: the effects simply add up."
        return element("section", title, element("p", text))
    first, second, strongest = ranked[0]
    rows = [
        (f"{shorten(a)} × {shorten(b)}", track(0, strength / strongest), percent(strength))
        for a, b, strength in ranked
    ]
    joint = joint_effect(*given, [first, second], model.target.column(target))
    return element(
        "section",
        title,
        element("p", "The effect of ", named(first), " depends most on ", named(second), "."),
        note(
            "A pair's bar is the share of the model's variation that needs both features at once. "
            "It describes the model, and is not tested against chance."
        ),
        element(
            "div",
            bar_rows(rows),
            _joint(joint, first, second, _in_prose(model, target)),
            class_="pair",
        ),
    )


def _joint(joint: pd.DataFrame, down: Hashable, across: Hashable, label: str) -> Element:
    """A line along one feature, for each of a few values of the other."""
    if (n_joined(joint.index), len(joint)) > (n_joined(joint.columns), joint.shape[1]):
        joint, down, across = joint.T, across, down
    order = np.arange(len(joint)) if n_joined(joint.index) else np.argsort(joint.mean(axis=1))
    picks = np.unique(np.linspace(0, len(joint) - 1, _MAX_LINES).round().astype(int))
    joint = joint.iloc[np.asarray(order)[picks]]
    scale, texts, joined = Scale(joint), spell(list(joint.index)), n_joined(joint.columns)
    title = element("h3", "The ", named(label), " by ", named(across), " and ", named(down))
    if joined < 2:
        joint = joint.iloc[:, :_MAX_LEVELS]
        head = element("tr", element("td"), *(element("th", named(text)) for text in texts))
        body = (
            element(
                "tr",
                element("th", named(text)),
                *(element("td", number(v, scale.span)) for v in own),
            )
            for text, own in zip(spell(list(joint.columns)), joint.to_numpy().T, strict=True)
        )
        return element("div", title, element("table", head, *body))
    x, ticks = _spacing(joint.columns[:joined])
    lines = [shape(f"line c{n}", x, scale(own[:joined])) for n, own in enumerate(joint.to_numpy())]
    keys = [element("span", named(text), class_=f"key c{n}") for n, text in enumerate(texts)]
    drawn = chart("The joint effect of the strongest pair", ticks, scale.ticks(), *lines)
    return element("div", title, drawn, note(named(down), ": ", *keys))

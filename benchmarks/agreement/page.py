"""The report's figures, read back from its page and worked out again from the rows.

A label is taken at its word: the rows that it names must be those that its figures are about.
"""

import json
import re
from xml.etree.ElementTree import fromstring

import numpy as np
import pandas as pd

import sklearn_dib as dib

_NUMBER = r"-?[\d.]+(?:e-?\d+)?"
_TARGETS = {"many classes": "c", "targets": 1}  # what the page is about
_ROUNDED = 2.6e-4  # a label's numbers may lose their last digits


def text_of(node):
    return " ".join("".join(node.itertext()).split())


def parse(html):
    """The page's main element, and the data behind its slider."""
    main = re.sub(r"(<input[^>]*)>", r"\1/>", re.search("<main>.*</main>", html, re.DOTALL)[0])
    return fromstring(main), json.loads(re.search('application/json">(.*?)</script>', html)[1])


def cards_in(main, section):
    found = main.iterfind(f".//section[@id='{section}']//div[@class='card']")
    return {text_of(card.find("h4")): card for card in found}


def table_in(card, kind):
    """Its texts, under the last line of its head and beside its first column. None if absent."""
    if (table := card.find(f"table[@class='{kind}']")) is None:
        return None
    head, *lines = ([text_of(cell) for cell in line] for line in [table[0][-1], *table[1]])
    return pd.DataFrame(lines, columns=head).set_index(head[0])


def rows_named(label, column):
    """A mask, or None for a label that does not say which values it holds."""
    if label == "missing":
        return column.isna().to_numpy()
    if column.dtype.kind not in "fiu":
        return None if label == "rare values" else (column.astype(str) == label).to_numpy()
    ends, values = [float(end) for end in re.findall(_NUMBER, label)], column.to_numpy(float)
    if not ends:
        return column.notna().to_numpy()
    # An end may be a rounded value of the column, if enough rows share that for it to be stored.
    near = np.array([values[np.nanargmin(np.abs(values - end))] for end in ends])
    is_stored = (values == near[:, None]).sum(axis=1) >= 5
    ends = np.where(np.isclose(near, ends, rtol=_ROUNDED, atol=0) & is_stored, near, ends)
    if label.startswith("up to"):
        return values <= ends[0]
    if label.startswith("over"):
        return (values > ends[0]) & ((values <= ends[-1]) | (len(ends) == 1))
    return (values >= ends[0]) & (values <= ends[-1])


def _misprinted(text, truth, slack=0.0):
    """Whether the truth would not round to that text."""
    digits = text.replace(",", "").replace("−", "-").strip("<>%+")
    unit = 0.01 if text.endswith("%") else 1
    figure, half = unit * float(digits), unit * 0.5001 * 10.0 ** -len(digits.partition(".")[2])
    if text[0] in "<>":
        return (truth - figure) * (1 if text[0] == "<" else -1) > slack
    return abs(figure - truth) > half + slack


class _Rows:
    """A trial's training rows, and one column of what is predicted for them."""

    def __init__(self, trial, main):
        self.model, self.X, self.kind = trial.network, trial.X, trial.case.target
        self.weights = np.ones(len(self.X)) if trial.weights is None else trial.weights
        self.target = _TARGETS.get(self.kind)
        self.y = trial.y == "c" if self.kind == "many classes" else trial.y
        self.y = self.y[:, 1] if self.kind == "targets" else self.y
        found = re.search(r"surviving to time ([\d.,]*\d)", " ".join(main.itertext()))
        self.time = found and float(found[1].replace(",", ""))
        self.reach = np.ptp(self.predicted(self.X))

    def predicted(self, X):
        if self.kind.endswith("classes"):
            return self.model.predict_proba(X)[:, 2 if self.target else 1]
        if self.kind == "survival":
            return self.model.predict_survival_function(X, [self.time])[:, 0]
        predicted = self.model.predict(X)
        return predicted[:, 1] if self.target else predicted

    def seen(self, rows):
        y, weights = self.y[rows], self.weights[rows]
        if self.kind == "quantile":
            return np.quantile(y, 0.75, weights=weights / weights.sum(), method="inverted_cdf")
        if self.kind != "survival":
            return np.average(y, weights=weights)
        order = np.argsort(y[:, 0])
        (times, events), weights = y[order].T, weights[order]
        alive = np.cumprod(1 - events * weights / weights[::-1].cumsum()[::-1])
        return np.append(1, alive)[np.sum(times <= self.time)]


def _faults_of_card(name, card, rows):
    if name not in rows.X or (table := table_in(card, "bars")) is None:
        return
    masks = {label: rows_named(label, rows.X[name]) for label in table.index}
    masks = {label: mask for label, mask in masks.items() if mask is not None}
    if np.max(np.sum(list(masks.values()), axis=0)) > 1:
        yield f"a row has two of {name}'s labels: {list(masks)}"
    for label, mask in masks.items():
        share, seen = table.loc[label].iloc[0], table.loc[label, "Really seen"]
        size = np.average(mask, weights=rows.weights) if share.endswith("%") else mask.sum()
        if _misprinted(share, size):
            yield f"{name} {label} is not {share} of the rows"
        if seen != "–" and (mask.sum() < 5 or _misprinted(seen, rows.seen(mask))):
            yield f"{name} {label}: {seen} was not seen in its {mask.sum()} rows: {rows.seen(mask)}"


def _faults_of_flag(card, rows):
    table = table_in(card, "bars")
    for value in (False, True):
        predicted = rows.predicted(rows.X.assign(flag=value))
        truth, text = np.average(predicted, weights=rows.weights), table.loc[str(value)].iloc[-1]
        if _misprinted(text, truth, 1e-4 * rows.reach):
            yield f"if every flag were {value}, the mean prediction would be {truth}, not {text}"
    if (summary := getattr(rows.model, "effect_summary_", None)) is not None:
        lines = summary[summary["feature"] == "flag"]
        if "target" in lines:
            lines = lines[
                lines["target"] == lines["target"].unique()[2 if rows.target == "c" else 1]
            ]
        name = "ratio" if "ratio" in summary else "estimate"
        truths = lines.iloc[0][[name, f"{name}_low", f"{name}_high"]]
        printed = re.findall(r"−?[\d.,]*\d", table_in(card, "estimates").iloc[0, 0])
        if not printed or any(map(_misprinted, printed, truths)):
            yield f"flag's {name} is printed as {printed}, and is {truths.tolist()}"


def _faults_of_pair(card, rows):
    table, across = table_in(card, "grid"), text_of(card.find(".//th[@colspan]"))
    down = table.index.name
    for (first, second), text in table.stack().items() if {down, across} <= {*rows.X} else ():
        masks = rows_named(first, rows.X[down]), rows_named(second, rows.X[across])
        if text != "–" and all(mask is not None for mask in masks):
            mask = np.logical_and(*masks)
            if mask.sum() < 5 or _misprinted(text.split()[0], rows.seen(mask)):
                yield f"{down} {first} and {across} {second}: {text} is not {rows.seen(mask)}"


def the_page_says_what_the_rows_show(trial):
    if trial.case.monotone:  # the slowest models to read, and their pages are no different
        return
    options = {"target": _TARGETS.get(trial.case.target), "sample_weight": trial.weights}
    main, data = parse(dib.DIBReport(trial.network, trial.X, trial.y, **options).to_html())
    rows, cards = _Rows(trial, main), cards_in(main, "values")
    if "main" not in cards or "flag" not in cards:
        yield f"only {list(cards)} have cards"
        return
    for name, card in cards.items():
        yield from _faults_of_card(name, card, rows)
    yield from _faults_of_flag(cards["flag"], rows)
    for card in cards_in(main, "pairs").values():
        yield from _faults_of_pair(card, rows)
    flag = [feature["name"] for feature in data["features"]].index("flag")
    bits = [stop["cards"][flag]["bits"] for stop in data["stops"]]
    if not 0 < max(bits, default=0) <= 1:
        yield f"on the slider, a yes-or-no column has up to {max(bits, default=0)} bits"

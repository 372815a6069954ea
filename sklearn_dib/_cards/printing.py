"""A card on paper: as a frame, as plain text, and as a table in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._cards.card import OUTCOMES, Judged
from sklearn_dib._cards.lookup import listed_totals
from sklearn_dib._cards.wording import in_words, line_text, name_text, reading_rules
from sklearn_dib._information import Floats
from sklearn_dib._labels import is_yes, shorten, significant
from sklearn_dib._path.model import Model

_WIDEST = 60  # a longer condition pushes its own points to the right, and not all the others'
_PAGE_WIDTH = 80  # of the look-up as plain text

Table = list[list[str]]  # its first row is its head
LookUp = dict[str, str]  # its head, and then the prediction for each total
Part = str | Table | LookUp


@dataclass(frozen=True)
class Printer:
    """Words for a card, from the model that taught it."""

    judged: Judged
    model: Model
    held_out: bool

    @property
    def labels(self) -> list[Any]:
        """One for each column of points."""
        n_columns = self.judged.card.points.shape[1]
        labels = self.model.target.labels(n_columns)[-n_columns:]  # of two classes, the second
        return labels if len(set(labels)) == n_columns else list(range(n_columns))

    @property
    def conditions(self) -> list[str]:
        return [line_text(line, self.model.table.columns) for line in self.judged.card.lines]

    def card_frame(self) -> pd.DataFrame:
        card, labels = self.judged.card, self.labels
        owner = {c: name for name, group in self.model.table.features.items() for c in group}
        features = [list(dict.fromkeys(owner[c.column] for c in line)) for line in card.lines]
        names = ["points"] if len(labels) == 1 else [f"points_{label}" for label in labels]
        return pd.DataFrame(
            {
                "condition": pd.Series(self.conditions, dtype=object),
                "features": pd.Series(features, dtype=object),
                **dict(zip(names, card.points.T, strict=True)),
                "share": card.shares,
            },
            copy=True,
        )

    def outcome_frame(self) -> pd.DataFrame:
        frame, labels = pd.DataFrame(self.judged.outcomes, columns=OUTCOMES, copy=True), self.labels
        frame = frame.astype(dict.fromkeys(OUTCOMES[:3], int))
        frame["target"] = [labels[column] for column in frame["target"]]
        return frame if len(labels) > 1 else frame.drop(columns="target")

    @property
    def subject(self) -> str:
        """What a prediction is."""
        model, names = self.model, self.model.target.names
        name = shorten(names[0], 60) if names and len(names) == 1 else "y"
        if self.judged.card.baseline is not None:
            return "hazard ratio"
        if model.target.classes is None:
            return model.likelihood.describe(name if len(self.labels) == 1 else "value")
        if len(self.labels) > 1:
            return f"chance of each class of {name}"
        if names and is_yes(self.labels[0]):
            return f"chance of {name}"
        return f"chance that {name} is {shorten(self.labels[0], 60)}"

    def _lines(self) -> Table:
        card, labels = self.judged.card, self.labels
        heads = ["Points"] if len(labels) == 1 else [shorten(label) for label in labels]
        rows = zip(self.conditions, card.points.tolist(), card.shares, strict=True)
        return [
            ["Condition", *heads, "Rows"],
            *([text, *(f"{p:+d}" if p else "0" for p in row), _share(s)] for text, row, s in rows),
        ]

    def _bands(self) -> Table:
        show = _share if self.model.target.classes is not None else _figure
        rows = [["Total", "Rows", "Predicted", "Seen", "Its range"]]
        for _, low, high, share, predicted, seen, *ends in self.judged.outcomes:
            total = f"{low:.0f}" if low == high else f"{low:.0f} to {high:.0f}"
            interval = "" if np.isnan(ends).any() else " to ".join(map(show, ends))
            rows.append([total, _share(share), show(predicted), show(seen), interval])
        return rows

    def _formula(self) -> list[str]:
        card, labels = self.judged.card, self.labels
        terms = zip(card.intercept, card.scale, strict=True)
        sums = [f"{intercept:.6g} + {scale:.6g} × total" for intercept, scale in terms]
        if len(labels) == 1:
            formulas = {"identity": "{}", "log": "exp({})", "logit": "1 / (1 + exp(-({})))"}
            return [f"The {self.subject} is {formulas[card.link].format(sums[0])}."]
        form = "{}" if card.link == "identity" else "exp({})"
        lead = "in proportion to" if card.link == "softmax" else "from its own total"
        pairs = zip(labels, sums, strict=True)
        each = [f"  {shorten(label)}: {form.format(total)}" for label, total in pairs]
        return [f"The {self.subject} is {lead}:", *each]

    def _look_up(self) -> list[Part]:
        card = self.judged.card
        totals, is_complete = listed_totals(card, self.model.table.columns)
        predictions = card.predictions(totals[:, None])[:, 0]
        texts = map(_chance, predictions) if card.link == "logit" else _kept_apart(predictions)
        lead = f"Look up the total to find the {self.subject}"
        lead += ":" if is_complete else ". Between two totals, it lies between theirs:"
        head, label, names = "Prediction", self.labels[0], self.model.target.names
        if card.link == "logit":
            head = f"Chance of {shorten(names[0] if names and is_yes(label) else label, 20)}"
        return [lead, {"Total": head, **dict(zip(map(str, totals), texts, strict=True))}]

    @property
    def title(self) -> str:
        return f"Scorecard for the {self.subject}"

    def sheet(self) -> list[Part]:
        """All that it takes to use the card by hand."""
        card, columns = self.judged.card, self.model.table.columns
        if not card.lines:
            return ["It has no lines: every row gets the same prediction.", *self._formula()]
        conditions = [condition for line in card.lines for condition in line]
        names = [name_text(columns[at]) for at in dict.fromkeys(c.column for c in conditions)]
        return [
            f"It needs {len(names)} column{'s' * (len(names) > 1)}: {in_words(names)}.",
            "Add up the points of every line that holds.",
            self._lines(),
            *reading_rules(conditions, columns),
            *(self._look_up() if len(self.labels) == 1 else []),
            *self._formula(),
        ]

    def check(self) -> list[Part]:
        """Bands of totals, beside what their rows showed."""
        if not self.judged.card.lines or len(self.labels) > 1:
            return []
        rows = "that were set aside for testing" if self.held_out else "that may flatter the card"
        lead = f'A check: "Seen" is what rows {rows} showed, with its 95% range.'
        has_classes = self.model.target.classes is not None
        if has_classes and np.ptp(self.model.likelihood.row_weights(np.arange(2))):
            lead += " Like the predictions, it counts the classes by their class_weight."
        return [lead, self._bands()]

    def text(self) -> str:
        parts = [self.title, *self.sheet(), "", *self.check()]
        return "\n".join(map(_as_text, parts)).rstrip()

    def html(self) -> str:
        sheet, check = ("".join(map(_as_html, parts)) for parts in (self.sheet(), self.check()))
        whole = '<div style="break-inside:avoid">{}</div>'.format
        body = whole(f"<p><b>{escape(self.title)}</b></p>{sheet}") + whole(check)
        # These classes keep a notebook from reading users' dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _share(share: float) -> str:
    if np.isnan(share):
        return ""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.0995 else f"{share:.0%}"


def _figure(value: float) -> str:
    return "" if np.isnan(value) else significant(value, 3, ",")


def _chance(chance: float) -> str:
    """To a tenth of a percent or, near the ends, to two digits of what is left."""
    decimals = 1 - np.floor(np.log10(max(100 * min(chance, 1 - chance), 1e-3)))
    return f"{chance:.{int(max(decimals, 1))}%}"


def _kept_apart(values: Floats) -> list[str]:
    """In three digits, or in as many more as it takes for no two to read alike."""
    for digits in range(3, 16):
        texts = [significant(value, digits, ",") for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def _as_text(part: Part) -> str:
    if isinstance(part, str):
        return part
    lines = _strips(part) if isinstance(part, dict) else _aligned(part)
    return "\n".join(["", *lines, ""])


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *others = (min(max(map(len, column)), _WIDEST) for column in zip(*rows, strict=True))
    head, *body = (
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]).rstrip() for row in rows
    )
    return [head, "-" * len(head), *body]


def _strips(look_up: LookUp) -> list[str]:
    """Totals side by side, each above its prediction."""
    (first, head), *pairs = look_up.items()
    width = 2 + max(len(text) for pair in pairs for text in pair)
    n_across, lines = max((_PAGE_WIDTH - len(head)) // width, 1), []
    for start in range(0, len(pairs), n_across):
        strip = zip(*pairs[start : start + n_across], strict=True)
        totals, predictions = ("".join(text.rjust(width) for text in row) for row in strip)
        lines += ["", first.ljust(len(head)) + totals, head + predictions]
    return lines[1:]


def _as_html(part: Part) -> str:
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>"
    if isinstance(part, dict):
        cell = '<span style="display:inline-block;min-width:4.5em;padding:4px;text-align:right">'
        pairs = (f"{cell}<b>{total}</b><br>{escape(text)}</span>" for total, text in part.items())
        return f"<p>{' '.join(pairs)}</p>"

    def cells(row: Sequence[str], tag: str) -> str:
        sides = ["left"] + ["right"] * len(row)
        each = zip(row, sides, strict=False)
        return "".join(f'<{tag} style="text-align:{s}">{escape(text)}</{tag}>' for text, s in each)

    body = "".join(f"<tr>{cells(row, 'td')}</tr>" for row in part[1:])
    return f"<table><thead><tr>{cells(part[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"

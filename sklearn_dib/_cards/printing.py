"""A card on paper: as a frame, as plain text, and as a table in a notebook."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._cards.card import OUTCOMES, Judged
from sklearn_dib._cards.wording import line_text
from sklearn_dib._labels import is_yes, shorten, significant
from sklearn_dib._likelihoods.survival import Survival
from sklearn_dib._path.model import Model

_WIDEST = 60  # a longer condition pushes its own points to the right, and not all the others'


@dataclass(frozen=True)
class Printer:
    """Words for a card, from the model that taught it."""

    judged: Judged
    model: Model
    held_out: bool

    @property
    def labels(self) -> list[Any]:
        """One for each column of points."""
        target, n_columns = self.model.target, self.judged.card.points.shape[1]
        if target.classes is not None:
            return target.classes.tolist()[-n_columns:]
        named = target.names is not None and len(set(target.names)) == n_columns
        return list(target.names or []) if named else list(range(n_columns))

    @property
    def conditions(self) -> list[str]:
        return [line_text(line, self.model.table.columns) for line in self.judged.card.lines]

    def card_frame(self) -> pd.DataFrame:
        card, labels = self.judged.card, self.labels
        owner = {c: name for name, own in self.model.table.features.items() for c in own}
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
        if isinstance(model.likelihood, Survival):
            return "hazard ratio"
        if model.target.classes is None:
            return model.likelihood.describe(name if len(self.labels) == 1 else "value")
        if len(self.labels) > 1:
            return f"chance of each class of {name}"
        if names and is_yes(self.labels[0]):
            return f"chance of {name}"
        return f"chance that {name} is {shorten(self.labels[0], 60)}"

    def _lines(self) -> list[list[str]]:
        card, labels = self.judged.card, self.labels
        heads = ["Points"] if len(labels) == 1 else [shorten(label) for label in labels]
        rows = zip(self.conditions, card.points.tolist(), card.shares, strict=True)
        return [
            ["Condition", *heads, "Rows"],
            *([text, *(f"{p:+d}" if p else "0" for p in own), _share(s)] for text, own, s in rows),
        ]

    def _bands(self) -> list[list[str]]:
        show = _share if self.model.target.classes is not None else _figure
        rows = [["Total", "Rows", "Predicted", "Seen", "Its range"]]
        for _, low, high, share, predicted, seen, *ends in self.judged.outcomes:
            total = f"{low:.0f}" if low == high else f"{low:.0f} to {high:.0f}"
            interval = "" if np.isnan(ends).any() else " to ".join(map(show, ends))
            rows.append([total, _share(share), show(predicted), show(seen), interval])
        return rows

    def _rules(self) -> list[str]:
        card, labels = self.judged.card, self.labels
        sums = [
            f"{a:.6g} + {b:.6g} × total" for a, b in zip(card.intercept, card.scale, strict=True)
        ]
        if len(labels) == 1:
            formulas = {"identity": "{}", "log": "exp({})", "logit": "1 / (1 + exp(-({})))"}
            rules = [f"The {self.subject} is {formulas[card.link].format(sums[0])}."]
        else:
            form = "{}" if card.link == "identity" else "exp({})"
            lead = "in proportion to" if card.link == "softmax" else "from its own total"
            pairs = zip(labels, sums, strict=True)
            rules = [f"The {self.subject} is {lead}:"]
            rules += [f"  {shorten(label)}: {form.format(own)}" for label, own in pairs]
        if card.lines:
            rules.append('A missing value meets only a condition that says "missing".')
        if any(re.search("is not|not in|is known", text) for text in self.conditions):
            rules.append('A value that is not named meets only "is not", "not in" and "is known".')
        return rules

    def parts(self) -> list[str | list[list[str]]]:
        """Sentences, and tables whose first row is their head."""
        parts: list[Any] = [f"Scorecard for the {self.subject}"]
        if not self.judged.card.lines:
            return [*parts, "It has no lines: every row gets the same prediction.", *self._rules()]
        parts += ["Add up the points of every line that holds.", self._lines(), *self._rules()]
        if len(self.labels) == 1:
            rows = (
                "rows that were set aside for testing"
                if self.held_out
                else "rows that may flatter the card"
            )
            check = f'"Seen" is a check: what {rows} showed, with its 95% range.'
            parts += ["Or look up the prediction for the total:", self._bands(), check]
        return parts

    def text(self) -> str:
        parts = (part if isinstance(part, str) else _as_text(part) for part in self.parts())
        return "\n".join(parts)

    def html(self) -> str:
        title, *rest = (
            f"<p>{escape(part)}</p>" if isinstance(part, str) else as_html(part)
            for part in self.parts()
        )
        # These classes keep a notebook from reading users' dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{title}</b>{"".join(rest)}</div>'


def _share(share: float) -> str:
    if np.isnan(share):
        return ""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.0995 else f"{share:.0%}"


def _figure(value: float) -> str:
    return "" if np.isnan(value) else significant(value, 3, ",")


def _as_text(rows: Sequence[Sequence[str]]) -> str:
    first, *others = (min(max(map(len, column)), _WIDEST) for column in zip(*rows, strict=True))
    lines = [
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]).rstrip() for row in rows
    ]
    return "\n".join(["", lines[0], "-" * len(lines[0]), *lines[1:], ""])


def as_html(rows: Sequence[Sequence[str]]) -> str:
    def cells(row: Sequence[str], tag: str) -> str:
        sides = ["left"] + ["right"] * len(row)
        each = zip(row, sides, strict=False)
        return "".join(f'<{tag} style="text-align:{s}">{escape(text)}</{tag}>' for text, s in each)

    body = "".join(f"<tr>{cells(row, 'td')}</tr>" for row in rows[1:])
    return f"<table><thead><tr>{cells(rows[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"

"""Documents with their key words or sentences marked, as HTML."""

from collections.abc import Sequence
from html import escape
from typing import Any, Self

import pandas as pd

_PARAGRAPH = '<p dir="auto" style="white-space:pre-wrap;line-height:1.5">{}</p>'
_MARK = '<mark style="background:#F0E442;color:black">{}</mark>'


class HighlightedText:
    """Documents with the units that L2X selects marked. It shows inline in a notebook.

    Parameters
    ----------
    documents : list of str
        The texts.
    explanations : list of DataFrame
        What :meth:`~sklearn_dib.L2XTextExplainer.explain` gives for them.
    """

    def __init__(self, documents: Sequence[str], explanations: Sequence[pd.DataFrame]) -> None:
        self.documents, self.explanations = documents, explanations

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any) -> Self:
        """Explain documents, and mark the result.

        Parameters
        ----------
        estimator : L2XTextExplainer
            The fitted explainer.
        X : sequence of str
            The documents.

        Returns
        -------
        HighlightedText
            The marked documents.
        """
        explanations = estimator.explain(X)
        return cls(list(X), explanations)

    def to_html(self) -> str:
        """Give one paragraph a document, with all of its text escaped."""
        paragraphs = []
        for document, units in zip(self.documents, self.explanations, strict=True):
            pieces, done = [], 0
            for start, end in units.loc[units["selected"], ["start", "end"]].to_numpy():
                pieces += [escape(document[done:start]), _MARK.format(escape(document[start:end]))]
                done = end
            paragraphs.append(_PARAGRAPH.format("".join(pieces) + escape(document[done:])))
        # These classes keep notebooks from reading dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(paragraphs)}</div>'

    def _repr_html_(self) -> str:
        return self.to_html()

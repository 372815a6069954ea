"""Documents as ragged tensors of word numbers, from which batches are gathered."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sklearn_dib._l2x.masks import ragged_relaxed_subset, random_subset
from sklearn_dib._l2x.units import Span, word_pattern

MAX_VOCABULARY = 20_000
# Word 0 stands for every word outside the vocabulary.
_UNKNOWN_WORD = 0

Units = list[list[int]]  # a document: the word numbers of each unit


class TextBatch(NamedTuple):
    """Documents, with their units end to end."""

    words: Tensor  # (words,)
    unit_of_word: Tensor  # (words,)
    document: Tensor  # (units,)
    place: Tensor  # (units,): counted within the document
    n_units: Tensor  # (documents,)

    def random_subset(self, k: int, generator: torch.Generator) -> Tensor:
        return random_subset(self.n_units, self.document, k, generator)

    def relaxed_subset(self, scores: Tensor, k: int, generator: torch.Generator) -> Tensor:
        return ragged_relaxed_subset(scores, self.document, len(self.n_units), k, generator)


def learn_vocabulary(documents: Iterable[str]) -> list[str]:
    """The commonest words among those in at least two documents."""
    counts: Counter[str] = Counter()
    for document in documents:
        counts.update({word.casefold() for word in word_pattern().findall(document)})
    repeated = sorted((-count, word) for word, count in counts.items() if count > 1)
    return [word for _, word in repeated[:MAX_VOCABULARY]]


def number_words(
    documents: Sequence[str], spans: Sequence[list[Span]], vocabulary: Sequence[str]
) -> Iterator[Units]:
    number_of = {word: number for number, word in enumerate(vocabulary, start=1)}
    find = word_pattern().findall
    for document, token_spans in zip(documents, spans, strict=True):
        yield [
            [number_of.get(word.casefold(), _UNKNOWN_WORD) for word in find(document, *span)]
            for span in token_spans
        ]


class Corpus:
    """All the words of some documents in one tensor."""

    def __init__(self, documents: Iterable[Units], device: torch.device) -> None:
        words: list[int] = []
        n_words: list[int] = []
        n_units: list[int] = []
        for units in documents:
            n_units.append(len(units))
            n_words.extend(map(len, units))
            words.extend(word for unit in units for word in unit)
        self.words, self.n_words, self.n_units = (
            torch.tensor(values, dtype=torch.long, device=device)
            for values in (words, n_words, n_units)
        )
        self.first_word = self.n_words.cumsum(0) - self.n_words
        self.first_unit = self.n_units.cumsum(0) - self.n_units

    def gather(self, rows: Tensor) -> TextBatch:
        n_units = self.n_units[rows]
        document, place = _unroll(n_units)
        units = self.first_unit[rows][document] + place
        unit_of_word, offset = _unroll(self.n_words[units])
        words = self.words[self.first_word[units][unit_of_word] + offset]
        return TextBatch(words, unit_of_word, document, place, n_units)


def _unroll(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For counts (2, 1): the owners (0, 0, 1) and the places (0, 1, 0)."""
    owners = torch.repeat_interleave(counts)
    starts = counts.cumsum(0) - counts
    return owners, torch.arange(len(owners), device=counts.device) - starts[owners]

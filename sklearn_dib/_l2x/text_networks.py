"""L2X's networks for text: small bags of embeddings, trained from scratch."""

import torch
from torch import Tensor, nn

from sklearn_dib._l2x.corpus import TextBatch
from sklearn_dib._network.layers import MLP, Dense
from sklearn_dib._network.randomness import Randomness

_WIDTH, _HIDDEN, _N_PLACE_FEATURES = 16, 32, 4


def _sum_by(values: Tensor, owners: Tensor, n_owners: int) -> Tensor:
    return values.new_zeros(n_owners, values.shape[1]).index_add(0, owners, values)


class _UnitEncoder(nn.Module):
    """Each unit's vector ``(units, width)``, and its place in the document ``(units, 4)``."""

    def __init__(self, n_words: int, randomness: Randomness) -> None:
        super().__init__()
        self.embedding = nn.Parameter(0.1 * randomness.normal(n_words + 1, _WIDTH))
        self.gate = Dense(_N_PLACE_FEATURES, 1, randomness)

    def forward(self, batch: TextBatch) -> tuple[Tensor, Tensor]:
        vectors = self.embedding.index_select(0, batch.words)
        n_units = len(batch.place)
        if len(batch.words) > n_units:
            vectors = _sum_by(vectors, batch.unit_of_word, n_units)
        before = batch.place.to(vectors.dtype)
        after = batch.n_units[batch.document] - 1 - before
        along = (before + 0.5) / (before + after + 1)
        place = torch.stack([1 / (1 + before), 1 / (1 + after), along, (before + 1).log() / 4], 1)
        return vectors * 2 * self.gate(place).sigmoid(), place


def _pool(batch: TextBatch, vectors: Tensor, kept: Tensor) -> Tensor:
    """The kept units of each document as ``(documents, width + 1)``, with their log count."""
    counted = torch.cat([vectors, torch.ones_like(vectors[:, :1])], dim=1) * kept[:, None]
    total, count = _sum_by(counted, batch.document, len(batch.n_units)).split(_WIDTH, dim=1)
    return torch.cat([total / (1 + count).sqrt(), count.log1p() / 4], dim=1)


class TextSelector(nn.Module):
    """Scores units ``(units,)`` by their words and place, given the document."""

    def __init__(self, n_words: int, randomness: Randomness) -> None:
        super().__init__()
        self.units = _UnitEncoder(n_words, randomness)
        self.context = MLP((_WIDTH + 1, _HIDDEN, _WIDTH), randomness)
        sizes = (2 * _WIDTH + _N_PLACE_FEATURES, _HIDDEN, 1)
        self.network = MLP(sizes, randomness, start_at_zero=True)

    def forward(self, batch: TextBatch) -> Tensor:
        vectors, place = self.units(batch)
        context = self.context(_pool(batch, vectors, torch.ones_like(place[:, 0]))).tanh()
        in_context = vectors * context.index_select(0, batch.document)
        return self.network(torch.cat([vectors, in_context, place], dim=1))[:, 0]


class TextPredictor(nn.Module):
    """Predicts ``(documents, outputs)`` from the units that a mask keeps."""

    def __init__(self, n_words: int, n_outputs: int, randomness: Randomness) -> None:
        super().__init__()
        self.units = _UnitEncoder(n_words, randomness)
        self.network = MLP((_WIDTH + 1, _HIDDEN, n_outputs), randomness)

    def forward(self, batch: TextBatch, mask: Tensor) -> Tensor:
        vectors, _ = self.units(batch)
        return self.network(_pool(batch, vectors, mask))

"""L2X for documents: key words and key sentences."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import Tags

from sklearn_dib._information import Floats
from sklearn_dib._l2x.base import BaseExplainer, top_k
from sklearn_dib._l2x.corpus import Corpus, Units, learn_vocabulary, number_words
from sklearn_dib._l2x.text_networks import TextPredictor, TextSelector
from sklearn_dib._l2x.training import Task, train_selector
from sklearn_dib._l2x.units import Span, keep_units, read_documents, split_units
from sklearn_dib._limits import MAX_BATCH_NUMBERS, check_limit
from sklearn_dib._network.blueprint import load_state
from sklearn_dib._network.randomness import Randomness
from sklearn_dib._network.runtime import inference_mode, training_mode
from sklearn_dib._warnings import warn

_MAX_STEPS, _CHUNK_DOCUMENTS = 2_000, 128
_PROBED_DOCUMENTS, _MIN_PROBED, _NEARLY_ALL = 500, 20, 0.9


def _long(spans: list[list[Span]]) -> float:
    """A number of units that only an outlier passes."""
    return 4 * float(np.quantile([len(token_spans) for token_spans in spans if token_spans], 0.95))


class L2XTextExplainer(BaseExplainer):
    """Pick the ``k`` words or sentences that tell most about a model's prediction.

    The networks are small and trained from scratch. After that an explanation is one forward
    pass, and never calls the black box. ``fit`` warns if the selection follows position alone.

    Parameters
    ----------
    estimator : classifier or regressor
        A black box that takes raw strings. It is cloned and fitted, with a seed if it has none,
        unless it is in a :class:`~sklearn.frozen.FrozenEstimator`.
    k : int
        How many units to select. A shorter document keeps all of its own.
    unit : {"word", "sentence"}, default="word"
        Every occurrence of a word is a unit, and so is each Chinese or Japanese character. A
        sentence ends at closing punctuation or a line break.
    objective : {"random_mask", "joint"}, default="random_mask"
        As for :class:`L2XExplainer`.
    n_steps : int or "auto", default="auto"
        Steps for each stage. "auto" follows the number of documents, up to 2,000.
    learning_rate : float, default=0.003
        The starting rate. Word embeddings learn five times as fast.
    batch_size : int, default=64
        Documents in a step.
    device : str or torch.device, default="cpu"
        Where to train. The fitted explainer always lives on the CPU.
    verbose : int or bool, default=0
        Whether to show a progress bar for each stage.
    random_state : int or RandomState, optional
        The same seed gives the same explainer.

    Attributes
    ----------
    estimator_ : estimator
        The fitted black box.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        k: int,
        unit: str = "word",
        objective: str = "random_mask",
        n_steps: int | str = "auto",
        learning_rate: float = 0.003,
        batch_size: int = 64,
        device: str | torch.device = "cpu",
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.k = k
        self.unit = unit
        self.objective = objective
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _split(self, X: Any) -> tuple[list[str], list[list[Span]]]:
        documents = read_documents(X)
        return documents, [split_units(document, self._unit) for document in documents]

    def _read_training_data(self, X: Any) -> tuple[list[str], list[list[Span]]]:
        self._unit = self.unit
        documents, spans = self._split(X)
        longest = max(map(len, spans))
        if self.k > longest:
            raise ValueError(
                f"k={self.k} is out of range: the longest document has {longest} {self.unit}s."
            )
        check_limit(
            self.k * (int(self.batch_size) * _long(spans) + longest),
            MAX_BATCH_NUMBERS,
            "The count of numbers in a step",
            "Lower batch_size or k, or shorten the longest documents.",
        )
        return documents, spans

    def _fit_selector(self, data: Any, answers: Floats, device: torch.device) -> None:
        documents, spans = data
        self._vocabulary = learn_vocabulary(documents)
        with training_mode(device):
            corpus = Corpus(number_words(documents, spans, self._vocabulary), device)
            randomness, n_words = Randomness(self._seed), len(self._vocabulary)
            selector = TextSelector(n_words, randomness)
            predictor = TextPredictor(n_words, answers.shape[1], randomness)
            task = Task(
                selector,
                predictor,
                corpus.gather,
                answers,
                # A document far longer than the rest is drawn less often, or it is all the cost.
                np.minimum(
                    1, _long(spans) / np.maximum([len(token_spans) for token_spans in spans], 1)
                ),
                is_classifier(self.estimator_),
                hand_over=lambda: selector.units.load_state_dict(predictor.units.state_dict()),
            )
            n_steps = self._steps(len(documents), _MAX_STEPS)
            self._selector_state = train_selector(task, self, n_steps, device, self._seed)
        self._warn_if_positional(documents, spans)

    def _scores(self, documents: Sequence[Units]) -> list[Floats]:
        with inference_mode():
            selector = TextSelector(len(self._vocabulary), Randomness(0))
            load_state(selector.double(), self._selector_state)
            corpus = Corpus(documents, torch.device("cpu"))
            chunks = torch.arange(len(documents)).split(_CHUNK_DOCUMENTS)
            scores = torch.cat([selector(corpus.gather(chunk)) for chunk in chunks]).numpy()
        return np.split(scores, np.cumsum([len(units) for units in documents])[:-1])

    def _warn_if_positional(self, documents: list[str], spans: list[list[Span]]) -> None:
        """Shuffle the units: a selector that still picks the same places ignores what they say."""
        rng = np.random.default_rng(self._seed)
        roomy = [index for index, token_spans in enumerate(spans) if len(token_spans) >= 2 * self.k]
        probed = rng.permutation(roomy)[:_PROBED_DOCUMENTS]
        if len(probed) < _MIN_PROBED:
            return
        mixed = [[spans[i][place] for place in rng.permutation(len(spans[i]))] for i in probed]
        units = list(number_words([documents[i] for i in probed], mixed, self._vocabulary))
        masks = [top_k(scores, self.k) for scores in self._scores(units)]
        for side, step in (("start", 1), ("end", -1)):
            counts = Counter(tuple(np.flatnonzero(mask[::step]).tolist()) for mask in masks)
            [(places, count)] = counts.most_common(1)
            if count >= _NEARLY_ALL * len(masks):
                warn(
                    f"The selector picks {self.unit}s {[place + 1 for place in places]} from the "
                    f"{side} of nearly every document, whatever they say. Either the black box "
                    "reads only that position, or the explanations are empty: compare score "
                    "with random_mask_score.",
                    UserWarning,
                )
                return

    def _read(self, X: Any) -> list[tuple[str, list[Span], Floats]]:
        fitted = self._fitted()
        documents, spans = fitted._split(X)
        scores = fitted._scores(list(number_words(documents, spans, fitted._vocabulary)))
        return list(zip(documents, spans, scores, strict=True))

    def explain(self, X: Any) -> list[pd.DataFrame]:
        """Score every unit of every document.

        Parameters
        ----------
        X : sequence of str
            The documents.

        Returns
        -------
        list of DataFrame
            For each document, its units in order: ``text``, the character span ``start`` and
            ``end``, ``score``, and whether it is ``selected`` among the top ``k``.
        """
        return [
            pd.DataFrame(
                {
                    "text": [document[start:end] for start, end in spans],
                    "start": np.array([start for start, _ in spans], dtype=int),
                    "end": np.array([end for _, end in spans], dtype=int),
                    "score": scores,
                    "selected": top_k(scores, self.k),
                }
            )
            for document, spans, scores in self._read(X)
        ]

    def get_mask(self, X: Any) -> list[NDArray[np.bool_]]:
        """Mark the ``k`` highest scores of every document.

        Parameters
        ----------
        X : sequence of str
            The documents.

        Returns
        -------
        list of ndarray of bool
            For each document, one entry a unit.
        """
        return [top_k(scores, self.k) for _, _, scores in self._read(X)]

    def transform(self, X: Any) -> list[str]:
        """Leave out all but the selected units.

        Parameters
        ----------
        X : sequence of str
            The documents.

        Returns
        -------
        list of str
            The shortened documents.
        """
        return self._masked(X)

    def _masked(self, X: Any, rng: np.random.Generator | None = None) -> list[str]:
        return [
            keep_units(
                text, spans, top_k(scores if rng is None else rng.random(len(spans)), self.k)
            )
            for text, spans, scores in self._read(X)
        ]

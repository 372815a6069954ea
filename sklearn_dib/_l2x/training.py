"""Train a selector against a predictor, for any kind of unit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sklearn_dib._l2x.masks import random_subset, relaxed_subset
from sklearn_dib.nn._blueprint import State
from sklearn_dib.nn._callbacks import Progress
from sklearn_dib.nn._net import StepNet

EMBEDDING_RATE_FACTOR = 5


@dataclass
class Task:
    """The two networks, and the black box's answers that they learn from.

    ``gather`` turns row numbers into a batch, which has a boolean ``present`` of shape
    ``(rows, units)``. ``selector(batch)`` gives scores of that shape, and
    ``predictor(batch, mask)`` gives ``(rows, outputs)``.
    """

    selector: nn.Module
    predictor: nn.Module
    gather: Callable[[Tensor], Any]
    answers: np.ndarray  # (rows, outputs): probabilities, or standardised predictions
    weights: np.ndarray | None
    classifies: bool


class _Stage(nn.Module):
    """Predicts from masked rows. Without a selector, the masks are random."""

    def __init__(self, task: Task, selects: bool, k: int, generator: torch.Generator) -> None:
        super().__init__()
        self.predictor, self.selector = task.predictor, task.selector if selects else None
        self.gather, self.k, self.generator = task.gather, k, generator

    def forward(self, rows: Tensor) -> Tensor:
        batch = self.gather(rows)
        if self.selector is None:
            return self.predictor(batch, random_subset(batch.present, self.k, self.generator))
        return self.predictor(batch, relaxed_subset(self.selector(batch), self.k, self.generator))


class _DecayingNet(StepNet):
    """Its learning rate falls to zero over the second half of the steps."""

    def on_batch_begin(self, net: StepNet, **kwargs: Any) -> None:
        super().on_batch_begin(net, **kwargs)
        self.pace_ = min(1.0, 2 * (1 - self.step_ / self.n_steps))

    def get_all_learnable_params(self) -> Any:
        return ((n, p) for n, p in super().get_all_learnable_params() if p.requires_grad)


def train_selector(
    task: Task, settings: Any, n_steps: int, device: torch.device, seed: int
) -> State:
    """Run the objective that ``settings``, an explainer, names. Gives the selector's weights."""
    generator = torch.Generator(device).manual_seed(seed)
    loss = nn.CrossEntropyLoss() if task.classifies else nn.MSELoss()

    def train(selects: bool, name: str) -> None:
        progress = Progress(lambda net: f"{name}, loss={net.history[-1, 'train_error']:.4g}")
        rate = settings.learning_rate
        net = _DecayingNet(
            _Stage(task, selects, settings.k, generator),
            loss,
            n_steps=n_steps,
            lr=rate,
            batch_size=int(settings.batch_size),
            seed=seed,
            device=device,
            callbacks=[progress] if settings.verbose else [],
            optimizer__param_groups=[
                ("*.embedding", {"lr": EMBEDDING_RATE_FACTOR * rate}),
                ("*.hidden.*", {"rotate": True}),
            ],
        )
        net.fit(np.arange(len(task.answers)), task.answers.astype("f4"), sample_weight=task.weights)

    if settings.objective == "random_mask":
        train(False, "predictor")
        # Frozen, it cannot learn to read the answer from which units were chosen.
        task.predictor.requires_grad_(False)
    train(True, "selector")
    return {name: weights.cpu().numpy() for name, weights in task.selector.state_dict().items()}

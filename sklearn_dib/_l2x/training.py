"""Train a selector against a predictor, for any kind of unit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sklearn_dib._l2x.masks import sampled_subsets
from sklearn_dib._network.blueprint import State
from sklearn_dib._training.callbacks import Progress
from sklearn_dib._training.net import StepNet

EMBEDDING_RATE_FACTOR = 5
N_SUBSETS = 8
# Makes a selector depend on few of its inputs, so that similar rows get the same explanation.
INPUT_SHRINK = 0.3
# Keeps a row's scores near the usual ones, which so rank the units that make no difference to it.
ROW_PENALTY = 1e-4
# Keeps the usual scores from drifting so far apart that a unit is never tried: first, then last.
USUAL_PENALTY = (1e-4, 1e-6)


@dataclass
class Task:
    """The two networks, and the black box's answers that they learn from.

    ``gather`` turns row numbers into a batch, which can draw masks of its units.
    ``selector(batch)`` gives scores in the shape of a mask, and ``predictor(batch, mask)``
    gives ``(rows, outputs)``.
    """

    selector: nn.Module
    predictor: nn.Module
    gather: Callable[[Tensor], Any]
    answers: np.ndarray  # (rows, outputs): probabilities, or standardised predictions
    weights: np.ndarray | None
    classifies: bool
    # Among few units, whole subsets can be compared; among hundreds that is too noisy.
    few_units: bool = False
    # Lets the selector start from what the predictor has learnt.
    hand_over: Callable[[], Any] = lambda: None


class _Stage(StepNet):
    """One way to train, on row numbers and answers.

    The learning rate falls to zero over the second half of the steps.
    """

    def __init__(
        self, trained: nn.Module, task: Task, k: int, generator: torch.Generator, **kwargs: Any
    ) -> None:
        super().__init__(trained, nn.Identity, **kwargs)  # a stage computes its own loss
        self.task, self.k, self.generator = task, k, generator

    def errors(self, batch: Any, mask: Tensor, answers: Tensor) -> Tensor:
        """How far the predictor is from the black box, ``(..., rows)``."""
        outputs = self.task.predictor(batch, mask)
        if self.task.classifies:
            # A softmax along a short last axis is slow.
            return -(outputs.mT.contiguous().log_softmax(dim=-2) * answers.T).sum(dim=-2)
        return (outputs - answers).square().mean(dim=-1)

    def on_batch_begin(self, net: StepNet, **_: Any) -> None:
        self.progress_ = self.step_ / self.n_steps
        self.pace_ = min(1.0, 2 * (1 - self.progress_))
        # Shrinking from the start would erase an input before the selector finds its use.
        for group in self.optimizer_.param_groups:
            group["shrink"] = group.get("late_shrink", 0) * min(2 * self.progress_, 1) ** 2


class _RandomMasks(_Stage):
    """Trains the predictor alone."""

    def measure(self, rows: Tensor, answers: Tensor) -> dict[str, Any]:
        batch = self.task.gather(rows)
        error = self.errors(batch, batch.random_subset(self.k, self.generator), answers).mean()
        return {"loss": error, "error": error}


class _RelaxedSubsets(_Stage):
    """Trains through soft masks, as the paper does."""

    def measure(self, rows: Tensor, answers: Tensor) -> dict[str, Any]:
        batch = self.task.gather(rows)
        mask = batch.relaxed_subset(self.task.selector(batch), self.k, self.generator)
        error = self.errors(batch, mask, answers).mean()
        return {"loss": error, "error": error}


class _SampledSubsets(_Stage):
    """Trains the selector towards the better of several true subsets of each row (REINFORCE).

    Soft masks spend several of their draws on one dominant unit, and leave the rest unranked.
    """

    def measure(self, rows: Tensor, answers: Tensor) -> dict[str, Any]:
        batch = self.task.gather(rows)
        scores = self.task.selector(batch)
        masks, log_probabilities = sampled_subsets(scores, self.k, N_SUBSETS, self.generator)
        with torch.no_grad():
            errors = self.errors(batch, masks, answers)
        loss = ((errors - errors.mean(dim=0)) * log_probabilities).mean()
        usual = scores.mean(dim=0)
        loss = loss + ROW_PENALTY * (scores - usual).var(dim=1, correction=0).mean()
        loss = loss + np.interp(self.progress_, (0, 0.6), USUAL_PENALTY) * usual.var(correction=0)
        return {"loss": loss, "error": errors.mean()}


def train_selector(
    task: Task, settings: Any, n_steps: int, device: torch.device, seed: int
) -> State:
    """Run the objective that ``settings``, an explainer, names. Gives the selector's weights."""
    generator = torch.Generator(device).manual_seed(seed)
    trained = nn.ModuleDict({"predictor": task.predictor, "selector": task.selector})

    def train(stage: type[_Stage], name: str) -> None:
        progress = Progress(lambda net: f"{name}, loss={net.history[-1, 'train_error']:.4g}")
        rate = settings.learning_rate
        net = stage(
            trained,
            task,
            settings.k,
            generator,
            n_steps=n_steps,
            lr=rate,
            batch_size=int(settings.batch_size),
            seed=seed,
            device=device,
            callbacks=[progress] if settings.verbose else [],
            optimizer__param_groups=[
                ("*.embedding", {"lr": EMBEDDING_RATE_FACTOR * rate}),
                (
                    "selector.network.hidden.0.weight",
                    {"late_shrink": INPUT_SHRINK} if task.few_units else {"rotate": True},
                ),
                ("*.hidden.*", {"rotate": True}),
            ],
        )
        net.fit(np.arange(len(task.answers)), task.answers.astype("f4"), sample_weight=task.weights)

    if settings.objective == "joint":
        train(_RelaxedSubsets, "selector and predictor")
    else:
        train(_RandomMasks, "predictor")
        # Frozen, it cannot learn to read the answer from which units were chosen.
        trained.pop("predictor").requires_grad_(False)
        task.hand_over()
        train(_SampledSubsets if task.few_units else _RelaxedSubsets, "selector")
    return {name: weights.cpu().numpy() for name, weights in task.selector.state_dict().items()}

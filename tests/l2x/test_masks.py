from itertools import permutations

import pytest
import torch

from sklearn_dib._l2x.masks import ragged_relaxed_subset, relaxed_subset, sampled_subsets

CHANCES = torch.tensor([0.5, 0.3, 0.15, 0.05])


def test_sampled_subsets_follow_draws_without_replacement():
    masks, logs = sampled_subsets(CHANCES.log()[None], 2, 20_000, torch.Generator().manual_seed(0))
    for first, second in permutations(range(4), 2):
        chance = float(CHANCES[first] * CHANCES[second] / (1 - CHANCES[first]))
        drawn = (logs[:, 0].exp() - chance).abs() < 1e-5
        assert drawn.float().mean().item() == pytest.approx(chance, abs=0.01)
        assert (masks[drawn, 0][:, [first, second]] == 1).all()
    assert (masks.sum(dim=2) == 2).all()


def test_a_relaxed_draw_peaks_at_each_unit_as_often_as_its_chance():
    scores = CHANCES.log().expand(20_000, -1)
    mask = relaxed_subset(scores, 1, torch.Generator().manual_seed(0))
    torch.testing.assert_close(mask.argmax(1).bincount() / 20_000, CHANCES, atol=0.01, rtol=0)


def test_ragged_subsets_are_each_documents_own():
    scores = torch.linspace(-90, 90, 12).sin() * 60
    ragged = ragged_relaxed_subset(
        scores, torch.arange(12) // 4 * 2, 6, 3, torch.Generator().manual_seed(0)
    )
    square = relaxed_subset(scores.view(3, 4), 3, torch.Generator().manual_seed(0))
    torch.testing.assert_close(ragged, square.flatten())

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm

from sklearn_dib._information import bhattacharyya, gaussian_kl, information_bounds

means, stds = st.floats(-3, 3), st.floats(0.2, 3)


def integral(function):
    return quad(function, -30, 30, points=range(-4, 5), limit=300)[0]


@settings(max_examples=15)
@given(means, stds)
def test_kl_matches_quadrature(mean, std):
    code = norm(mean, std)
    nats = code.expect(lambda u: code.logpdf(u) - norm.logpdf(u))
    bits = gaussian_kl(torch.tensor([mean]).double(), torch.tensor([np.log(std)]))
    assert float(bits) == pytest.approx(nats / np.log(2), abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_overlap_matches_quadrature(seed):
    rng = np.random.default_rng(seed)
    mean, std = rng.normal(size=(2, 3)), rng.uniform(0.3, 2, size=(2, 3))
    expected = np.prod(
        [
            integral(lambda u, m=m, s=s: np.sqrt(norm.pdf(u, m, s).prod()))
            for m, s in zip(mean.T, std.T, strict=True)
        ]
    )
    np.testing.assert_allclose(bhattacharyya(mean, std), [[1, expected], [expected, 1]], atol=1e-7)


def average_bounds(draw_codes, seed):
    rng = np.random.default_rng(seed)
    batches = [information_bounds(*draw_codes(rng), rng.normal(size=(1024, 1))) for _ in range(16)]
    return np.mean(batches, axis=0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("std", [0.01, 0.5, 1.0, 3.0])
def test_bounds_of_a_binary_channel(std, seed):
    def mixture(u):
        return (norm.pdf(u, -1, std) + norm.pdf(u, 1, std)) / 2

    exact = norm(1, std).expect(
        lambda u: np.log2(norm.pdf(u, 1, std) / mixture(u)), lb=1 - 9 * std, ub=1 + 9 * std
    )
    lower, upper = average_bounds(
        lambda rng: (rng.choice([-1.0, 1.0], (1024, 1)), np.full((1024, 1), std)), seed
    )
    assert lower <= upper
    assert (lower, upper) == pytest.approx((exact, exact), abs=0.025)


@pytest.mark.parametrize("std", [0.1, 1.0])
def test_bounds_of_a_gaussian_channel(std):
    bounds = average_bounds(lambda rng: (rng.normal(size=(1024, 1)), np.full((1024, 1), std)), 0)
    assert bounds == pytest.approx(0.5 * np.log2(1 + std**-2), abs=0.05)


def test_lower_bound_saturates_and_the_upper_does_not():
    lower, upper = average_bounds(
        lambda rng: (rng.normal(size=(1024, 1)), np.full((1024, 1), 1e-4)), 0
    )
    assert lower <= 10 < np.log2(1e4) < upper

"""The compiled loops of the search for steps, each against its plain twin."""

from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skshape._detection.steps import stretches as kernel
from tests import reference

N = 10
pytestmark = pytest.mark.parametrize("seed", range(12))


def draw(seed):
    """Values with steps and a slope, uneven times, and any noise."""
    rng = np.random.default_rng(seed)
    times = rng.uniform(0.5, 2, N).cumsum()
    jumps = rng.normal(0, 30, N) * (rng.random(N) < 0.2)
    values = rng.normal(size=N) + jumps.cumsum() + rng.normal(0, 2) * times
    noise = rng.uniform(0.2, 2, (5, N))
    noise[kernel.DECAY] = [0, rng.random(N), 1][seed % 3]
    noise[kernel.WHITE] *= seed % 4 > 0
    return values, times, noise


def covariance(noise):
    rows = noise[[kernel.WHITE, kernel.DECAY, kernel.KICK]]
    return reference.stretch_covariance(*rows, noise[kernel.START, 0])


def evidence(values, times, noise, start, stop):
    part = noise[:, start:stop]
    return reference.stretch_evidence(
        values[start:stop], times[start:stop], covariance(part),
        part[kernel.TYPICAL].mean(), kernel.PRIOR_WIDTH, kernel.PRIOR_DOF,
    )  # fmt: skip


def test_the_evidence_of_every_stretch_is_that_of_the_formula(seed):
    signal, spans = draw(seed), np.column_stack(np.triu_indices(N + 1, 1))
    expected = [evidence(*signal, *span) for span in spans]
    assert_allclose(kernel.fit_stretches(*signal, 0.0, spans)[:, 0], expected)


def test_without_pruning_the_partition_is_the_best_of_all(seed):
    signal = draw(seed)
    last_start, bounds = kernel.best_partition(*signal, 0.0, 1.0, 0.0), (N,)
    while bounds[0]:
        bounds = (last_start[bounds[0] - 1], *bounds)
    assert bounds == reference.best_partition(N, cache(partial(evidence, *signal)), 1)


def test_whitening_is_by_the_cholesky_factor_of_the_covariance(seed):
    values, _, noise = draw(seed)
    expected = np.linalg.solve(np.linalg.cholesky(covariance(noise)), values)
    assert_allclose(kernel.whiten(values[None], noise)[0], expected)


def test_steps_are_matched_through_the_inverse_covariance(seed):
    values, _, noise = draw(seed)
    precision, steps = np.linalg.inv(covariance(noise)), np.triu(np.ones((N, N)))
    white = kernel.whiten(values[None], noise)
    products, of_steps, of_spikes = kernel.match_steps(white, noise)
    assert_allclose(products[0], steps @ precision @ values)
    assert_allclose(of_steps, np.diag(steps @ precision @ steps.T))
    assert_allclose(of_spikes, np.diag(precision))

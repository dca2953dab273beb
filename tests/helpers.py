"""What several test files share."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from skshape._detection.binning import NO_WEIGHTS
from skshape._detection.samples import Samples

Z = np.array([0, 1, 3, 1, 0, 2, 0, 1.0])
K = np.array([0, 1, 2, 1, 0.0])
S = np.array([0.006032, 0, 5.016126, -0.426379, -0.674969, 0.192753, 0, 0.189959])
UNIFORM_KL = 2.57828014

needs_jit = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="too slow uncompiled")


def assert_scores(actual, expected, tolerance=None):
    """Equal within the promised tolerance, relative to max(1, |ln BF|)."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    tolerance = tolerance or (1e-3 if actual.dtype == np.float32 else 1e-6)
    assert actual.shape == expected.shape
    scale = np.fmax(1, abs(expected))
    np.testing.assert_allclose(actual / scale, expected / scale, rtol=0, atol=tolerance)


def run_python(code, cwd, **env):
    """Standard output of `code`, run in a fresh process."""
    environment = {**os.environ, **env}
    result = subprocess.run(
        [sys.executable, "-c", code],
        cwd=cwd,
        env=environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def as_stack(values):
    """One signal, image or volume as the steps of the search take it."""
    return np.array(values, np.float32, ndmin=4)


def as_samples(values, weights=None):
    """The same with its weights, in white noise of 1."""
    stack, one = as_stack(values), np.ones(1)
    weights = NO_WEIGHTS if weights is None else as_stack(weights)
    locations = np.arange(float(stack.shape[-1]))[None]
    planes = np.zeros(stack.shape[:2], np.float32)
    return Samples(stack, weights, weights, locations, one, 0 * one, 0 * one, planes)


def field(seed, shape=(100, 100)):
    """Spots to find, among as many faint ones that the rules would list too."""
    rng = np.random.default_rng(seed)
    grid = np.mgrid[10 : shape[0] - 5 : 16, 10 : shape[1] - 5 : 16].reshape(2, -1).T
    centers = rng.permutation(grid + rng.uniform(-3, 3, grid.shape))
    rows, columns = np.indices(shape)
    image = rng.normal(size=shape)
    for k, (y, x) in enumerate(centers):
        spot = np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 4.5)
        image += (6 if k % 2 else 40) * spot
    return image, centers[::2]

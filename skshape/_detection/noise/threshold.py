"""How high the maxima of pure noise get."""

import math

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit_in_place

LOWEST, HIGHEST = 1.0, 8.0
"""The thresholds that are possible, in standard deviations. Above 8 no real noise is
Gaussian enough for the formula to matter, and below 1 the formula fails."""

HALVINGS = 12
"""Of that range, which leave a five-hundredth of a standard deviation."""

MOST_LOG_VARIANCE = 0.02
"""Of a noise level: that of 50 values. Beyond it, the expansion below overshoots."""


def rice_threshold(size: NDArray, roughness: NDArray, count: float) -> NDArray:
    """The height z, in standard deviations, above which noise has `count` maxima.

    This is Rice's formula, extended to a box by the expected Euler characteristic
    (Adler and Taylor 2007):

        count = Phi(-z) + sum over d of L_d He_{d-1}(z) exp(-z^2 / 2) / (2 pi)^((d+1)/2)

    L_d sums the products of d of the box's sides, each times its `roughness`: the
    standard deviation of the slope along it. There are never more maxima than there are
    samples that high. Each row of `roughness` gets a threshold.
    """
    thresholds = np.empty(len(roughness))
    _solve(size, roughness, count, thresholds)
    return thresholds


@jit_in_place
def _solve(size: NDArray, roughness: NDArray, count: float, out: NDArray) -> None:
    root = math.sqrt(2 * np.pi)
    for k in range(len(out)):
        r0, r1, r2 = roughness[k, 0], roughness[k, 1], roughness[k, 2]
        a, b, c = size[0] * r0 / root, size[1] * r1 / root, size[2] * r2 / root
        # A top lies between samples, at a mean squared offset of 1/12 on each axis. The
        # nearest sample is lower by a share of roughness ** 2 / 2 times that.
        to_top = 1 + (r0 * r0 + r1 * r1 + r2 * r2) / 2 / 12
        low, high = LOWEST, HIGHEST
        for _ in range(HALVINGS):
            z = (low + high) / 2
            top, tail = z * to_top, math.erfc(z / math.sqrt(2)) / 2
            terms = (
                a + b + c + (a * b + a * c + b * c) * top + a * b * c * (top * top - 1)
            )
            maxima = tail + terms * math.exp(-top * top / 2) / root
            if min(maxima, size[0] * size[1] * size[2] * tail) > count:
                low = z
            else:
                high = z
        out[k] = high


def for_skewed_noise(threshold: NDArray, skew: NDArray) -> NDArray:
    """The height that noise of this skewness passes as seldom.

    It is taken for a gamma variate, whose cube root is about normal (Wilson and
    Hilferty 1931).
    """
    return (
        threshold * (1 + skew * threshold / 6 + (skew * threshold) ** 2 / 108)
        - skew / 6
    )


def for_estimated_level(threshold: NDArray, log_variance: NDArray) -> NDArray:
    """The threshold for a noise level whose logarithm has this variance.

    A height over an estimated level has Student's distribution; this is the first
    term of its quantile's expansion.
    """
    log_variance = np.minimum(log_variance, MOST_LOG_VARIANCE)
    return threshold * (1 + (threshold**2 + 1) * log_variance / 2)

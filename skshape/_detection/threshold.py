"""How high the maxima of pure noise get."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import eval_hermitenorm, ndtr

THRESHOLDS = np.linspace(8, 1, 701)
"""The thresholds that are possible, in standard deviations. Above 8 no real noise is
Gaussian enough for the formula to matter, and below 1 the formula fails."""

MOST_LOG_VARIANCE = 0.02
"""Of a noise level: that of 50 values. Beyond it, the expansion below overshoots."""


def rice_threshold(shape: tuple[int, ...], roughness: NDArray, count: float) -> float:
    """The height z, in standard deviations, above which noise has `count` maxima.

    This is Rice's formula, extended to a box by the expected Euler characteristic
    (Adler and Taylor 2007):

        count = Phi(-z) + sum over d of L_d He_{d-1}(z) exp(-z^2 / 2) / (2 pi)^((d+1)/2)

    L_d sums the products of d of the box's sides, each times its `roughness`: the
    standard deviation of the slope along it. There are never more maxima than there are
    samples that high.
    """
    # The coefficients of (x + side_1) (x + side_2) ... are L_0 = 1, L_1, L_2, ...
    sizes = np.poly(-np.multiply(shape, roughness))
    # A top lies between samples, at a mean squared offset of 1/12 on each axis. The
    # nearest sample is lower by a share of roughness ** 2 / 2 times that.
    top = THRESHOLDS * (1 + np.sum(roughness**2) / 2 / 12)
    maxima = ndtr(-THRESHOLDS)
    for d, size in enumerate(sizes[1:], start=1):
        density = eval_hermitenorm(d - 1, top) * np.exp(-top * top / 2)
        maxima = maxima + size * density / (2 * np.pi) ** ((d + 1) / 2)
    maxima = np.maximum.accumulate(
        np.minimum(maxima, np.prod(shape) * ndtr(-THRESHOLDS))
    )
    return float(np.interp(np.log(count), np.log(maxima), THRESHOLDS))


def widened(threshold: float, log_variance: NDArray) -> NDArray:
    """The threshold for a noise level whose logarithm has this variance.

    A height over an estimated level has Student's distribution; this is the first
    term of its quantile's expansion.
    """
    log_variance = np.minimum(log_variance, MOST_LOG_VARIANCE)
    return threshold * (1 + (threshold**2 + 1) * log_variance / 2)

"""How high the maxima of pure noise get."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import eval_hermitenorm, ndtr

THRESHOLDS = np.linspace(8, 1, 141)
"""The thresholds that are possible, in standard deviations. Above 8 no real noise is
Gaussian enough for the formula to matter, and below 1 the formula fails."""

_TAILS = ndtr(-THRESHOLDS)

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
    sizes = np.ones(1)  # the coefficients of (x + side_1) (x + side_2) ... are the L_d
    for side in shape * roughness:
        sizes = np.convolve(sizes, [1, side])
    # A top lies between samples, at a mean squared offset of 1/12 on each axis. The
    # nearest sample is lower by a share of roughness ** 2 / 2 times that.
    top = THRESHOLDS * (1 + roughness @ roughness / 2 / 12)
    d = np.arange(1, len(sizes))
    terms = (
        sizes[1:] / (2 * np.pi) ** ((d + 1) / 2) @ eval_hermitenorm(d[:, None] - 1, top)
    )
    maxima = _TAILS + terms * np.exp(-top * top / 2)
    maxima = np.maximum.accumulate(np.minimum(maxima, math.prod(shape) * _TAILS))
    return float(np.interp(math.log(count), np.log(maxima), THRESHOLDS))


def widened(threshold: float, log_variance: NDArray) -> NDArray:
    """The threshold for a noise level whose logarithm has this variance.

    A height over an estimated level has Student's distribution; this is the first
    term of its quantile's expansion.
    """
    log_variance = np.minimum(log_variance, MOST_LOG_VARIANCE)
    return threshold * (1 + (threshold**2 + 1) * log_variance / 2)

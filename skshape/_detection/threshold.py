"""How high the maxima of pure noise get."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import eval_hermitenorm, ndtr


def rice_threshold(shape: tuple[int, ...], roughness: NDArray, count: float) -> float:
    """The height, in standard deviations, above which noise has `count` maxima.

    This is Rice's formula, extended to a box on several axes by the expected Euler
    characteristic (Adler and Taylor 2007). `roughness` is the standard deviation of
    the slope along each axis. There are never more maxima than samples that high.
    """
    z = np.linspace(8, 1, 701)
    sizes = np.poly(-np.multiply(shape, roughness))  # of the box's edges, faces, inside
    maxima = ndtr(-z)
    top = z * (1 + np.sum(roughness**2) / 24)  # which lies between the samples
    for d, size in enumerate(sizes[1:], start=1):
        density = eval_hermitenorm(d - 1, top) * np.exp(-top * top / 2)
        maxima = maxima + size * density / (2 * np.pi) ** ((d + 1) / 2)
    maxima = np.maximum.accumulate(np.minimum(maxima, np.prod(shape) * ndtr(-z)))
    return float(np.interp(np.log(count), np.log(maxima), z))


def widened(threshold: float, variance: NDArray) -> NDArray:
    """The threshold for a noise level whose logarithm has this `variance`.

    A height over an estimated level has Student's distribution; this is the first
    term of its quantile's expansion.
    """
    return threshold * (1 + (threshold**2 + 1) * np.minimum(variance, 0.02) / 2)


def sandwich_factor(scatter: NDArray) -> NDArray:
    """By how much a peak's standard error exceeds that of Gaussian noise.

    `scatter` is the sandwich standard error, from the peak's own residuals, over the
    model's. For N counts on a background of b those are sqrt(N) and sqrt(b), and
    their mean gives the variance-stabilised statistic 2 (sqrt(N) - sqrt(b)). A lone
    count or an outlier then has a height of 2 at most, whatever its size.
    """
    return np.maximum((1 + scatter) / 2, 1)

"""What the residuals of a fit say of each of its peaks."""

import math

from numpy.typing import NDArray

from skshape._kernels.jit import merged_part, part
from skshape._kernels.short_rows import dot
from skshape._kernels.window import Window, Work, whiten

COST = 0  # chi-square in the group's window, with the priors
SNR = 1  # the amplitude over its ERROR
ERROR = 2  # of the amplitude, if the position and the width were known
SCATTER = 3  # the sandwich error over that one
EXCESS = 4  # chi-square under the peak, less its number of samples
ALONG, ACROSS = 5, 6  # the whitened data's lengths along the peak, and at right angles
COUNT = 7  # of the samples that have weight
N_REPORTED = 8

UNDER_PEAK = 0.01
"""The share of its height above which a sample lies under a peak."""

LEAST_KEPT = 1e-3
"""Of a sample's noise, in its residual. A peak on one sample would leave none."""


@merged_part
def report_on(
    amplitudes: NDArray, prior_cost: float, window: Window, work: Work, report: NDArray
) -> None:
    """Report on peaks that are off the target, and whose shapes are in `work.rows`."""
    white = work.target
    cost = whiten(white, window, work) + dot(white, white, window.n_samples)
    for p in range(len(report)):
        for m in range(window.n_samples):
            work.spare[m] = work.rows[p, m]
            work.rows[p, m] *= math.sqrt(work.weights[m] * window.precision)
        whiten(work.spare, window, work)
        weights = work.weights[: window.n_samples]
        _report_one(amplitudes[p], work.rows[p], work.spare, white, weights, report[p])
        report[p, COST] = cost + prior_cost


@part
def _report_one(
    amplitude: float,
    shape: NDArray,
    influence: NDArray,
    white: NDArray,
    weights: NDArray,
    out: NDArray,
) -> None:
    """All arrays are in noise levels. `white` is the residual, less the terms.

    `influence` is the `shape` less the terms: each sample's part in the amplitude.
    """
    n = len(weights)
    information, along = dot(shape, influence, n), dot(shape, white, n)
    norm, across = dot(influence, influence, n), dot(influence, white, n)
    top = count = 0.0
    for m in range(n):
        top = max(top, abs(shape[m]))
        count += 1.0 if weights[m] > 0 else 0.0
    information, norm = max(information, 1e-300), math.sqrt(norm)
    left = along / information  # 0, unless the peak was not fitted

    sandwich = chance = excess = 0.0
    for m in range(n):
        kept = max(1 - shape[m] * influence[m] / information, LEAST_KEPT)
        error, weight = white[m] - left * influence[m], influence[m] / kept
        sandwich += weight * weight * (error * error - kept)
        chance += 2 * (weight * influence[m]) * (weight * influence[m])
        excess += white[m] * white[m] - 1 if abs(shape[m]) > UNDER_PEAK * top else 0.0
    sandwich -= math.sqrt(chance)  # its own standard error, in Gaussian noise
    out[ERROR] = 1 / math.sqrt(information)
    out[SNR] = abs(amplitude + left) * math.sqrt(information)
    out[SCATTER] = math.sqrt(max(1 + sandwich / information, 0.0))
    out[EXCESS], out[COUNT] = excess, count
    out[ALONG] = amplitude * norm + across / norm
    out[ACROSS] = math.sqrt(max(dot(white, white, n) - (across / norm) ** 2, 0.0))

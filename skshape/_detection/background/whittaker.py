"""The smoother of Whittaker (1923), as Eilers (2003) solves it.

It minimises sum of w (y - z)^2 + sum of length^(2 order) (that difference of z)^2,
and so follows waves that are longer than 2 pi `length`.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded


def penalty_bands(lengths: NDArray, order: int) -> NDArray:
    """The second sum's matrix for lines along the last axis, as its lower bands.

    Those lie on a new first axis. The lines stay apart if they are joined end to end.
    """
    taps, count = np.diff(np.eye(order + 1), order)[:, 0], lengths.shape[-1] - order
    stiffness = lengths[..., 1 : 1 + max(count, 0)] ** (2 * order)
    bands = np.zeros((order + 1, *lengths.shape))
    for lag in range(order + 1 if count > 0 else 0):
        for k in range(order + 1 - lag):
            bands[lag, ..., k : k + count] += taps[k] * taps[k + lag] * stiffness
    return bands


def solve(penalty: NDArray, weights: NDArray, weighted: NDArray) -> NDArray:
    """z for each line, given its `penalty_bands`, w, and w times y."""
    system = penalty.reshape(len(penalty), -1).copy()
    system[0] += weights.ravel() + 1e-14 * system[0]  # which keeps it definite
    z = solveh_banded(system, weighted.ravel(), True, lower=True, check_finite=False)
    return z.reshape(weights.shape)

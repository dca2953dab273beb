"""The spread of Gaussian noise, measured so that peaks in it matter little."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

CLIP = 3.0
"""Standard deviations beyond which a value is not noise: Gaussian noise loses 0.3%."""

MEDIAN_ABSOLUTE = ndtri(0.75)
"""The median absolute value of Gaussian noise, in standard deviations."""

QUANTILE = 0.35
"""Of the absolute values. Peaks may fill the rest without moving it much."""

_QUANTILE_SIZE = ndtri(0.5 + QUANTILE / 2)

LOG_VARIANCE_OF_QUIET = (
    2 * np.pi * QUANTILE * (1 - QUANTILE) * np.exp(_QUANTILE_SIZE**2)
) / _QUANTILE_SIZE**2
"""The variance of ln(quiet_spread ** 2), times the number of independent values."""


def quiet_spread(values: NDArray) -> float:
    """The standard deviation that a low quantile of the absolute values implies."""
    sizes = abs(values).ravel()
    rank = int(QUANTILE * sizes.size)
    return float(np.partition(sizes, rank)[rank] / _QUANTILE_SIZE)

"""The spread of Gaussian noise, measured so that peaks in it matter little."""

from typing import Any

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
    sizes.partition(rank)
    return float(sizes[rank] / _QUANTILE_SIZE)


def median(values: NDArray) -> Any:
    """`np.median` of all of one or more finite values, in a tenth of its time.

    NumPy partitions with vector instructions only if it is asked for a single rank.
    """
    middle = values.size // 2
    parted = np.partition(values, middle, axis=None)
    return (
        parted[middle]
        if values.size % 2
        else (parted[:middle].max() + parted[middle]) / 2
    )


def medians_along(values: NDArray, axis: int) -> NDArray:
    """The same along a short axis, for which a sort is quickest."""
    rising, length = np.sort(values, axis), values.shape[axis]
    return (rising.take((length - 1) // 2, axis) + rising.take(length // 2, axis)) / 2

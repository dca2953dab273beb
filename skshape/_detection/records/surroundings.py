"""What a person needs to see around a position in order to judge it."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.records.record import CheckedRecord
from skshape._validation.parameters import Sigma

REACH_IN_SIGMAS = {1: 12, 2: 6}
"""To each side, in a signal and in anything else: the peak, and ground beside it."""

LEAST_REACH = 7
"""In samples. Fewer would not show the noise."""


def in_order(record: CheckedRecord, positions: NDArray) -> tuple[NDArray, NDArray]:
    """The data sorted along any coordinate, and the positions as indices into them."""
    if record.axis is None:
        return record.data, positions
    values = record.axis.values
    rising = values.argsort(kind="stable")[: np.isfinite(values).sum()]
    indices = np.interp(positions, values[rising], np.arange(len(rising)))
    return record.data[rising], indices


def window(record: CheckedRecord, sigma: Sigma) -> tuple[int, ...]:
    """The shape of a cut-out. Of a volume it holds one plane."""
    shape = record.data.shape
    sigmas = np.broadcast_to(record.from_length(sigma, "sigma"), len(shape))
    reach = REACH_IN_SIGMAS[min(len(shape), 2)] * sigmas / record.step
    reach = np.minimum(np.maximum(reach, LEAST_REACH), shape).astype(int)
    reach[:-2] = 0
    return tuple((2 * reach + 1).tolist())

"""The names of a feature matrix's columns, such as ``area_26.65``."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MOST_DECIMALS = 17
"""They tell any two floats near 1 apart."""


def feature_names(features: Sequence[str], positions: NDArray, sigma: float) -> NDArray:
    """Each feature at each position, whose last digit is no coarser than `sigma`."""
    if positions.dtype.kind in "mM":
        places = [str(time).replace(" ", "_") for time in positions]
    else:
        places = _distinct_numbers(positions, max(int(np.ceil(-np.log10(sigma))), 0))
    return np.array([f"{name}_{at}" for name in features for at in places], object)


def _distinct_numbers(positions: NDArray, least_decimals: int) -> list[str]:
    rows = positions if positions.ndim == 2 else positions[:, None]
    for decimals in range(least_decimals, least_decimals + MOST_DECIMALS):
        places = ["_".join(f"{value:z.{decimals}f}" for value in row) for row in rows]
        if len(set(places)) == len(places):
            break
    return places

"""Labels that cannot be meant as they stand: outside the data, or with swapped axes."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from skshape.metrics import match_positions

CHANCE_MATCHES = 5
"""Positions, which may lie on peaks by chance."""

REACHES = (1, 1 / 3)
"""Shares of the tolerance. In a crowd, both orders match within all of it."""

_SWAPPED = (
    "Their axes seem swapped: give (row, column), not (x, y). In a table, X counts "
    "columns and Y rows, while axis-0 and position_0 count along the first axis."
)


def check_inside(
    positions: NDArray,
    extent: NDArray,
    margin: float,
    name: str,
    shape: tuple[int, ...],
) -> None:
    """Raise if a position lies more than `margin` outside 0 to `extent`."""

    def n_outside(positions: NDArray) -> int:
        is_beyond = (positions < -margin) | (positions > extent + margin)
        return int(is_beyond.any(axis=1).sum())

    if n_outside(positions) == 0:
        return
    cure = "Are they these data's, and in samples or on the coordinate?"
    if any(n_outside(other) == 0 for other in _other_orders(positions)):
        cure = _SWAPPED
    raise ValueError(
        f"{n_outside(positions)} of the {len(positions)} positions in {name} lie "
        f"outside the data, of shape {shape}. {cure}"
    )


def check_on_peaks(
    true: Sequence[NDArray], peaks: Sequence[NDArray], tolerance: float
) -> None:
    """Raise if far more positions lie on peaks with their axes in another order.

    Both lists have an entry for each record. In a square image swapped positions stay
    inside, so `check_inside` misses them.
    """

    def n_on_peaks(by_record: Sequence[NDArray], reach: float) -> int:
        return sum(
            len(match_positions(positions, found, reach * tolerance)[0])
            for positions, found in zip(by_record, peaks, strict=True)
        )

    for swapped in zip(*map(_other_orders, true), strict=True):
        for reach in REACHES:
            n_given, n_swapped = n_on_peaks(true, reach), n_on_peaks(swapped, reach)
            if n_swapped >= 2 * n_given + CHANCE_MATCHES:
                raise ValueError(
                    f"{n_given} of the {sum(map(len, true))} positions lie on a peak, "
                    f"and {n_swapped} would in the other order. {_SWAPPED}"
                )


def _other_orders(positions: NDArray) -> Iterator[NDArray]:
    """With the last two axes reversed, then the last three, and so on."""
    for n in range(2, positions.shape[1] + 1):
        yield np.hstack([positions[:, :-n], np.fliplr(positions[:, -n:])])

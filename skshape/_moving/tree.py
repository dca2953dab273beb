"""For each pixel, the greatest sum along the tracks that pass it at the middle time.

Frames that are close in time need only a coarse grid of travels. So the time is cut
into periods, and the travels are pooled in cells. Each cell sums each period once, and
each of its tracks then adds up only those partial sums.
"""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit_in_place
from skshape._moving.plan import Plan

AT_ONCE = 4
"""Rows that one loop adds up. The number of periods is a multiple of it."""

TILE = (64, 1024)
"""Pixels whose partial sums fit the cache."""


@dataclass(frozen=True)
class Tree:
    """Shifts are whole pixels. The tracks are in the order of their cells."""

    frames: NDArray  # in the order of time
    periods: NDArray  # where each starts among those, and the last ends
    cells: NDArray  # the same for the cells among the tracks
    coarse: NDArray  # (cells, frames, 2): each frame's shift in a partial sum
    fine: NDArray  # (tracks, periods, 2): that of each partial sum, from 0 on

    @classmethod
    def make(cls, plan: Plan) -> Self:
        """With as many periods as make the fewest additions."""
        frames = plan.phases.argsort()
        phases, choices = plan.phases[frames], AT_ONCE * np.arange(1, 9)
        count = choices[np.argmin(choices + 2 * len(phases) / choices**plan.ndim)]
        period = np.minimum((phases + 1 / 2) * count, count - 1).astype(int)
        periods = period.searchsorted(np.arange(count + 1))
        middles = np.bincount(period, phases, count) / np.maximum(np.diff(periods), 1)

        keys = np.floor(plan.travels / plan.step / count + 1 / 2 / count)
        cell = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        travels = plan.travels[cell.argsort(kind="stable")]
        cells = np.r_[0, np.bincount(cell).cumsum()]
        centers = np.add.reduceat(travels, cells[:-1]) / np.diff(cells)[:, None]
        fine = np.rint(travels[:, None] * middles[:, None]).astype(int)
        least = np.minimum.reduceat(fine, cells[:-1])
        within = np.rint(centers[:, None] * (phases - middles[period])[:, None])
        coarse = within.astype(int) + least[:, period]
        return cls(
            frames, periods, cells, coarse, fine - least.repeat(np.diff(cells), 0)
        )

    @property
    def margins(self) -> NDArray:
        """On each axis, the pixels that a tile needs to either side."""
        return abs(self.coarse).max(axis=(0, 1)) + self.fine.max(axis=(0, 1))

    def best_sums(self, layers: NDArray, corner: NDArray, shape: NDArray) -> NDArray:
        """For a tile of the layers, which go on around it for the `margins`."""
        best = np.full(shape, np.iinfo(np.int16).min, np.int16)
        room = shape + self.fine.max(axis=(0, 1))
        parts = np.empty((len(self.periods) - 1, *room), np.int16)
        _search(
            layers, self.frames, self.periods, self.cells, self.coarse + corner,
            self.fine, parts, np.empty(shape[1], np.int16), best,
        )  # fmt: skip
        return best


def tiles(shape: tuple[int, ...]) -> list[tuple[NDArray, NDArray]]:
    """The corner and the shape of each."""
    starts = [range(0, n, size) for n, size in zip(shape, TILE, strict=True)]
    corners = np.array(list(itertools.product(*starts)))
    return [(corner, np.minimum(TILE, shape - corner)) for corner in corners]


@jit_in_place
def _search(
    layers: NDArray,
    frames: NDArray,
    periods: NDArray,
    cells: NDArray,
    coarse: NDArray,
    fine: NDArray,
    parts: NDArray,
    total: NDArray,
    best: NDArray,
) -> None:
    for cell in range(len(cells) - 1):
        for period in range(len(parts)):
            for i in range(parts.shape[1]):
                part = parts[period, i]
                for k in range(len(part)):
                    part[k] = 0
                for n in range(periods[period], periods[period + 1]):
                    y, x = coarse[cell, n, 0], coarse[cell, n, 1]
                    row = layers[frames[n], y + i, x:]
                    for k in range(len(part)):
                        part[k] += row[k]
        for i in range(len(best)):
            for track in range(cells[cell], cells[cell + 1]):
                _raise_row(best[i], parts, i, fine[track], total)


@inline
def _raise_row(
    best: NDArray, parts: NDArray, i: int, shifts: NDArray, total: NDArray
) -> None:
    """To the sums of one track, where those are greater."""
    for p in range(0, len(parts), AT_ONCE):
        a = parts[p, i + shifts[p, 0], shifts[p, 1] :]
        b = parts[p + 1, i + shifts[p + 1, 0], shifts[p + 1, 1] :]
        c = parts[p + 2, i + shifts[p + 2, 0], shifts[p + 2, 1] :]
        d = parts[p + 3, i + shifts[p + 3, 0], shifts[p + 3, 1] :]
        if len(parts) == AT_ONCE:
            for k in range(len(best)):
                best[k] = max(best[k], np.int16(a[k] + b[k] + c[k] + d[k]))
        elif p == 0:
            for k in range(len(best)):
                total[k] = a[k] + b[k] + c[k] + d[k]
        elif p + AT_ONCE < len(parts):
            for k in range(len(best)):
                total[k] += a[k] + b[k] + c[k] + d[k]
        else:
            for k in range(len(best)):
                best[k] = max(best[k], np.int16(total[k] + a[k] + b[k] + c[k] + d[k]))

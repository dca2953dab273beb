"""One panel of a scan, drawn so that it stays readable at any size."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.plot._common import MARK

# By the number of axes: the longest side and the most marks that a panel shows well.
_LONGEST = {1: 10_000, 2: 600}
_MOST_MARKS = {1: 60, 2: 300}
_CLOSE_UP = "#e69f00"


def close_up(shape: tuple[int, ...], marks: NDArray) -> list[slice]:
    """The part around the middle mark, if the whole is too long or too crowded."""
    ndim = len(shape)
    if max(shape) <= _LONGEST[ndim] and len(marks) <= _MOST_MARKS[ndim]:
        return []
    share = _MOST_MARKS[ndim] / 4 / max(len(marks), 1)
    side = min((share * math.prod(shape)) ** (1 / ndim), _LONGEST[ndim] / 3)
    center = np.divide(shape, 2)
    if len(marks):
        center = marks[abs(marks - np.median(marks, axis=0)).sum(axis=1).argmin()]
    sides = np.minimum(math.ceil(side) + 1, shape)
    starts = np.clip(center - sides / 2, 0, shape - sides).astype(int)
    return [slice(a, a + n) for a, n in zip(starts, sides, strict=True)]


def draw_curve(
    ax: Any, x: NDArray, values: NDArray, marks: NDArray, span: slice, color: str
) -> None:
    """Of many samples, only the least and greatest of each stretch can be seen."""
    index = np.arange(span.start, span.stop)
    marks = marks[(marks >= span.start - 0.5) & (marks <= span.stop - 0.5)]
    numbers = as_numbers(x[span])
    at, height = (np.interp(marks, index, v) for v in (numbers, values[span]))
    if len(index) > _LONGEST[1]:
        starts = np.linspace(0, len(index), _LONGEST[1] // 4, endpoint=False, dtype=int)
        ends = [f.reduceat(values[span], starts) for f in (np.fmin, np.fmax)]
        line = np.repeat(numbers[starts], 2), np.ravel(ends, "F")
        alpha = 0.4  # so that marks show on the band
    else:
        line, alpha = (numbers, values[span]), 1
    ax.plot(*line, color=color, alpha=alpha, linewidth=0.7)
    _mark(ax, at, height, 36, len(marks) / _MOST_MARKS[1])
    format_axis(ax, x)


def format_axis(ax: Any, x: NDArray) -> None:
    """Fit the horizontal axis to what is drawn, and write times as such."""
    ax.margins(x=0)
    if x.dtype.kind in "mM":
        dates = require("matplotlib.dates")
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(maxticks=8))
        formatter = dates.ConciseDateFormatter(locator, show_offset=x.dtype.kind == "M")
        if x.dtype.kind == "m":
            formatter = dates.DateFormatter("%H:%M:%S")
        ax.xaxis.set_major_formatter(formatter)


def as_numbers(x: NDArray) -> NDArray:
    """Times count in days, as on matplotlib's axes."""
    if x.dtype.kind == "m":
        x = np.datetime64(0, "s") + x
    return (
        require("matplotlib.dates").date2num(x)
        if x.dtype.kind == "M"
        else x.astype(float)
    )


def shade(ax: Any, ends: NDArray) -> None:
    """Show where a signal's close-up is."""
    ax.axvspan(*as_numbers(ends), color=_CLOSE_UP, alpha=0.5, zorder=4)


def grey_range(plane: NDArray, marks: NDArray) -> tuple[float, float]:
    """Limits that show a typical mark, however bright the brightest spots are."""
    known = plane[~np.isnan(plane)]
    levels = np.quantile(known if len(known) else [0, 1], [0.005, 0.5, 0.999])
    low, middle, high = levels
    at = np.clip(np.rint(marks), 0, np.subtract(plane.shape, 1)).astype(int)
    heights = plane[tuple(at.T)] - middle
    if np.any(heights > 0):
        high = min(high, middle + 3 * np.median(heights[heights > 0]))
    return low, high


def draw_plane(
    ax: Any,
    plane: NDArray,
    marks: NDArray,
    part: list[slice],
    *,
    is_signed: bool = False,
    **style: Any,
) -> Any:
    """Of many pixels, the greatest of each block: a mean would wash small spots out.

    If the values are signed, that is the one farthest from zero.
    """
    rows, columns = part
    pixels = plane[rows, columns]
    longest = max(pixels.shape)
    block = math.ceil(longest / _LONGEST[2])
    for axis, n in enumerate(pixels.shape):
        starts = np.arange(0, n, block)
        low, high = (f.reduceat(pixels, starts, axis) for f in (np.fmin, np.fmax))
        pixels = np.where(is_signed & (-low > high), low, high)
    first = np.array([rows.start, columns.start]) - 0.5
    last = np.array([rows.stop, columns.stop]) - 0.5
    bottom, right = first + block * np.array(pixels.shape)
    image = ax.imshow(pixels, extent=(first[1], right, bottom, first[0]), **style)
    y, x = marks[((marks >= first) & (marks <= last)).all(axis=1)].T
    _mark(ax, x, y, np.clip(2e4 / longest, 30, 120), len(x) / _MOST_MARKS[2])
    ax.set(xlim=(first[1], last[1]), ylim=(last[0], first[0]))
    return image


def outline(ax: Any, rows: slice, columns: slice) -> None:
    """Show where an image's close-up is."""
    corner = columns.start - 0.5, rows.start - 0.5
    size = columns.stop - columns.start, rows.stop - rows.start
    style = {"fill": False, "color": _CLOSE_UP, "linewidth": 1.5, "zorder": 4}
    ax.add_patch(require("matplotlib.patches").Rectangle(corner, *size, **style))


def _mark(ax: Any, x: NDArray, y: NDArray, size: float, crowding: float) -> None:
    """Rings, or dots where rings would hide the data."""
    if crowding <= 1:
        ax.scatter(
            x, y, size, facecolors="none", edgecolors=MARK, linewidths=0.8, zorder=3
        )
    else:
        ax.scatter(x, y, max(12 / crowding, 0.8), MARK, linewidths=0, zorder=3)

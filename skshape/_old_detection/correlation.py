"""The correlation of data with a filter's kernel, up to their ends.

A kernel is nearly a sum of a few products of lines, which are quick to apply one axis
at a time. One that is not, or is very long, is applied by FFTs.
"""

import itertools
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from skshape._kernels.sums import run_passes
from skshape._old_detection.robust import median

NEGLIGIBLE_PART = 1e-3
"""Of the kernel's norm: a lesser product is left out, and a millionth of its power."""

CHUNK_SIZE = 2**14
"""Sums that go through all the passes together, so that they stay in the cache."""

FFT_TAPS = {1: 400, 2: 500, 3: 1500}
"""Taps for each sample that take as long as FFTs do, by the number of axes."""

BLOCK_SIZE = 2**16
"""Samples that are transformed at a time, so that they fit the cache."""

LEAST_BLOCK_REACHES = 8
"""A block is at least this many of the filter's reaches long; two of them are waste."""

CLEAR_SLOPE = 3.0
"""A slope at an end is clear if it is this many times the median deviation from it."""

MOST_SLOPES = 2**12
"""Differences at an end that are looked at for that."""


def correlate(values: NDArray, kernel: NDArray, dtype: type) -> NDArray:
    """The float32 response at each sample, from sums of this dtype."""
    padded = _extended(values, [length // 2 for length in kernel.shape], dtype)
    most_taps = FFT_TAPS[values.ndim]
    if dtype is np.float32 and sum(kernel.shape) < most_taps:
        lines = _Lines.split(kernel, NEGLIGIBLE_PART * np.linalg.norm(kernel))
        if lines.count_taps() < most_taps:
            return _by_lines(padded, lines, values.shape)
    return _by_fft(padded, kernel, np.array(values.shape))


class _Pass(NamedTuple):
    """Weighted sums of shifted copies of a flat array, as `run_passes` takes them."""

    plan: NDArray
    taps: NDArray
    offsets: NDArray
    source: NDArray | None  # None for the data
    out: NDArray


class _Lines(NamedTuple):
    """A kernel as a sum: each of `rest` times a row of `taps` along its last axis.

    A kernel of one axis has one row of taps, and no rest.
    """

    taps: NDArray
    rest: list["_Lines"]

    @classmethod
    def split(cls, kernel: NDArray, least: float) -> Self:
        """By singular values, without those below `least`."""
        if kernel.ndim == 1:
            return cls(kernel[None], [])
        matrix = kernel.reshape(-1, kernel.shape[-1])
        squares, lines = np.linalg.eigh(matrix.T @ matrix)
        taps = lines.T[squares >= min(least**2, squares[-1])]
        rest = (taps @ matrix.T).reshape(-1, *kernel.shape[:-1])
        return cls(taps, [cls.split(each, least) for each in rest])

    def count_taps(self) -> int:
        """The multiplications for each sample."""
        return self.taps.size + sum(each.count_taps() for each in self.rest)

    def passes(self, strides: list[int], out: NDArray) -> list[_Pass]:
        """Those that fill `out` with the sums over the windows that start at each."""
        count, length = self.taps.shape
        shifts = strides[-1] * np.arange(length)
        earlier, source = [], None
        if self.rest:
            room = len(out) + shifts[-1]
            source = np.empty(count * room, np.float32)
            for each, sums in zip(self.rest, source.reshape(count, -1), strict=True):
                earlier += each.passes(strides[:-1], sums)
            shifts = (room * np.arange(count)[:, None] + shifts).ravel()
        plan = np.array([[0, 1, 0, len(out), 0, len(shifts)]])  # one row, with all taps
        taps = self.taps.astype(np.float32).ravel()
        return [*earlier, _Pass(plan, taps, shifts, source, out)]


def _by_lines(padded: NDArray, lines: _Lines, shape: tuple[int, ...]) -> NDArray:
    """The sums run on across the ends of the padded rows, and are cut off there."""
    strides = [stride // padded.itemsize for stride in padded.strides]
    n_sums = int(np.subtract(shape, 1) @ strides) + 1
    chunk = np.empty(min(n_sums, CHUNK_SIZE), np.float32)
    passes, flat = lines.passes(strides, chunk), padded.ravel()
    sums = np.empty(shape[0] * strides[0], np.float32)
    for start in range(0, n_sums, len(chunk)):
        first = min(start, n_sums - len(chunk))  # the last overlaps the one before
        for plan, taps, offsets, source, out in passes:
            source = flat[first:] if source is None else source
            run_passes(plan, taps, offsets, source, source, out)
        sums[first : first + len(chunk)] = chunk
    return sums.reshape(-1, *padded.shape[1:])[tuple(map(slice, shape))].copy()


def _by_fft(padded: NDArray, kernel: NDArray, shape: NDArray) -> NDArray:
    half = np.array(kernel.shape) // 2
    longest = np.maximum(BLOCK_SIZE ** (1 / len(half)), LEAST_BLOCK_REACHES * half)
    steps = np.ceil(shape / np.ceil(shape / longest)).astype(int)
    size = [fft.next_fast_len(length, True) for length in steps + 2 * half]
    transfer = fft.rfftn(kernel.astype(padded.dtype), size).conj()
    out = np.empty(shape, np.float32)
    starts = [range(0, n, step) for n, step in zip(shape, steps, strict=True)]
    for start in itertools.product(*starts):
        source = padded[tuple(map(slice, start, start + steps + 2 * half))]
        product = fft.rfftn(source, size)
        product *= transfer
        response = fft.irfftn(product, size, overwrite_x=True)
        target = out[tuple(map(slice, start, start + steps))]
        target[...] = response[tuple(map(slice, target.shape))]
    return out


def _extended(values: NDArray, margins: list[int], dtype: type) -> NDArray:
    """`values` mirrored beyond their ends, but a clear slope runs on.

    Mirrored, a slope would make a peak or a dip at the end.
    """
    sizes = list(zip(values.shape, margins, strict=True))
    padded: NDArray = np.empty([length + 2 * margin for length, margin in sizes], dtype)
    inside = tuple(slice(margin, margin + length) for length, margin in sizes)
    padded[inside] = values
    for axis, (length, margin) in enumerate(sizes):
        # For each added sample, nearest first: the one that it copies, and how far off.
        added = np.arange(margin)
        copied = np.minimum(added % (2 * length), (-1 - added) % (2 * length))
        distances = added + 1 + copied
        lines = padded[(slice(None),) * (axis + 1) + inside[axis + 1 :]].swapaxes(
            axis, -1
        )
        for from_end in (lines, lines[..., ::-1]):
            near = from_end[..., margin : margin + min(margin, length)]
            from_end[..., margin - 1 :: -1] = near[..., copied]
            if slope := _clear_slope(near):
                from_end[..., margin - 1 :: -1] -= slope * distances
    return padded


def _clear_slope(lines: NDArray) -> float:
    """The median slope along the last axis; 0 if it is not clear."""
    lag = lines.shape[-1] // 2
    if not lag:
        return 0.0
    rises = (lines[..., lag : 2 * lag] - lines[..., :lag]).ravel()
    rises = rises[:: len(rises) // MOST_SLOPES + 1]
    rise = median(rises)
    is_clear = abs(rise) > CLEAR_SLOPE * median(abs(rises - rise))
    return float(rise / lag) if is_clear else 0.0

"""How large the filter's response is by chance, at each place.

The noise is a product of two maps. Differences between neighbouring samples are
many and nearly independent, so they tell finely how the noise varies across the
data. The response's own spread over that map tells what the noise's correlation
makes of it. A map whose blocks differ only by chance is replaced by its mean.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import (
    distance_transform_edt,
    map_coordinates,
    median_filter,
    uniform_filter,
)
from scipy.optimize import brentq

from skshape._kernels.extrema import clipped_rms

# The fewest and the most values in a block.
_DIFFERENCE_VALUES = (100, 400)
_RESPONSE_VALUES = (36, 100)
_EFFICIENCY = 0.75  # of `clipped_rms`
_CROWD_SKEW = 0.4  # Kelley's; noise stays below 0.25, and dense spectra above 0.5


class Blocks(NamedTuple):
    """Estimates at the centres of equal blocks that cover an array."""

    values: NDArray
    shape: tuple[int, ...]  # of that array
    variance: float  # of the logarithm of an estimate

    def at(self, positions: NDArray) -> NDArray:
        """Values at positions of shape (k, ndim), linear between the centres."""
        index = (positions + 0.5) * self.values.shape / self.shape - 0.5
        return map_coordinates(self.values, index.T, order=1, mode="nearest")

    def on(self, axes: list[NDArray]) -> NDArray:
        """`at` on the grid that has the given coordinates along each axis."""
        values = self.values
        for k, (axis, n) in enumerate(zip(axes, self.shape, strict=True)):
            count = values.shape[k]
            if count > 1:
                index = np.clip((axis + 0.5) * count / n - 0.5, 0, count - 1)
                low, share = index.astype(int), index % 1
                below, above = values.take(low, k), values.take(low + 1, k, mode="clip")
                values = below + (above - below) * np.expand_dims(
                    share, [*range(1, len(axes) - k)]
                )
        return np.broadcast_to(values, [len(axis) for axis in axes])

    def pooled(self, other_variance: float = 0.0) -> "Blocks":
        """One block, if these agree within their error; else them, as interpolated."""
        n, logs = self.values.size, np.log(self.values / np.median(self.values))
        chi2 = logs**2 / (self.variance + other_variance)
        if chi2.mean() < 1.5 + 3 / math.sqrt(n) and chi2.max() < 9 + 2.5 * math.log(n):
            mean = np.sqrt(np.mean(self.values**2, keepdims=True))
            return Blocks(mean, self.shape, self.variance / n)
        n_smoothed = sum(count > 1 for count in self.values.shape)
        return self._replace(variance=self.variance * (2 / 3) ** n_smoothed)


def white_noise(data: NDArray, least: float) -> Blocks:
    """The deviation of white noise with the data's differences; at least `least`.

    The differences cancel any slope: they are mixed ones, or second ones of a signal.
    """
    taps = [1, -2, 1] if data.ndim == 1 else [1, -1]
    spacing = np.full(data.ndim, 2 if data.ndim == 1 or data.size < 2**18 else 3)
    per_block = np.clip(data.size / spacing.prod() / 8, *_DIFFERENCE_VALUES)
    axes, counts = _lattice([n - len(taps) + 1 for n in data.shape], spacing, per_block)
    differences = data
    for k, axis in enumerate(axes):
        terms = [tap * differences.take(axis + i, k) for i, tap in enumerate(taps)]
        differences = sum(terms[1:], terms[0])
    level = _spread(differences, counts) / np.linalg.norm(taps) ** data.ndim
    level = np.maximum(level, max(least, 1e-9 * np.median(level)))
    # Where pixels are repeated, mixed differences vanish by chance and tell nothing.
    if data.ndim > 1 and level.min() < 1e-6 * level.max():
        level[...] = level.min()

    # Smooth noise makes the estimates worse, which shows from block to block.
    bends = np.concatenate(
        [np.diff(np.log(level), 2, k).ravel() for k in range(data.ndim)]
    )
    observed = np.median(bends**2) / 0.455 / 6 if len(bends) else 0.0
    variance = min(max(observed, 0.5 / _EFFICIENCY / per_block), 0.02)
    return Blocks(level, data.shape, variance).pooled()


class Noise:
    """The spread of one response map, and the threshold that goes with it.

    The table `fitted` has the peaks that have been taken off the `data`.
    """

    def __init__(
        self,
        response: NDArray,
        white: Blocks,
        core: NDArray,
        data: NDArray,
        fitted: NDArray,
    ) -> None:
        self._white = white
        per_block = np.clip(response.size / np.prod(1.25 * core) / 8, *_RESPONSE_VALUES)
        axes, counts = _lattice([n - 1 for n in response.shape], 1.25 * core, per_block)
        lattice, level = np.ix_(*axes), white.on(axes)
        values = response[lattice] / level
        # Noise is seldom much bluer than white; the floor guards short data.
        ratio = Blocks(np.maximum(_spread(values, counts), 0.7), response.shape, 0.0)
        self.roughness = _roughness(response, axes, white, ratio, 1 / core)

        spacing = np.divide(response.shape, values.shape)
        overlap = np.minimum(spacing * self.roughness / math.sqrt(math.pi), 1).prod()
        self.n_independent = max(np.isfinite(values).sum() * overlap, 1.0)
        dof = self.n_independent / math.prod(counts)
        spread = _allow_for_peaks(ratio, fitted, dof)
        # What is left in a crowd of lines is mostly more of them, not noise.
        most = 1.5 * _quiet(spread)
        if spread.max() > most and np.any(fitted["snr"] > 2 * fitted["threshold"]):
            crowded = _is_crowded(data[lattice], level, counts)
            spread[crowded] = spread[crowded].clip(max=most)
        ratio = Blocks(spread, ratio.shape, 0.5 / _EFFICIENCY / dof)
        self._ratio = ratio.pooled(white.variance)

    @property
    def least(self) -> float:
        """A lower bound on `at`."""
        return self._white.values.min() * self._ratio.values.min()

    @property
    def quiet_ratio(self) -> float:
        """The response's spread over the white noise, where that is low."""
        return _quiet(self._ratio.values)

    def at(self, positions: NDArray) -> NDArray:
        """Standard deviation of the response at positions of shape (k, ndim)."""
        return self._white.at(positions) * self._ratio.at(positions)

    def threshold(self, shape: tuple[int, ...], false_alarms: float) -> float:
        """The height, in noise levels, of the last of so many maxima in an array.

        This is the expected Euler characteristic of a smooth Gaussian field (Rice's
        formula on one axis), with Student's tail for the error of the noise level.
        """
        tries = self.roughness * shape / math.sqrt(2 * math.pi)
        error = self._ratio.variance + self._white.variance * (
            self._white.values.size > 1
        )
        dof = max(0.5 / error, 3)

        def excess(u: float) -> float:
            log_tail = -(dof + len(shape) - 1) / 2 * math.log1p(u * u / dof)
            log_count = np.log1p(tries * u).sum() - math.log(u * math.sqrt(2 * math.pi))
            return log_tail + log_count - math.log(false_alarms)

        low, high = 1.5, 1e6
        return (
            low
            if excess(low) < 0
            else high
            if excess(high) > 0
            else brentq(excess, low, high)
        )


def _quiet(ratios: NDArray) -> float:
    return np.sort(ratios, axis=None)[ratios.size // 10]


def _allow_for_peaks(ratio: Blocks, fitted: NDArray, dof: float) -> NDArray:
    """The spread of each block of `dof` values, with the noise that its peaks took."""
    edges = [(0, n) for n in ratio.shape]
    count = np.histogramdd(fitted["position"], ratio.values.shape, edges)[0]
    return ratio.values / np.sqrt(np.maximum(1 - 2 * count / dof, 0.4))


def _is_crowded(data: NDArray, white: NDArray, counts: list[int]) -> NDArray:
    """Whether each block of a lattice, with its neighbours, is a crowd of lines.

    Lines lie on one side of the running median. Noise, however smooth, lies on both,
    and a few lines in it do not move its deciles.
    """
    present, excess = np.isfinite(data), np.zeros(data.shape)
    excess[present] = data[present] - median_filter(data[present], 15)
    deciles = np.quantile(_by_block(excess / white, counts), [0.1, 0.9], axis=1)
    low, high = (uniform_filter(decile.reshape(counts), 5) for decile in deciles)
    return abs(high + low) > _CROWD_SKEW * (high - low)


def _by_block(values: NDArray, counts: list[int]) -> NDArray:
    """A row for each block."""
    split = np.column_stack([counts, np.floor_divide(values.shape, counts)]).ravel()
    order = [*range(0, len(split), 2), *range(1, len(split), 2)]
    return values.reshape(split).transpose(order).reshape(math.prod(counts), -1)


def _roughness(
    response: NDArray,
    axes: list[NDArray],
    white: Blocks,
    ratio: Blocks,
    default: NDArray,
) -> NDArray:
    """Along each axis, the arc cosine of the correlation of neighbouring values."""
    axes = [axis[:: math.ceil(len(axis) / 8000 ** (1 / len(axes)))] for axis in axes]
    noise, whole = white.on(axes) * ratio.on(axes), [1] * len(axes)
    here, angles = response[np.ix_(*axes)] / noise, default.copy()
    for k in range(len(axes)):
        beside = response[np.ix_(*(a + (i == k) for i, a in enumerate(axes)))] / noise
        difference, total = (
            _spread(v, whole).item() for v in (beside - here, beside + here)
        )
        if difference:
            angles[k] = 2 * math.atan2(difference, total)
    return angles


def _lattice(
    shape: list[int], spacing: NDArray, per_block: float
) -> tuple[list[NDArray], list[int]]:
    """Indices along each axis, about `spacing` apart, and how many blocks they fill."""
    points = np.maximum(shape / np.maximum(spacing, 1), 1)
    counts = np.ones(len(shape), int)
    for rank, k in enumerate(np.argsort(points)):  # a thin axis leaves more to the rest
        counts[k] = max(round(points[k] / per_block ** (1 / (len(shape) - rank))), 1)
        per_block /= points[k] / counts[k]
    sizes = (points // counts * counts).astype(int)
    axes = [
        ((np.arange(m) + 0.5) * n / m).astype(int)
        for n, m in zip(shape, sizes, strict=True)
    ]
    return axes, counts.tolist()


def _spread(values: NDArray, counts: list[int]) -> NDArray:
    """Root mean square in each block without its outliers and NaNs.

    A block with too few values takes the result of the nearest that has enough.
    """
    rows = np.ascontiguousarray(_by_block(abs(values), counts))
    rows.sort(axis=1)
    spread, n_values = (v.reshape(counts) for v in clipped_rms(rows))
    poor = n_values < n_values.max() / 2
    if not poor.any():
        return spread
    return spread[tuple(distance_transform_edt(poor, return_indices=True)[1])]

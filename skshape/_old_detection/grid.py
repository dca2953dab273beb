"""Putting a record on the even grid that the search needs, and the way back."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from skshape._execution.tiles import Region
from skshape._old_detection.axis import Axis
from skshape._old_detection.record import CheckedRecord
from skshape._old_detection.rows import Measured
from skshape._validation.data import computed, copy_into

FINE_BINS_PER_SIGMA = 8
"""Samples are merged only as long as this many bins remain to a sigma. Such bins widen
a peak by less than a thousandth."""

WIDEST_BIN = 2
"""In sigmas. Where samples usually lie farther apart, the grid is made finer than they
are, so that a narrow peak can still be seen where they happen to lie close."""

COARSE_BINS_PER_SIGMA = 2
"""Of a grid for a quick search: the fewest on which a peak's width can be fitted."""

LONGEST_GAP = 64
"""In sigmas. Longer gaps are cut to this, so that a year between two nights costs
nothing. It is twice the reach, 4 widths, of the widest peak, which is 8 sigma wide."""

LEAST_SIGMA_AT_GAPS = 8
"""In bins. On the fine grid, gaps are kept as if sigma were at least this, since an
array template may reach much farther than its sigma says."""

BORDER_SHIFT = 1e-6
"""In bins. A sample on the border of two goes to the lower, however it was rounded."""

OFFSET_PRECISION = 1e-6
"""In bins. Offsets are rounded to this, so that an even coordinate has none at all."""


@dataclass(frozen=True)
class Grid:
    """Data on an even grid, as the search takes them."""

    data: NDArray
    noise: NDArray | None = None
    offsets: NDArray | None = (
        None  # of a binned signal's samples from the grid, in bins
    )
    is_noise_known: bool = True  # if not, `noise` only says how the samples compare

    @property
    def layers(self) -> list[NDArray]:
        """Data, noise and offsets, as far as there are any. Offsets come with noise."""
        return [a for a in (self.data, self.noise, self.offsets) if a is not None]

    def __getitem__(self, region: Region) -> list[NDArray]:
        """That region of each layer."""
        return [layer[region] for layer in self.layers]


@dataclass(frozen=True)
class Gridded:
    """A record on an even grid, and where the grid's samples lie in the record.

    Without `places`, each sample of the grid is a block of `step` samples on each axis.
    """

    grid: Grid
    step: float = 1.0  # of the grid, in the record's units
    places: NDArray | None = None  # of a binned signal's bins, in the record's units

    def to_grid(self, positions: NDArray) -> NDArray:
        """Where positions in the record lie on the grid."""
        if self.places is None:
            return (positions + 0.5) / self.step - 0.5  # sample 0 begins at -0.5
        return np.interp(positions, self.places, np.arange(len(self.places)))

    def to_record(self, measured: Measured, record: CheckedRecord) -> Measured:
        """What was measured on the grid, in the record's units and at its samples."""
        rows, baseline, factor = measured
        if record.axis and baseline is not None and factor is not None:
            at, bins = self.to_grid(record.axis.values), np.arange(len(baseline))
            baseline, factor = (np.interp(at, bins, a) for a in (baseline, factor))
        return Measured(self._rows_in_record(rows), baseline, factor)

    def _rows_in_record(self, rows: NDArray) -> NDArray:
        rows = rows.copy()
        rows["position"] = self.to_record_positions(rows["position"])
        for name in ("sigma", "sigma_error", "widths", "error"):
            rows[name] *= self.step
        for name in ("area", "area_error"):
            rows[name] *= self.step**self.grid.data.ndim
        return rows

    def to_record_positions(self, positions: NDArray) -> NDArray:
        """The reverse of `to_grid`."""
        if self.places is None:
            return (positions + 0.5) * self.step - 0.5
        nearest = np.round(positions).astype(int).clip(0, len(self.places) - 1)
        return self.places[nearest] + (positions - nearest) * self.step


def on_own_grid(record: CheckedRecord) -> Gridded:
    """The record at its own step. Only one with a coordinate has to be binned."""
    if record.axis is None:
        return Gridded(Grid(record.data, record.noise))
    return _in_bins(record, record.axis, record.step, LEAST_SIGMA_AT_GAPS)


def on_fine_grid(record: CheckedRecord, sigma: float) -> Gridded:
    """The record on a grid that loses nothing of peaks of this width."""
    if record.axis is None:
        return on_own_grid(record)
    samples_per_bin = max(sigma / FINE_BINS_PER_SIGMA // record.step, 1)
    bins_per_sample = np.ceil(record.step / sigma / WIDEST_BIN)
    step = record.step * (samples_per_bin / bins_per_sample)
    return _in_bins(record, record.axis, step, max(sigma / step, LEAST_SIGMA_AT_GAPS))


def on_coarse_grid(record: CheckedRecord, sigma: float) -> Gridded:
    """The record on the coarsest grid that shows peaks of this width."""
    samples_per_bin = max(sigma / COARSE_BINS_PER_SIGMA // record.step, 1)
    if record.axis:
        step = record.step * samples_per_bin
        return _in_bins(record, record.axis, step, sigma / step)
    if samples_per_bin == 1:
        return on_own_grid(record)
    return _in_blocks(record, int(samples_per_bin))


def _in_blocks(record: CheckedRecord, size: int) -> Gridded:
    """Weighted means in blocks of `size` samples on each axis."""
    values, weights = _values_and_weights(record)
    totals, block_weights = (
        _block_sums(values * weights, size),
        _block_sums(weights, size),
    )
    return Gridded(_weighted_means(record, totals, block_weights), float(size))


def _block_sums(array: NDArray, size: int) -> NDArray:
    """Sums over whole blocks: ``[1, 2, 3, 4, 5]`` in blocks of 2 gives ``[3, 7]``."""
    counts = [length // size for length in array.shape]
    whole_blocks = array[tuple(slice(count * size) for count in counts)]
    split_shape: list[int] = []
    for count in counts:
        split_shape += [count, size]
    within_a_block = tuple(range(1, len(split_shape), 2))
    return whole_blocks.reshape(split_shape).sum(axis=within_a_block)


def _in_bins(
    record: CheckedRecord, axis: Axis, step: float, sigma_in_bins: float
) -> Gridded:
    """A signal's weighted means in bins, each at its samples' mean coordinate.

    Bins are numbered along the coordinate. Those that hold a sample get an index on the
    grid, which is their number less the empty bins that were cut out of long gaps.
    """
    values, weights = _values_and_weights(record)
    has_place = np.isfinite(axis.values)
    values, weights = values[has_place], weights[has_place]
    positions = axis.values[has_place] / step

    sample_bins = np.floor(positions + 0.5 - BORDER_SHIFT)
    bins, bin_of_sample = np.unique(sample_bins, return_inverse=True)
    indices = _with_short_gaps(bins, np.ceil(sigma_in_bins * LONGEST_GAP))
    sample_indices = indices[bin_of_sample]

    bin_weights = np.bincount(sample_indices, weights)
    totals = np.bincount(sample_indices, weights * values)
    total_offsets = np.bincount(sample_indices, weights * (positions - sample_bins))
    offsets = total_offsets / np.where(bin_weights > 0, bin_weights, 1)
    offsets = np.round(offsets / OFFSET_PRECISION) * OFFSET_PRECISION

    grid = replace(_weighted_means(record, totals, bin_weights), offsets=offsets)
    return Gridded(grid, step, _bin_at_each_index(bins, indices) * step)


def _with_short_gaps(bins: NDArray, longest: float) -> NDArray:
    """Indices for rising bins: ``[0, 1, 900]`` at most 4 apart give ``[0, 1, 5]``."""
    return np.r_[0, np.minimum(np.diff(bins), longest).cumsum()].astype(int)


def _bin_at_each_index(bins: NDArray, indices: NDArray) -> NDArray:
    """The bin at every index of the grid. A gap is cut in its middle.

    The bins ``[0, 1, 900]`` at ``[0, 1, 4]`` give ``[0, 1, 2, 899, 900]``.
    """
    every_index = np.arange(indices[-1] + 1)
    ranks = np.interp(every_index, indices, np.arange(len(indices)))
    nearest = np.round(ranks).astype(int)
    cut_out_before = bins - indices
    return every_index + cut_out_before[nearest]


def _values_and_weights(record: CheckedRecord) -> tuple[NDArray, NDArray]:
    """The values and their inverse variances, both 0 where a sample is missing."""
    values = copy_into(np.empty(record.data.shape), computed(record.data))
    noise = np.ones(values.shape)
    if record.noise is not None:
        copy_into(noise, computed(record.noise))
    is_present = np.isfinite(values) & np.isfinite(noise)
    return np.where(is_present, values, 0), np.where(is_present, noise, np.inf) ** -2.0


def _weighted_means(record: CheckedRecord, totals: NDArray, weights: NDArray) -> Grid:
    """Means and their standard errors, from each bin's sums; NaN in an empty bin."""
    weights = np.where(weights > 0, weights, np.nan)
    return Grid(
        totals / weights, weights**-0.5, is_noise_known=record.noise is not None
    )

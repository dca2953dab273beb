"""The even grid on which a record is searched, and the way back from it.

Wide peaks lose nothing in the means of bins, where time and memory follow the data
alone. Uneven samples go into bins too, each of which keeps its samples' mean place.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.binning import interpolated
from skshape._detection.peaks import on_three_axes
from skshape._detection.shapes import Shapes

BINS_PER_SIGMA = 2.5
"""The fewest for a Gaussian spot. One half as wide is still well sampled."""

BINS_PER_TABLED_SIGMA = 4
"""That for the other named templates, whose tables have so many points to a sigma."""

BINS_PER_SIGNAL_SIGMA = 8
"""That in a signal, which is cheap, and whose lines may differ much in width."""

LEAST_REACH = 6
"""Bins to either side that a window keeps, if the user has made it short."""

FEWEST_BINS = 12
"""On each axis, so that there is some background and noise to measure."""

WIDEST_BIN = 2
"""In sigmas. Where samples usually lie farther apart, the grid is made finer than they
are, so that a narrow peak can still be seen where they happen to lie close."""

LONGEST_GAP = 16
"""In the reaches of the widest window. Longer gaps are cut to this, so that a year
between two nights costs nothing. No peak reaches across it."""

BORDER_SHIFT = 1e-6
"""In bins. A sample on the border of two goes to the lower, however it was rounded."""


def bin_sizes(
    shapes: Shapes, shape: NDArray, narrowest: NDArray, least: float | None = None
) -> NDArray:
    """Samples to a bin on each axis, for peaks that are `narrowest` samples wide.

    They keep the `least` bins to that width, by default as many as a fit needs. A
    user's template may have fine detail, and keeps every sample.
    """
    if not shapes.is_smooth:
        return np.ones(3)
    if least is None:
        least = BINS_PER_SIGMA if shapes.is_flexible else BINS_PER_TABLED_SIGMA
        least = BINS_PER_SIGNAL_SIGMA if shapes.ndim == 1 else least
    window = shapes.reach * narrowest / LEAST_REACH
    sizes = np.minimum(np.minimum(narrowest / least, window), shape / FEWEST_BINS)
    sizes = np.maximum(np.floor(sizes), 1)
    if shapes.ndim == 2:  # square bins keep a spot's elongation and angle
        sizes[1:] = sizes[1:].min()
    return sizes


@dataclass(frozen=True)
class Grid:
    """Where the bins lie among the samples of a tile. Lengths count usual steps."""

    sizes: NDArray  # of a bin, on each axis
    bins: tuple[NDArray, ...]  # of each sample on each axis; -1 if it is in none
    centers: tuple[NDArray, ...]  # of the bins on each axis
    offsets: NDArray | None = None  # of uneven samples from those centres, in bins

    @classmethod
    def of_even(cls, shape: tuple[int, ...], sizes: NDArray) -> Self:
        """Whole bins, centred in the tile. At most half of one is left at an end."""
        bins, centers = [], []
        for length, size in zip(shape, sizes.astype(int).tolist(), strict=True):
            count, start = length // size, length % size // 2
            index = (np.arange(length) - start) // size
            index[start + count * size :] = -1
            bins.append(index)
            centers.append(start + (size - 1) / 2 + size * np.arange(count))
        return cls(sizes, tuple(bins), tuple(centers))

    @classmethod
    def of_uneven(cls, places: NDArray, size: float, shapes: Shapes) -> Self:
        """For a signal's samples at these rising places, in bins of about this size."""
        sigma = shapes.sigma[-1]
        if shapes.is_smooth:
            size /= np.ceil(1 / (WIDEST_BIN * sigma * min(shapes.scales[0], 1)))
        numbers = np.floor(places / size + 0.5 - BORDER_SHIFT)
        reach = shapes.reach[-1] * sigma * shapes.scales[-1] / size
        jumps = np.minimum(np.diff(numbers), np.ceil(LONGEST_GAP * reach))
        bins = np.r_[0, jumps.cumsum()].astype(int)
        # A gap is cut in its middle: each bin is numbered from the nearest sample.
        every = np.arange(bins[-1] + 1)
        nearest = np.interp(every, bins, np.arange(len(bins))).round().astype(int)
        centers = size * (every + (numbers - bins)[nearest])
        only = np.zeros(1, int)
        return cls(
            on_three_axes(np.array([size]), 1),
            (only, only, bins),
            (only, only, centers),
            places / size - numbers,
        )

    @property
    def is_plain(self) -> bool:
        """Whether each sample is a bin."""
        return self.offsets is None and self.sizes.max() == 1

    @property
    def blur(self) -> NDArray:
        """What the mean of a bin's samples adds to a squared width."""
        return np.maximum(self.sizes**2 - 1, 0) / 12

    def to_bins(self, positions: NDArray) -> NDArray:
        """Where positions among the samples lie on the grid."""
        at = np.empty(positions.shape)
        for axis, centers in enumerate(self.centers):
            nearest = np.interp(positions[:, axis], centers, np.arange(len(centers)))
            nearest = nearest.round().astype(int)
            offsets = (positions[:, axis] - centers[nearest]) / self.sizes[axis]
            at[:, axis] = nearest + offsets
        return at

    def to_samples(self, at: NDArray) -> NDArray:
        """The reverse of `to_bins`."""
        positions = np.empty(at.shape)
        for axis, centers in enumerate(self.centers):
            nearest = at[:, axis].round().astype(int).clip(0, len(centers) - 1)
            offsets = (at[:, axis] - nearest) * self.sizes[axis]
            positions[:, axis] = centers[nearest] + offsets
        return positions

    def put_peaks(self, peaks: NDArray) -> None:
        """Move given peaks onto the grid, in place."""
        if not self.is_plain:
            peaks["position"] = self.to_bins(peaks["position"])
            peaks["widths"] = np.sqrt(peaks["widths"] ** 2 + self.blur) / self.sizes

    def restore_peaks(self, peaks: NDArray) -> None:
        """Move them back. A bin's mean keeps a peak's area, but makes it wider."""
        if self.is_plain:
            return
        blurred = peaks["widths"] * self.sizes
        least = np.minimum(blurred**2, 1)  # noise may make it narrower than the blur
        widths = np.sqrt(np.maximum(blurred**2 - self.blur, least))
        for name in ("amplitude", "amplitude_error", "height", "contrast"):
            peaks[name] *= np.prod(blurred / widths, axis=1)
        peaks["widths"], peaks["position"] = widths, self.to_samples(peaks["position"])
        peaks["error"] *= self.sizes
        for name in ("area", "area_error"):
            peaks[name] *= self.sizes.prod()

    def at_samples(self, stack: NDArray) -> NDArray:
        """The bins' values at each sample, by straight lines."""
        if self.is_plain:
            return stack
        for axis, (bins, centers) in enumerate(
            zip(self.bins, self.centers, strict=True)
        ):
            if self.offsets is None or axis < 2:
                at = (np.arange(len(bins)) - centers[0]) / self.sizes[axis]
            else:
                at = bins + self.offsets
            stack = interpolated(stack, at, axis + 1)
        return stack

"""The areas of signals' peaks, by one plain recipe for every sample.

Each signal is moved onto the reference, where the peaks have fixed places and widths.
A stiff baseline is taken off, and their heights are fitted by linear least squares. A
peak then gets its share of what is left, which reaches farther the higher it
is. Nothing is decided for a single sample, so repeats agree as plain sums do.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

from skshape._detection.background.whittaker import penalty_bands, solve
from skshape._detection.binning import interpolated
from skshape._detection.drawing import draw
from skshape._detection.pairs import pairs_within
from skshape._detection.peaks import peak_table
from skshape._detection.shapes import Shapes

REACH = 16.0
"""Widths to which a peak is followed. A Lorentzian has 95% of its area within them."""

CORE = 4.0
"""Widths within which the first baseline does not rest on the data."""

CLAIM = 10.0
"""Times its height and a squared Lorentzian: a peak's claim on a sample, against the
noise level. So it reaches 4 widths at 15 noise levels, and 8 at 200."""

MOST_MISFIT, NOISE_RANGE = 1.5, 4.0
"""Lorentzians as high as the peaks, and noise levels, by which the data may differ from
the forms. More is a peak that has no column."""

RIDGE = 1e-6
"""Of a peak's own weight in the fit. It keeps two at one place from being singular."""

OFF_ERRORS, LEAST_WEIGHT = 2.0, 1e-6
"""Standard errors toward the peaks' side from which a cell hardly counts for the
baseline, and what any cell counts at the least."""

OFF_BIAS = 0.27
"""Standard errors by which such weights would lower the baseline in Gaussian noise."""

PASSES = 5
"""Of baseline and heights in turn."""

STIFFNESSES = (32.0, 16.0, 8.0, 4.0, 2.0)
"""In sigmas. The baseline follows waves that are 2 pi times as long."""

TOLERATED = 2.0
"""Times the least misfit of any baseline, that a stiffer one may have. Much of that
is the peaks' own wings, which the softest takes for baseline."""

TINY = np.finfo(float).tiny


class Signals(NamedTuple):
    """On the reference's bins, with the axes (samples, bins)."""

    values: NDArray
    stretch: NDArray  # of a bin in its sample, over its length in the reference
    noise: NDArray  # (samples, 1): see `coarse_noise`
    zero: NDArray | None  # (samples, 1): the user's baseline


class Recipe:
    """For peaks at these centres and of these widths, in bins."""

    def __init__(
        self,
        shapes: Shapes,
        centers: NDArray,
        widths: NDArray,
        length: int,
        sigma: float,
        sign: int,
    ) -> None:
        self.sign, self.sigma = sign, sigma
        self.borders = np.arange(0, length, max(int(sigma), 1))
        self.sizes = np.diff(self.borders, append=length)
        middles = self.borders + (self.sizes - 1) / 2
        self.in_cells = np.interp(np.arange(length), middles, np.arange(len(middles)))

        bell = shapes.bell[0, -1]
        places = np.arange(length)[:, None]
        peak, at = pairs_within(centers[:, None], REACH * bell * widths + 1, places)
        offsets = (at - centers[peak]) / widths[peak]

        def matrix(values: NDArray) -> sparse.csr_array:
            return sparse.csr_array((values, (peak, at)), (len(centers), length))

        wings = 1 / (1 + (offsets / bell) ** 2 / np.log(4))
        self.forms = matrix(_form(shapes, offsets))
        self.wings, self.claims = matrix(wings), matrix(CLAIM * wings**2)
        self.outside = np.ones(length)
        self.outside[at[abs(offsets) < CORE * bell]] = 0
        normal = self.forms @ self.forms.T
        ridge = sparse.diags_array(RIDGE * (normal.diagonal() + 1))
        self.solver = splu((normal + ridge).tocsc())

    def areas(self, signals: Signals, stiffness: float) -> NDArray:
        """With the axes (samples, peaks), in bins times the values' unit."""
        baseline = signals.zero
        if baseline is None:
            baseline = self._baseline(signals, stiffness)[0]
        net = (signals.values - baseline) * signals.stretch
        heights = self._heights(net)
        most = MOST_MISFIT * (abs(heights) @ self.wings) + NOISE_RANGE * signals.noise
        left = (net - heights @ self.forms).clip(-most, most)
        all_claims = abs(heights) @ self.claims + signals.noise
        shares = abs(heights) * ((left / all_claims) @ self.claims.T)
        return heights * self.forms.sum(axis=1) + shares

    def misfits(self, signals: Signals) -> NDArray:
        """For each sample and stiffness, the data's root mean square misfit."""
        return np.column_stack([self._baseline(signals, s)[1] for s in STIFFNESSES])

    def _heights(self, net: NDArray) -> NDArray:
        return self.solver.solve(self.forms @ net.T).T

    def _in_cells(self, values: NDArray) -> NDArray:
        return np.add.reduceat(values, self.borders, axis=1) / self.sizes

    def _baseline(self, signals: Signals, stiffness: float) -> tuple[NDArray, NDArray]:
        """Whittaker's smoother through what the peaks do not claim; and its misfit."""
        values, noise = signals.values, signals.noise
        ground = data = self._in_cells(values)
        lengths = np.full(data.shape, stiffness * self.sigma / self.sizes[0])
        penalty, error = penalty_bands(lengths, 2), noise / np.sqrt(self.sizes)
        weights = np.tile(self._in_cells(self.outside[None]), (len(values), 1))
        for _ in range(PASSES):
            weights = (
                weights / (weights.max(axis=1, keepdims=True) + TINY) + LEAST_WEIGHT
            )
            level = solve(penalty, weights, weights * ground)
            baseline = interpolated(level, self.in_cells, 1)
            heights = self._heights(values - baseline)
            free = self._in_cells(noise / (abs(heights) @ self.claims + noise))
            ground = self._in_cells(values - heights @ self.forms)
            z = (ground - level) / error
            toward = np.maximum(self.sign * z, 0) if self.sign else z
            weights = free / (1 + (toward / OFF_ERRORS) ** 2) ** 2
            is_beyond = self.sign * (level - data) > OFF_ERRORS * error
            weights[is_beyond], ground[is_beyond] = 1, data[is_beyond]
        misfit = np.vecdot(free, z**2) / free.sum(axis=1)
        return baseline + self.sign * OFF_BIAS * error[:, :1], np.sqrt(misfit)


def stiffest(misfits: NDArray) -> float:
    """The stiffest baseline that follows the samples nearly as well as any."""
    usual = np.median(misfits, axis=0)
    return STIFFNESSES[np.argmax(usual <= TOLERATED * usual.min())]


def _form(shapes: Shapes, offsets: NDArray) -> NDArray:
    """The template of height 1, so many widths from its centre."""
    peak, order = peak_table(1), offsets.argsort()
    peak["widths"], peak["amplitude"] = 1, 1
    values = np.zeros((1, 1, 1, len(offsets)), np.float32)
    draw(values, offsets[order][None], shapes.forms, peak, 1.0)
    return values.ravel()[order.argsort()].astype(float)

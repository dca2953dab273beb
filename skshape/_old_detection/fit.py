"""Generalised least squares on each group of overlapping peaks."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skshape._kernels import fit_report
from skshape._kernels import least_squares as kernel
from skshape._kernels import peaks as drawing
from skshape._kernels.canvas import draw
from skshape._kernels.extrema import join
from skshape._kernels.normal_equations import Priors
from skshape._kernels.pairs import pairs_within
from skshape._old_detection.noise import Noise
from skshape._old_detection.peaks import lengths, select
from skshape._old_detection.query import Query
from skshape._old_detection.samples import Samples
from skshape._old_detection.shapes import WIDEST, Shapes, as_volume, on_three_axes
from skshape._old_detection.spectrum import Spectrum

CLOSE = 0.75
"""Of the distance at which two windows touch: 6 sigma, where flanks still meet."""

GROUP_SIZE = 4
"""Peaks that are fitted together. A longer chain is fitted link by link."""

GROUP_WINDOW_RATIO = 2
"""Peaks whose windows differ by more are fitted apart. They hardly disturb each other,
and in the large window the narrow one would be judged by a coarser noise."""

WIDTH_PRIOR = 0.5
"""The spread of ln(width) about the scale that found a peak: `sigma` is meant to within
a factor of two."""

POSITION_PRIOR = 1.0
"""The spread, in sigmas, of a position about the one that the user gave. It keeps a
peak in its place in a frame where it is dark."""

FORM_PRIOR = 1.0
"""The spread of wings and tail about 0, which is about their whole range."""

NARROWEST = 1 / 3
"""Samples. A hot pixel then comes off whole, and leaves no sidelobes."""

NARROWEST_UNDERSAMPLED = 0.5
"""Of the finest scale, if that is below a sample. A star that is undersampled itself
must not shrink into one pixel."""

WIDEST_FIT = {1: 2 * WIDEST, 2: WIDEST, 3: WIDEST / 2}
"""Multiples of the largest scale, by the number of axes: a window's cost grows with
that power of its width."""

WINGS_RANGE = (-8, 0.99)
"""From a top that is nearly square to wings that are nearly a Lorentzian's."""

TAIL_RANGE = (-2, 2)
"""At 2, a peak rises within half a width and falls over several."""

WINGS_STRETCH = 0.5
"""By this much a window grows for the widest wings."""

WINDOW_STEPS = 2
"""Sizes of window to an octave. A small change of width then needs no new fit."""

SPECTRUM_POINTS = 256
"""Frequencies at which the compiled fit is told the noise's power."""

_POSITIONS = slice(drawing.POSITION, drawing.LOG_WIDTH)
_WIDTHS = slice(drawing.LOG_WIDTH, drawing.WINGS)


class Fitted(NamedTuple):
    """Peaks, and what the compiled fit reports of each."""

    peaks: NDArray
    report: NDArray  # its columns are named in `_kernels.fit_report`
    covariance: NDArray

    @property
    def cost(self) -> NDArray:
        """Chi-square in each one's window, with its priors."""
        return self.report[:, fit_report.COST]

    @property
    def misfit(self) -> NDArray:
        """That cost for each sample, or 1 if it is less."""
        return np.maximum(
            self.cost / np.maximum(self.report[:, fit_report.COUNT], 1), 1
        )


class Overlaps(NamedTuple):
    """Pairs of peaks whose windows overlap. Each is listed both ways round."""

    i: NDArray
    j: NDArray
    distance: NDArray  # over that at which the windows would just touch


@dataclass(frozen=True)
class Fitter:
    """Fits peaks, and keeps a residual from which they have all been taken off.

    That residual is the fitter's own, and the one array that changes in place.
    """

    samples: Samples
    residual: NDArray
    shapes: Shapes
    compiled: drawing.Shapes
    problem: kernel.Problem
    noise: Noise

    @classmethod
    def make(
        cls, query: Query, samples: Samples, noise: Noise, residual: NDArray
    ) -> Self:
        """The fitter for this noise. It takes `residual` over."""
        problem = pose(samples, query.shapes, query.degree, noise.spectrum)
        if query.are_placed:
            problem.priors.precision[_POSITIONS] = (
                1 / (POSITION_PRIOR * query.shapes.compiled.sigma) ** 2
            )
        compiled = query.shapes.on(residual.shape, samples.locations)
        fitter = cls(samples, residual, query.shapes, compiled, problem, noise)
        return fitter.freeing(query.vary)

    def freeing(self, vary: Collection[str]) -> Self:
        """The same, with "position" and "width" fixed unless they are in `vary`."""
        is_free = np.ones(drawing.N_FITTED, bool)
        is_free[_POSITIONS], is_free[_WIDTHS] = "position" in vary, "width" in vary
        priors = self.problem.priors._replace(is_free=is_free)
        return replace(self, problem=self.problem._replace(priors=priors))

    def ordinary(self) -> Self:
        """The same for white noise: ordinary least squares."""
        return replace(self, problem=self.problem._replace(excess=np.zeros(1)))

    def take_off(self, peaks: NDArray) -> None:
        """Subtract the peaks from the residual."""
        self._draw(peaks, -1.0)

    def put_back(self, peaks: NDArray) -> None:
        """Add the peaks to the residual again."""
        self._draw(peaks, 1.0)

    def exchange(self, old: NDArray, new: NDArray) -> None:
        """Have the `new` peaks off the residual, in place of the `old`."""
        self.put_back(old)
        self.take_off(new)

    def update(self, old: NDArray, new: NDArray) -> NDArray:
        """`exchange` for the rows whose parameters differ. Returns a mask of them."""
        differs = (old["parameters"] != new["parameters"]).any(axis=1)
        if differs.any():
            self.exchange(select(old, differs), select(new, differs))
        return differs

    def widths(self, peaks: NDArray) -> NDArray:
        """On each axis, the sigma of a Gaussian that is as wide as each peak."""
        return self.shapes.gaussian_sigma[peaks["kind"].astype(int)] * np.exp(
            peaks["log_width"]
        )

    def reaches(self, peaks: NDArray) -> NDArray:
        """Half of each peak's window. It grows in steps, with its width and wings."""
        if self.shapes.is_window_given:
            stretch = peaks["scale"][:, None]
        else:
            wings = WINGS_STRETCH * np.maximum(peaks["wings"], 0)
            by_form = np.log(1 + abs(peaks["tail"]) + wings)[:, None]
            octaves = np.maximum(peaks["log_width"] + by_form, 0) / np.log(2)
            stretch = np.exp2(np.rint(WINDOW_STEPS * octaves) / WINDOW_STEPS)
        return np.rint(self.shapes.reach * stretch).astype(int)

    def overlaps(self, peaks: NDArray) -> Overlaps:
        """The pairs whose windows overlap."""
        points = peaks["position"] / self.shapes.reach
        size = reduce(np.maximum, (self.reaches(peaks) / self.shapes.reach).T)
        i, j = pairs_within(points, 2 * size, points)  # the larger one finds the pair
        is_first = (size[i] > size[j]) | ((size[i] == size[j]) & (i < j))
        i, j = i[is_first], j[is_first]
        distance = lengths(points[i] - points[j]) / (size[i] + size[j])
        i, j, distance = (values[distance < 1] for values in (i, j, distance))
        return Overlaps(*map(np.concatenate, ([i, j], [j, i], [distance, distance])))

    def groups(self, peaks: NDArray) -> NDArray:
        """A label for each peak. The closest are joined first, up to a size."""
        i, j, distance = self.overlaps(peaks)
        labels = np.arange(len(peaks))
        if not len(i):
            return labels
        size = reduce(np.maximum, self.reaches(peaks).T)
        ratio = np.maximum(size[i], size[j]) / np.minimum(size[i], size[j])
        belong = (i < j) & (distance < CLOSE) & (ratio <= GROUP_WINDOW_RATIO)
        closest_first = np.column_stack([i, j])[belong][distance[belong].argsort()]
        join(closest_first, labels, np.ones(len(peaks), int), GROUP_SIZE)
        return labels

    def fit(self, peaks: NDArray, labels: NDArray) -> Fitted:
        """Fit the peaks that share a label together, the highest group first.

        Each group is fitted with all others taken off, and the residual follows. So
        the work grows with the number of peaks, however long a chain they form.
        """
        size = abs(peaks["amplitude"])
        group_size = np.zeros(labels.max(initial=0) + 1)
        np.maximum.at(group_size, labels, size)
        order = np.lexsort((-size, labels, -group_size[labels]))
        starts = np.flatnonzero(np.diff(np.concatenate([[-1], labels[order], [-1]])))
        ordered, back = select(peaks, order), order.argsort()
        new, report, covariance = self._fit(
            ordered, starts, ordered, starts, iterate=True, update=True
        )
        return Fitted(select(new, back), report[back], covariance[back])

    def instead(
        self, peaks: NDArray, others: NDArray, *, iterate: bool = True
    ) -> Fitted:
        """Try one or two `others` in place of each peak, on its window.

        The residual stays as it is. Without `iterate`, they are only reported on.
        """
        starts = np.arange(len(peaks) + 1)
        for_each = len(others) // max(len(peaks), 1)
        return self._fit(
            peaks, starts, others, for_each * starts, iterate=iterate, update=False
        )

    def without_wings(self, peaks: NDArray) -> Fitted:
        """Try the plain template in place of each peak that has wings or a tail."""
        plain = select(peaks)
        plain["wings"] = plain["tail"] = 0
        return self.instead(peaks, plain)

    def _draw(self, peaks: NDArray, factor: float) -> None:
        parameters = peaks["parameters"].copy()
        draw(as_volume(self.residual), self.compiled, parameters, factor)

    def _fit(
        self,
        old: NDArray,
        old_starts: NDArray,
        new: NDArray,
        new_starts: NDArray,
        *,
        iterate: bool,
        update: bool,
    ) -> Fitted:
        """Fit each group of `new` peaks in the windows of its `old` ones."""
        if not len(new):
            covariance = np.zeros((0, drawing.N_FITTED, drawing.N_FITTED))
            return Fitted(new, np.zeros((0, fit_report.N_REPORTED)), covariance)
        center, reach = np.round(old["position"]).astype(int), self.reaches(old)
        low = np.maximum(np.minimum.reduceat(center - reach, old_starts[:-1]), 0)
        high = np.maximum.reduceat(center + reach + 1, old_starts[:-1])
        high = np.minimum(high, self.residual.shape)
        parameters = new["parameters"].copy()
        prior_means = np.zeros(parameters.shape)
        prior_means[:, _WIDTHS] = np.log(new["scale"])[:, None]
        prior_means[:, _POSITIONS] = on_three_axes(new["anchor"], 0)
        groups = kernel.Groups(
            boxes=np.hstack([on_three_axes(low, 0), on_three_axes(high, 1)]),
            levels=self.noise.white_spread_at(old["position"][old_starts[:-1]]),
            old=old["parameters"].copy(),
            old_starts=old_starts,
            new=parameters,
            new_starts=new_starts,
            centers=prior_means,
        )
        report, covariance = kernel.fit_groups(
            as_volume(self.residual),
            self.problem,
            self.compiled,
            groups,
            iterate=iterate,
            update=update,
        )
        peaks = select(new)
        peaks["parameters"] = parameters
        peaks["fit_snr"] = report[:, fit_report.SNR]
        peaks["scatter"] = report[:, fit_report.SCATTER]
        peaks["extra_chi2"] = report[:, fit_report.EXCESS]
        return Fitted(peaks, report, covariance)


def pose(
    samples: Samples, shapes: Shapes, degree: int, spectrum: Spectrum
) -> kernel.Problem:
    """The polynomial under a peak, the noise, and what the parameters may be."""
    ndim = samples.values.ndim
    step = 2 ** spectrum.octaves[-1] / (SPECTRUM_POINTS - 1)
    frequencies = step * np.arange(SPECTRUM_POINTS)

    lower, upper = np.full((2, drawing.N_FITTED), [[-np.inf], [np.inf]])
    sigma, finest = shapes.compiled.sigma, shapes.scales[0]
    lower[_WIDTHS] = np.log(
        np.where(sigma * finest < 1, NARROWEST_UNDERSAMPLED * finest, NARROWEST / sigma)
    )
    upper[_WIDTHS] = np.log(WIDEST_FIT[ndim] * shapes.scales[-1])
    lower[drawing.WINGS], upper[drawing.WINGS] = WINGS_RANGE
    lower[drawing.TAIL], upper[drawing.TAIL] = TAIL_RANGE
    precision = np.zeros(drawing.N_FITTED)
    precision[_WIDTHS] = 1 / WIDTH_PRIOR**2
    precision[[drawing.WINGS, drawing.TAIL]] = 1 / FORM_PRIOR**2
    return kernel.Problem(
        weights=samples.volume_weights,
        powers=_monomials(ndim, degree),
        step=step,
        excess=spectrum(frequencies) / spectrum.white_power - 1,
        priors=Priors(lower, upper, precision, np.ones(drawing.N_FITTED, bool)),
    )


@cache
def _monomials(ndim: int, degree: int) -> NDArray:
    """Their exponents. Those that share one on the last axis are quicker together."""
    exponents = np.argwhere(np.ones(on_three_axes(np.full(ndim, degree + 1), 1)))
    exponents = exponents[exponents.sum(axis=1) <= degree]
    return np.ascontiguousarray(exponents[exponents[:, -1].argsort(kind="stable")])

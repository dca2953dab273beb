"""What is here: generalised least squares on each group of overlapping peaks."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection import constants
from skshape._detection.level import Level
from skshape._detection.noise import Noise
from skshape._detection.peaks import pairs_within, select
from skshape._detection.query import Query
from skshape._detection.samples import Samples
from skshape._detection.shapes import Shapes, as_volume, on_three_axes
from skshape._detection.spectrum import Spectrum
from skshape._kernels import least_squares as kernel
from skshape._kernels import peaks as drawing
from skshape._kernels.extrema import join

CLOSE = 0.75  # of the distance at which windows touch: 6 sigma, where flanks still meet


class Fitted(NamedTuple):
    """Peaks, and what the compiled fit reports of each."""

    peaks: NDArray
    report: NDArray
    covariance: NDArray


@dataclass(frozen=True)
class Fitter:
    """Fits peaks in a residual, from which they have all been taken off."""

    samples: Samples
    residual: NDArray
    shapes: Shapes
    compiled: drawing.Shapes
    problem: kernel.Problem
    level: Level  # of the noise's white part

    @classmethod
    def make(
        cls,
        query: Query,
        samples: Samples,
        residual: NDArray,
        locations: NDArray | None,
        noise: Noise,
    ) -> Self:
        """The fitter for this noise."""
        problem = cls.pose(samples, query.shapes, query.degree, noise.spectrum)
        compiled = query.shapes.on(residual.shape, locations)
        return cls(samples, residual, query.shapes, compiled, problem, noise.white)

    @staticmethod
    def pose(
        samples: Samples, shapes: Shapes, background: int, spectrum: Spectrum
    ) -> kernel.Problem:
        """The background's terms, the noise, and what the parameters may be."""
        ndim, sigma = samples.values.ndim, shapes.compiled.sigma
        frequencies, step = np.linspace(0, 2 ** spectrum.octaves[-1], 256, retstep=True)
        degrees = on_three_axes(np.full(ndim, background + 1), 1)
        powers = np.indices(tuple(degrees)).reshape(len(degrees), -1).T

        bounds = np.outer([-np.inf, np.inf], np.ones(drawing.N_FITTED))
        widths, (finest, *_) = slice(drawing.LOG_WIDTH, drawing.WINGS), shapes.scales
        # So narrow that a hot pixel is taken off whole, and leaves no sidelobes; but a
        # star that is undersampled itself must not shrink into one pixel.
        bounds[0, widths] = np.log(
            np.where(sigma * finest < 1, finest / 2, 1 / 3 / sigma)
        )
        bounds[1, widths] = np.log(
            shapes.scales[-1] * constants.WIDEST * 2 ** (2 - ndim)
        )
        bounds[:, drawing.WINGS], bounds[:, drawing.TAIL] = (-8, 0.99), (-2, 2)
        precision = np.zeros(drawing.N_FITTED)
        precision[widths], precision[drawing.WINGS :] = constants.WIDTH_PRIOR**-2, 1
        return kernel.Problem(
            samples.volume_weights,
            np.ascontiguousarray(powers[powers.sum(axis=1) <= background]),
            step,
            spectrum(frequencies) / spectrum.power[-1] - 1,
            bounds[0],
            bounds[1],
            precision,
        )

    def white(self) -> Self:
        """The same for white noise: ordinary least squares."""
        return replace(self, problem=self.problem._replace(excess=np.zeros(1)))

    def draw(self, peaks: NDArray, factor: float) -> None:
        """Add a multiple of the peaks to the residual."""
        parameters = peaks["parameters"].copy()
        drawing.draw(as_volume(self.residual), self.compiled, parameters, factor)

    def widths(self, peaks: NDArray) -> NDArray:
        """Each peak's sigma on each axis."""
        return self.shapes.sigma * np.exp(peaks["log_width"])

    def halves(self, peaks: NDArray) -> NDArray:
        """Half of each peak's window. It grows in steps, with its width and wings."""
        extra = 1 + abs(peaks["tail"]) + peaks["wings"].clip(0) / 2
        octaves = (peaks["log_width"] + np.log(extra)[:, None]) / np.log(2)
        stretch = np.exp2(np.round(2 * octaves.clip(0)) / 2)
        if self.shapes.is_fixed:
            stretch[:] = peaks["scale"][:, None]
        return np.round(self.shapes.reach * stretch).astype(int)

    def overlaps(self, peaks: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Ordered pairs whose windows overlap, and their distance over that limit."""
        points = peaks["position"] / self.shapes.reach
        size = np.maximum.reduce([*(self.halves(peaks) / self.shapes.reach).T])
        i, j = pairs_within(points, 2 * size, points)
        once = (size[i] > size[j]) | ((size[i] == size[j]) & (i < j))
        i, j = i[once], j[once]
        distance = np.linalg.norm(points[i] - points[j], axis=1) / (size[i] + size[j])
        i, j, distance = (values[distance < 1] for values in (i, j, distance))
        return np.r_[i, j], np.r_[j, i], np.r_[distance, distance]

    def groups(self, peaks: NDArray) -> NDArray:
        """A label for each peak. The closest are joined first, up to a size."""
        i, j, distance = self.overlaps(peaks)
        close, labels = (i < j) & (distance < CLOSE), np.arange(len(peaks))
        pairs = np.c_[i, j][close][distance[close].argsort()]
        join(pairs, labels, constants.GROUP_SIZE)
        return labels

    def fit(self, peaks: NDArray, labels: NDArray) -> Fitted:
        """Fit the peaks that share a label together, the highest first.

        Each group is fitted with all others taken off, and the residual follows. So
        the work grows with the number of peaks, however long a chain they form.
        """
        top, height = np.zeros(labels.max(initial=0) + 1), abs(peaks["amplitude"])
        np.maximum.at(top, labels, height)
        order = np.lexsort((-height, labels, -top[labels]))
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1, append=-2))
        old, back = select(peaks, order), order.argsort()
        new, report, covariance = self._fit(old, old, starts, 1, True, True)
        return Fitted(select(new, back), report[back], covariance[back])

    def instead(
        self, peaks: NDArray, others: NDArray, *, iterate: bool = True
    ) -> Fitted:
        """Try one or more `others` in place of each peak, on its window."""
        share = len(others) // max(len(peaks), 1)
        return self._fit(
            peaks, others, np.arange(len(peaks) + 1), share, iterate, False
        )

    def _fit(
        self,
        old: NDArray,
        new: NDArray,
        starts: NDArray,
        share: int,
        iterate: bool,
        update: bool,
    ) -> Fitted:
        center, half = np.round(old["position"]).astype(int), self.halves(old)
        low = np.minimum.reduceat(center - half, starts[:-1]).clip(0)
        high = np.maximum.reduceat(center + half + 1, starts[:-1])
        high = np.minimum(high, self.residual.shape)
        parameters = new["parameters"].copy()
        report, covariance = kernel.fit_groups(
            as_volume(self.residual), self.problem, self.compiled,
            np.c_[on_three_axes(low, 0), on_three_axes(high, 1)],
            self.level.at(old["position"][starts[:-1]])[0],
            old["parameters"].copy(), starts, parameters, share * starts,
            iterate, update,
        )  # fmt: skip
        peaks = select(new)
        peaks["parameters"] = parameters
        peaks["strength"] = report[:, kernel.STRENGTH]
        peaks["scatter"] = report[:, kernel.SCATTER]
        peaks["excess"] = report[:, kernel.EXCESS]
        return Fitted(peaks, report, covariance)

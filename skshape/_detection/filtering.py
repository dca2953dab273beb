"""The whitened matched filter, and how high noise gets in its response."""

import itertools
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

from skshape._detection import constants
from skshape._detection.level import Level
from skshape._detection.samples import Samples, patches
from skshape._detection.shapes import Shapes
from skshape._detection.spectrum import Spectrum, radial
from skshape._detection.threshold import rice_threshold, widened
from skshape._regression.model import polynomials


@dataclass(frozen=True)
class Filter:
    """The template over the noise's spectrum. It responds with a peak's amplitude."""

    kind: int
    scale: float
    kernel: NDArray
    sidelobes: NDArray  # its response around a peak of height 1
    spread: float  # of its response to the noise
    roughness: NDArray  # the spread of that response's slope on each axis, over its own
    mirrored: list[NDArray]  # its correlation with its mirror image, by axis and lag

    @classmethod
    def design(
        cls, shapes: Shapes, kind: int, scale: float, spectrum: Spectrum, degree: int
    ) -> Self:
        """The kernel is tapered, so that trouble in one place stays there.

        It is blind to a slope, and to a background of the given `degree`.
        """
        half, ndim = shapes.filter_reach(scale), len(shapes.sigma)
        template = shapes.draw(kind, scale, half)
        arcs = [
            np.cos(np.pi / 2 * (np.r_[-h : h + 1] / (h + 1)) ** 2) ** 2 for h in half
        ]
        taper = reduce(np.multiply.outer, arcs)
        terms = np.array([t.ravel() for t in polynomials(taper.shape, max(degree, 1))])
        weighted = terms * taper.ravel()

        def without_background(values: NDArray) -> NDArray:
            fitted = np.linalg.solve(weighted @ terms.T, weighted @ values.ravel())
            return taper * (values - (fitted @ terms).reshape(values.shape))

        size = [fft.next_fast_len(2 * n, True) for n in taper.shape]
        cycles = [*map(fft.fftfreq, size[:-1]), fft.rfftfreq(size[-1])]
        power = spectrum(radial(cycles, 2 * np.pi * shapes.sigma))
        sharp = fft.irfftn(fft.rfftn(without_background(template), size) / power, size)
        kernel = without_background(sharp[tuple(map(slice, taper.shape))])
        kernel /= np.vdot(kernel, template)

        transfer = fft.rfftn(kernel, size)
        covariance = fft.irfftn(abs(transfer) ** 2 * power, size)
        variance = covariance.flat[0]
        lag_one = covariance[tuple(np.eye(ndim, dtype=int))] / variance
        cross = fft.irfftn(transfer**2 * power, size) / variance
        mirrored = [
            np.moveaxis(cross, k, -1)[tuple(np.delete(2 * half, k))][2 * half[k] :: -1]
            for k in range(ndim)
        ]
        sidelobes = signal.correlate(template, kernel, "same", "fft")
        roughness = np.sqrt(2 - 2 * lag_one)
        return cls(kind, scale, kernel, sidelobes, variance**0.5, roughness, mirrored)

    def apply(self, values: NDArray, dtype: type) -> NDArray:
        """The response at each sample, by FFTs of blocks that fit the cache."""
        half, shape = np.array(self.kernel.shape) // 2, np.array(values.shape)
        length = np.maximum(constants.SAMPLE_SIZE ** (1 / len(half)), 2**3 * half)
        steps = np.ceil(shape / np.ceil(shape / length)).astype(int)
        size = [fft.next_fast_len(n, True) for n in steps + 2 * half]
        padded, out = extended(values, half, dtype), np.empty(shape, np.float32)
        transfer = fft.rfftn(self.kernel.astype(dtype), size).conj()
        for start in itertools.product(*map(range, 0 * steps, shape, steps)):
            product = fft.rfftn(
                padded[tuple(map(slice, start, start + steps + 2 * half))], size
            )
            product *= transfer
            block = out[tuple(map(slice, start, start + steps))]
            block[...] = fft.irfftn(product, size, overwrite_x=True)[
                tuple(map(slice, block.shape))
            ]
        return out

    def edge_gains(self, shape: tuple[int, ...]) -> list[NDArray]:
        """Along each axis, the response's spread inside the data over its spread there.

        It is less than 1 near an edge, where mirrored noise counts twice.
        """
        gains = []
        for n, mirrored in zip(shape, self.mirrored, strict=True):
            shared = np.zeros(n)
            shared[: len(mirrored) // 2] = mirrored[1::2][:n].clip(0)
            gains.append(1 / np.sqrt(1 + shared + shared[::-1]))
        return gains


def extended(values: NDArray, half: NDArray, dtype: type) -> NDArray:
    """`values` mirrored beyond their edges, but for a clear slope, which runs on."""
    padded: NDArray = np.pad(values.astype(dtype), np.c_[half, half], "symmetric")
    for axis, (n, h) in enumerate(zip(values.shape, half, strict=True)):
        lines, lag = np.moveaxis(padded, axis, -1), max(min(h, n) // 2, 1)
        beyond = np.arange(h)
        apart = beyond + 1 + np.pad(np.arange(n), (0, h), "symmetric")[:h]
        for side in (lines[..., : h + n], lines[..., h : 2 * h + n][..., ::-1]):
            edge = side[..., h : h + 2 * lag]
            rises = (edge[..., lag:] - edge[..., :lag]).ravel()
            rises = rises[:: len(rises) // constants.LEVEL_SAMPLES**2 + 1]
            rise = np.median(rises)
            if abs(rise) > constants.CLIP * np.median(abs(rises - rise)):
                side[..., h - 1 :: -1] -= rise / lag * apart
    return padded


@dataclass(frozen=True)
class Response:
    """A filter's response to the data, and how high noise would get."""

    filter: Filter
    values: NDArray  # times the gains, so that its noise is as even as the data's
    gains: list[NDArray]
    samples: Samples
    level: Level
    threshold: float

    @classmethod
    def make(
        cls,
        matched: Filter,
        filled: NDArray,
        samples: Samples,
        size: tuple[int, ...],
        count: float,
        is_crowd: bool,
    ) -> Self:
        """Filter the data, and set the threshold for `count` false alarms in `size`."""
        is_narrow = samples.white > constants.PRECISION  # then float32 will do
        values = matched.apply(filled, np.float32 if is_narrow else np.float64)
        gains = matched.edge_gains(values.shape)
        for axis, gain in enumerate(gains):
            np.moveaxis(values, axis, -1)[..., gain < 1] *= gain[gain < 1]
        if samples.weights:
            values *= np.sqrt(samples.weights.density)
        roughness = matched.roughness
        if values.ndim > 1 and not samples.weights:
            roughness = roughness * _anisotropy(values, roughness)
        spacing, least = np.maximum(1 / roughness, 1), samples.least**0.5
        floor = least * float(np.linalg.norm(matched.kernel))
        level = Level.measure(values, samples, spacing, floor)
        grid, variance = level.grid, level.variance
        if is_crowd:  # its own peaks swell the spread; only its pattern is kept
            share = min(matched.spread / np.median(grid), 1)
            grid = np.clip(matched.spread, grid * share, grid)
            variance = variance * share**2
        most = constants.LOCAL_EXCESS * matched.spread
        if grid.max() > most:  # a crowd in one place, unless the white noise rises too
            fine = Level.measure(samples.grain, samples, spacing, least).grid
            grid = np.minimum(grid, most * np.maximum(fine / np.median(fine), 1))
        level = replace(level, grid=grid, variance=variance)
        return cls(
            matched,
            values,
            gains,
            samples,
            level,
            rice_threshold(size, roughness, count),
        )

    def at(self, at: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """The amplitude at these samples, its standard error, and the threshold."""
        error, variance = self.level.at(at)
        weights, index = self.samples.weights, tuple(at.T)
        gain = np.prod([g[i] for g, i in zip(self.gains, index, strict=True)], axis=0)
        if weights:
            gain *= np.sqrt(weights.density[index] + constants.PRECISION)
        return (
            self.values[index] / gain,
            error / gain,
            widened(self.threshold, variance),
        )


def _anisotropy(response: NDArray, expected: NDArray) -> NDArray:
    """The response's roughness on each axis over the expected, if it is smoother.

    The spectrum is the same in all directions, but the noise of a scan is not.
    """
    parts = patches(response)
    size = np.mean(abs(parts)) + np.finfo(float).tiny
    slopes = [np.mean(abs(np.diff(parts, axis=k))) for k in range(1, parts.ndim)]
    ratio = np.divide(slopes, size * expected) + constants.PRECISION
    return (ratio / ratio.max()).clip(constants.SHARE)

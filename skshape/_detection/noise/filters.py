"""The whitened matched filters: each template and scale, over the noise's spectrum."""

import math
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from skshape._detection.drawing import draw
from skshape._detection.noise.bands import radial
from skshape._detection.noise.correlation import correlate
from skshape._detection.noise.spectrum import SHARPENING, Spectrum
from skshape._detection.peaks import peak_table
from skshape._detection.samples import PerFrame
from skshape._detection.shapes import LEAST_REACH, Shapes
from skshape._regression.model import polynomials

FILTER_WINDOWS = 4.0
"""Windows that a filter covers: it is then nine tenths as keen as an endless one."""

LARGE_FILTER = 2**14
"""Samples from which a filter is slow to design. It is then no longer than the data,
beyond which it would see only their mirror image."""

FFT_LENGTH = 1.5
"""In lengths of the kernel. Its correlations then do not wrap within its own reach."""


def filter_reach(shapes: Shapes, scale: float) -> NDArray:
    """Samples to either side that a filter covers."""
    stretch = scale * FILTER_WINDOWS ** (1 / shapes.ndim)
    return np.ceil(shapes.reach * shapes.sigma * stretch - 1e-9).astype(int)


class Templates(NamedTuple):
    """Each template at each scale, the narrowest first, on the box of the widest."""

    peaks: NDArray  # a row for each, with its kind and widths
    scales: NDArray
    values: NDArray  # (filters, samples)
    tapered: NDArray  # the transforms of those, once they are tapered and blind
    frame: "_Frame"

    @classmethod
    @lru_cache(4)
    def make(cls, shapes: Shapes, degree: int, size: tuple[float, ...]) -> Self:
        """For data of this size, under which a polynomial of this degree is fitted."""
        scales = np.repeat(shapes.scales, shapes.n_kinds)
        halves = np.array([filter_reach(shapes, scale) for scale in scales])
        if np.prod(2.0 * halves[-1] + 1) > max(math.prod(size), LARGE_FILTER):
            halves = np.minimum(
                halves, np.maximum(np.floor_divide(size, 2), LEAST_REACH).astype(int)
            )
        ndim, shape = shapes.ndim, tuple((2 * halves[-1] + 1).tolist())
        sigma = tuple(shapes.sigma[-ndim:].tolist())
        frame = _make_frame(
            tuple(map(tuple, halves[:, -ndim:].tolist())), sigma, max(degree, 1)
        )

        peaks = peak_table(len(scales))
        peaks["kind"] = np.arange(len(scales)) % shapes.n_kinds
        peaks["widths"] = [shapes.widths_at(scale) for scale in scales]
        peaks["position"], peaks["amplitude"] = halves[-1], 1
        peaks["frame"] = np.arange(len(peaks))
        stack = np.zeros((len(peaks), *shape), np.float32)
        draw(
            stack,
            np.tile(np.arange(float(shape[-1])), (len(peaks), 1)),
            shapes.forms,
            peaks,
            1.0,
        )
        values = stack.reshape(len(peaks), -1).astype(float)
        return cls(
            peaks,
            scales,
            values,
            frame.transform(frame.tapered_and_blind(values)),
            frame,
        )


@dataclass(frozen=True)
class Filters(PerFrame):
    """Kernels that respond to a peak of their template with its amplitude.

    Each array has the axes (frames, filters, ...).
    """

    kernels: NDArray  # each on three axes
    spread: NDArray  # the standard deviation of the response to the noise
    white_gain: NDArray  # that to white noise of spread 1
    skew_gain: NDArray  # the skewness of that, for a skewness of 1

    @classmethod
    def design(cls, templates: Templates, spectrum: Spectrum) -> Self:
        """A kernel's transform is the template's over the noise's power.

        It is then tapered, so that trouble in one place stays there, and made blind to
        a slope and to the polynomial under a peak.
        """
        frame = templates.frame
        power = np.exp(spectrum.log_at(frame.octaves))[:, None]
        own = spectrum.log_at(-np.log2(templates.scales))
        floor = np.exp(own).reshape(*own.shape, *[1] * len(frame.shape)) / SHARPENING
        kernels = frame.tapered_and_blind(
            frame.inverse(templates.tapered / np.maximum(power, floor))
        )
        kernels /= np.vecdot(kernels, templates.values)[..., None]
        transfer = frame.transform(kernels)
        densities = (transfer.real**2 + transfer.imag**2) * power * frame.shares
        squares = kernels * kernels
        white_gain = np.sqrt(squares.sum(axis=-1))
        shape = (1,) * (3 - len(frame.shape)) + frame.shape
        return cls(
            kernels.reshape(*white_gain.shape, *shape).astype(np.float32),
            np.sqrt(densities.reshape(*white_gain.shape, -1).sum(axis=-1)),
            white_gain,
            np.vecdot(squares, kernels) / white_gain**3,
        )

    def first(self) -> Self:
        """Only the first template, at the finest scale."""
        return type(self)(*(array[:, :1] for array in vars(self).values()))

    def respond(self, stack: NDArray) -> NDArray:
        """Each response at each sample. Beyond their ends, the data are mirrored."""
        return correlate(stack, self.kernels)


class _Frame(NamedTuple):
    """What a design needs that depends only on the kernels' shapes. Those are flat."""

    shape: tuple[int, ...]
    size: list[int]  # of the FFTs
    octaves: NDArray  # of their frequencies
    shares: NDArray  # of each frequency in a sum over all
    tapers: NDArray
    terms: NDArray  # the polynomials
    to_coefficients: NDArray  # of those, by least squares under each taper

    def tapered_and_blind(self, values: NDArray) -> NDArray:
        """`values`, faded toward their border, and orthogonal to the polynomials."""
        fitted = values[..., None, :] @ self.to_coefficients @ self.terms
        return self.tapers * (values - fitted[..., 0, :])

    def transform(self, values: NDArray) -> NDArray:
        """Their Fourier transforms."""
        boxes = values.reshape(*values.shape[:-1], *self.shape)
        return fft.rfftn(boxes, self.size, range(-len(self.size), 0))

    def inverse(self, transforms: NDArray) -> NDArray:
        """The reverse."""
        boxes = fft.irfftn(transforms, self.size, range(-len(self.size), 0))
        boxes = boxes[..., *map(slice, self.shape)]
        return boxes.reshape(*boxes.shape[: -len(self.size)], -1)


@lru_cache(8)
def _make_frame(
    halves: tuple[tuple[int, ...], ...], sigma: tuple[float, ...], degree: int
) -> _Frame:
    shape = tuple(2 * half + 1 for half in halves[-1])
    size = [fft.next_fast_len(int(FFT_LENGTH * length) + 1, True) for length in shape]
    cycles = [*map(fft.fftfreq, size[:-1]), fft.rfftfreq(size[-1])]
    frequency = radial([2 * np.pi * each for each in cycles], sigma)
    shares = np.where(cycles[-1] % 0.5 == 0, 1, 2) / math.prod(size)

    def taper(own: tuple[int, ...]) -> NDArray:
        outward = [
            (np.arange(n) - n // 2) / (half + 1)
            for n, half in zip(shape, own, strict=True)
        ]
        arcs = [np.cos(np.pi / 2 * u**2) ** 2 * (abs(u) < 1) for u in outward]
        return reduce(np.multiply.outer, arcs).ravel()

    tapers = np.array([taper(own) for own in halves])
    terms = np.array([term.ravel() for term in polynomials(shape, degree)])
    weighted = terms * tapers[:, None]
    to_coefficients = np.linalg.solve(weighted @ terms.T, weighted).swapaxes(1, 2)
    octaves = np.log2(np.maximum(frequency, np.finfo(float).tiny))
    return _Frame(shape, size, octaves, shares, tapers, terms, to_coefficients.copy())

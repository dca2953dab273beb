"""The whitened matched filter: the template over the noise's spectrum."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from skshape._old_detection.query import Query
from skshape._old_detection.spectrum import Spectrum, radial, to_octaves
from skshape._regression.model import polynomials

FFT_LENGTH = 1.5
"""In lengths of the kernel. Its correlations then do not wrap within its own reach."""


@dataclass(frozen=True)
class Filter:
    """A kernel that responds to a peak of one template and scale with its amplitude."""

    kind: int
    scale: float
    kernel: NDArray
    sidelobes: NDArray  # its response around a peak of height 1
    spread: float  # the standard deviation of its response to the noise
    roughness: NDArray  # that of the response's slope on each axis, over `spread`
    # Beyond an end of the data, the filter sees their mirror image. For each axis, this
    # is the correlation between the responses to the noise and to its image, at 0, 1/2,
    # 1, ... samples from the mirror.
    mirrored: list[NDArray]

    @classmethod
    def design(cls, query: Query, kind: int, scale: float, spectrum: Spectrum) -> Self:
        """The kernel's transform is the template's over the noise's power.

        It is then tapered, so that trouble in one place stays there, and made blind to
        a slope and to a polynomial of the query's degree.
        """
        shapes, degree = query.shapes, max(query.degree, 1)
        half = shapes.filter_reach(scale, query.size)
        template = shapes.draw(kind, scale, half)
        frame = _make_frame(template.shape, tuple(shapes.sigma), degree)
        size, own = frame.size, tuple(map(slice, template.shape))
        axes, power = range(-len(size), 0), spectrum.at_octaves(frame.octaves)

        both = np.array([template, frame.tapered_and_blind(template)])
        of_template, of_tapered = fft.rfftn(both, size, axes)
        kernel = frame.tapered_and_blind(fft.irfftn(of_tapered / power, size)[own])
        kernel /= np.vdot(kernel, template)

        transfer = fft.rfftn(kernel, size)
        # Mirroring conjugates a transform, so the second square has no conjugate.
        products = [
            transfer * transfer.conj() * power,
            transfer * transfer * power,
            transfer.conj() * of_template,
        ]
        covariance, with_mirrored, sidelobes = fft.irfftn(products, size, axes)
        variance = covariance.flat[0]
        with_next = covariance[tuple(np.eye(len(half), dtype=int))] / variance
        return cls(
            kind,
            scale,
            kernel,
            sidelobes=sidelobes[frame.around_zero],
            spread=np.sqrt(variance),
            roughness=np.sqrt(2 - 2 * with_next),
            mirrored=[with_mirrored[line] / variance for line in frame.from_mirror],
        )

    @cached_property
    def white_gain(self) -> float:
        """The spread of its response to white noise of spread 1."""
        return float(np.linalg.norm(self.kernel))

    def end_gains(self, shape: tuple[int, ...]) -> list[NDArray]:
        """Along each axis, the response's usual spread over its spread at each sample.

        It is less than 1 near an end of the data, where mirrored noise counts twice.
        """
        gains = []
        for length, mirrored in zip(shape, self.mirrored, strict=True):
            from_start = np.zeros(length)  # sample i is i + 1/2 from the mirror
            from_start[: len(mirrored) // 2] = np.maximum(mirrored[1::2][:length], 0)
            gains.append(1 / np.sqrt(1 + from_start + from_start[::-1]))
        return gains


class _Frame(NamedTuple):
    """What a design needs that depends only on the kernel's shape."""

    size: list[int]  # of the FFTs
    octaves: NDArray  # of their frequencies
    taper: NDArray
    terms: NDArray  # the polynomials, flat
    to_coefficients: NDArray  # of those, by least squares under the taper
    around_zero: tuple[NDArray, ...]  # the index of a correlation's lags within reach
    from_mirror: list[tuple]  # on each axis, that of a convolution's from its middle

    def tapered_and_blind(self, values: NDArray) -> NDArray:
        """`values`, faded toward their border, and orthogonal to the polynomials."""
        fitted = self.to_coefficients @ values.ravel() @ self.terms
        return self.taper * (values - fitted.reshape(values.shape))


@lru_cache(4)
def _make_frame(
    shape: tuple[int, ...], sigma: tuple[float, ...], degree: int
) -> _Frame:
    size = [fft.next_fast_len(int(FFT_LENGTH * length) + 1, True) for length in shape]
    cycles = [*map(fft.fftfreq, size[:-1]), fft.rfftfreq(size[-1])]
    arcs, from_mirror = [], []
    for axis, length in enumerate(shape):
        outward = np.linspace(-1, 1, length + 2)[1:-1]
        arcs.append(np.cos(np.pi / 2 * outward**2) ** 2)
        line: list = [n - 1 for n in shape]
        line[axis] = length - 1 - np.arange(min(size[axis] // 2, length))
        from_mirror.append(tuple(line))
    taper = reduce(np.multiply.outer, arcs)
    terms = np.array([term.ravel() for term in polynomials(shape, degree)])
    weighted = terms * taper.ravel()
    return _Frame(
        size,
        to_octaves(radial(cycles, 2 * np.pi * np.array(sigma))),
        taper,
        terms,
        to_coefficients=np.linalg.solve(weighted @ terms.T, weighted),
        around_zero=np.ix_(*(np.arange(length) - length // 2 for length in shape)),
        from_mirror=from_mirror,
    )

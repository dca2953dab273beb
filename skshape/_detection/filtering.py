"""The whitened matched filter: the template over the noise's spectrum."""

import itertools
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

from skshape._detection.shapes import Shapes
from skshape._detection.spectrum import Spectrum, radial
from skshape._regression.model import polynomials

BLOCK_SIZE = 2**16
"""Samples that are transformed at a time, so that they fit the cache."""

LEAST_BLOCK_REACHES = 8
"""A block is at least this many of the filter's reaches long; two of them are waste."""

CLEAR_SLOPE = 3.0
"""A slope at an end is clear if it is this many times the median deviation from it."""

MOST_SLOPES = 2**16
"""Differences at an end that are looked at for that."""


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
    def design(
        cls, shapes: Shapes, kind: int, scale: float, spectrum: Spectrum, degree: int
    ) -> Self:
        """The kernel's transform is the template's over the noise's power.

        It is then tapered, so that trouble in one place stays there, and made blind to
        a slope and to a polynomial of this `degree`.
        """
        half = shapes.filter_reach(scale)
        template = shapes.draw(kind, scale, half)
        size = [fft.next_fast_len(2 * length, True) for length in template.shape]
        cycles = [*map(fft.fftfreq, size[:-1]), fft.rfftfreq(size[-1])]
        power = spectrum(radial(cycles, 2 * np.pi * shapes.sigma))

        degree = max(degree, 1)
        transform = fft.rfftn(_tapered_and_blind(template, degree), size)
        whitened = fft.irfftn(transform / power, size)[
            tuple(map(slice, template.shape))
        ]
        kernel = _tapered_and_blind(whitened, degree)
        kernel /= np.vdot(kernel, template)

        transfer = fft.rfftn(kernel, size)
        covariance = fft.irfftn(abs(transfer) ** 2 * power, size)
        variance = covariance.flat[0]
        with_next = covariance[tuple(np.eye(len(half), dtype=int))] / variance
        # Mirroring conjugates a transform, so here the square has no `abs`.
        with_mirrored = fft.irfftn(transfer**2 * power, size) / variance
        return cls(
            kind,
            scale,
            kernel,
            sidelobes=signal.correlate(template, kernel, "same", "fft"),
            spread=np.sqrt(variance),
            roughness=np.sqrt(2 - 2 * with_next),
            mirrored=_lines_back_from(with_mirrored, 2 * half),
        )

    @property
    def white_gain(self) -> float:
        """The spread of its response to white noise of spread 1."""
        return float(np.linalg.norm(self.kernel))

    def apply(self, values: NDArray, dtype: type) -> NDArray:
        """The response at each sample, by FFTs of this dtype, block by block."""
        half, shape = np.array(self.kernel.shape) // 2, np.array(values.shape)
        longest = np.maximum(BLOCK_SIZE ** (1 / len(half)), LEAST_BLOCK_REACHES * half)
        steps = np.ceil(shape / np.ceil(shape / longest)).astype(int)
        size = [fft.next_fast_len(length, True) for length in steps + 2 * half]
        padded, out = _extended(values, half, dtype), np.empty(shape, np.float32)
        transfer = fft.rfftn(self.kernel.astype(dtype), size).conj()
        starts = [range(0, n, step) for n, step in zip(shape, steps, strict=True)]
        for start in itertools.product(*starts):
            source = padded[tuple(map(slice, start, start + steps + 2 * half))]
            product = fft.rfftn(source, size)
            product *= transfer
            response = fft.irfftn(product, size, overwrite_x=True)
            target = out[tuple(map(slice, start, start + steps))]
            target[...] = response[tuple(map(slice, target.shape))]
        return out

    def end_gains(self, shape: tuple[int, ...]) -> list[NDArray]:
        """Along each axis, the response's usual spread over its spread at each sample.

        It is less than 1 near an end of the data, where mirrored noise counts twice.
        """
        gains = []
        for length, mirrored in zip(shape, self.mirrored, strict=True):
            from_start = np.zeros(length)  # sample i is i + 1/2 from the mirror
            from_start[: len(mirrored) // 2] = mirrored[1::2][:length].clip(0)
            gains.append(1 / np.sqrt(1 + from_start + from_start[::-1]))
        return gains


def _tapered_and_blind(values: NDArray, degree: int) -> NDArray:
    """`values`, faded out toward their border, and orthogonal to the polynomials."""
    arcs = []
    for length in values.shape:
        outward = np.linspace(-1, 1, length + 2)[1:-1]
        arcs.append(np.cos(np.pi / 2 * outward**2) ** 2)
    taper = reduce(np.multiply.outer, arcs)
    terms = np.array([term.ravel() for term in polynomials(values.shape, degree)])
    weighted = terms * taper.ravel()
    coefficients = np.linalg.solve(weighted @ terms.T, weighted @ values.ravel())
    return taper * (values - (coefficients @ terms).reshape(values.shape))


def _lines_back_from(values: NDArray, index: NDArray) -> list[NDArray]:
    """For each axis, the values from `index` back to the start of that axis."""
    lines = []
    for axis in range(values.ndim):
        line = np.moveaxis(values, axis, -1)[tuple(np.delete(index, axis))]
        lines.append(line[index[axis] :: -1])
    return lines


def _extended(values: NDArray, half: NDArray, dtype: type) -> NDArray:
    """`values` mirrored to `half` beyond their ends, but a clear slope runs on.

    Mirrored, a slope would make a peak or a dip at the end.
    """
    padded: NDArray = np.pad(values.astype(dtype), np.c_[half, half], "symmetric")
    for axis, (length, margin) in enumerate(zip(values.shape, half, strict=True)):
        # How far each added sample is from the one that it copies, nearest first.
        copied = np.pad(np.arange(length), (0, margin), "symmetric")[:margin]
        distances = np.arange(1, margin + 1) + copied
        lines = np.moveaxis(padded, axis, -1)
        for from_end in (lines, lines[..., ::-1]):
            inside = from_end[..., margin : margin + min(margin, length)]
            from_end[..., margin - 1 :: -1] -= _clear_slope(inside) * distances
    return padded


def _clear_slope(lines: NDArray) -> float:
    """The median slope along the last axis; 0 if it is not clear."""
    lag = lines.shape[-1] // 2
    if not lag:
        return 0.0
    rises = (lines[..., lag : 2 * lag] - lines[..., :lag]).ravel()
    rises = rises[:: len(rises) // MOST_SLOPES + 1]
    rise = np.median(rises)
    is_clear = abs(rise) > CLEAR_SLOPE * np.median(abs(rises - rise))
    return float(rise / lag) if is_clear else 0.0

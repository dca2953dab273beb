"""How widely a filter's response spreads, usually and from place to place."""

import itertools
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._detection import spread
from skshape._detection.binning import interpolated
from skshape._detection.noise.bands import evenly
from skshape._detection.samples import PerFrame, Samples

SIDES = {1: (1, 1, 241), 2: (1, 15, 15), 3: (5, 7, 7)}
"""Values of a response behind its level at a node: fewer are inexact, and more are not
local. They lie one correlation length apart."""

VALUES_PER_FREEDOM = 1.88
"""On each axis, so many of them count as one: the sum of their squared correlations."""

NODE_SPACING = {1: 0.4, 2: 1.3, 3: 1.3}
"""In widths for each of those values. A signal's nodes overlap, as they cost little."""

LEVEL_ERRORS = 2.0
"""Standard errors from which the level at a place differs from that of the whole."""

FEWEST_VALUES = 10
"""With no more, as beside a gap, a node says nothing."""

TIE = 1e-3
"""Of the white noise: a smaller response is that of a constant stretch."""

ROUGHNESS_PAIRS = 1024
"""Neighbouring values that give a response's roughness to a twentieth."""

ROUGHNESS_RANGE = (0.3, 3.0)
"""Over the inverse of a template's width, which is about its own."""


@dataclass(frozen=True)
class Levels(PerFrame):
    """Of each response, on a mesh. Arrays have the axes (frames, filters, ...)."""

    shape: tuple[int, ...]  # of a frame
    roughness: NDArray  # on each axis: the spread of the response's slope over its own
    usual: NDArray  # the median over the nodes
    least: NDArray
    count: NDArray  # of the values behind the usual one
    # At each node, as far as its level is believed to differ from the usual one:
    offsets: NDArray  # the logarithm of their ratio
    variances: NDArray  # of that

    @classmethod
    def measure(
        cls,
        responses: NDArray,
        expected: NDArray,
        samples: Samples,
        widths: NDArray,
        ndim: int,
    ) -> Self:
        """Of the responses of filters that have these widths, the narrowest first.

        A record that is too short to show a level gets the `expected` one.
        """
        (n_frames, n_filters), shape = responses.shape[:2], responses.shape[2:]
        roughness = _roughness(responses, widths, ndim)
        apart = 1 / np.where(roughness > 0, np.minimum(roughness, 1), 1)
        strides = (apart + 0.5).astype(int)
        lengths = NODE_SPACING[ndim] * np.maximum(widths[0], 1) * SIDES[ndim]
        mesh = nodes(shape, tuple(lengths.tolist()), np.inf)
        found = spread.spreads(
            responses.reshape(-1, *shape),
            samples.weights,
            in_each_frame(mesh, n_frames * n_filters),
            strides.reshape(-1, 3),
            np.array(SIDES[ndim]),
            TIE * samples.white_noise,
        ).reshape(n_frames, n_filters, -1, 3)
        levels, counts = found[..., spread.SPREAD], found[..., spread.COUNT]
        is_known = counts > counts.max(axis=-1, keepdims=True) / 4
        rising = np.sort(np.where(is_known, levels, np.nan), axis=-1)
        is_too_short = counts.max(axis=-1) <= FEWEST_VALUES
        usual = np.where(is_too_short, expected, median_of_sorted(rising))
        ratios = levels / np.maximum(usual[..., None], np.finfo(float).tiny ** 0.5)
        offsets = np.log(np.where((counts > FEWEST_VALUES) & (levels > 0), ratios, 1))
        variances = VALUES_PER_FREEDOM**ndim / 2 / np.maximum(counts, 1)
        share = trust(offsets, LEVEL_ERRORS**2 * variances)
        on_mesh = n_frames, n_filters, *mesh.shape[:-1]
        spaced = responses[0, 0].size / strides.prod(axis=-1)
        return cls(
            shape,
            roughness,
            usual,
            np.fmax(rising[..., 0], 0),
            np.maximum(np.minimum(counts.sum(axis=-1), spaced), 1),
            (share * offsets).reshape(on_mesh),
            (share * variances).reshape(on_mesh),
        )

    def at(self, at: NDArray, k: NDArray) -> tuple[NDArray, NDArray]:
        """Those of response `k` at these samples, over the usual one.

        Also returns the variance of each level's logarithm.
        """
        own, counts = (at[:, 0], k), self.offsets.shape[2:]
        places = (at + 0.5) * [1, *np.divide(counts, self.shape)] - 0.5
        places[:, 0] = at[:, 0] * self.offsets.shape[1] + k
        layers = self.offsets.reshape(-1, *counts)
        offset = ndimage.map_coordinates(layers, places.T, order=1, mode="nearest")
        variance = self.variances[*own, *(places[:, 1:] + 0.5).astype(int).T]
        return np.exp(offset), 1 / self.count[own] + variance

    def at_samples(self) -> NDArray:
        """The first of those ratios at every sample."""
        ratios = np.exp(self.offsets[:, 0])
        for axis, length in enumerate(self.shape, 1):
            count = ratios.shape[axis]
            places = (np.arange(length) + 0.5) * count / length - 0.5
            ratios = interpolated(ratios, places.clip(0, count - 1), axis)
        return ratios


def trust(offset: NDArray, variance: NDArray | float) -> NDArray:
    """The share of an offset that is believed: 0 within chance, and 1 far beyond."""
    return 1 - variance / np.maximum(offset**2, variance)


@lru_cache(16)
def nodes(shape: tuple[int, ...], lengths: tuple[float, ...], most: float) -> NDArray:
    """A mesh of samples about these lengths apart, and of no more than `most`."""
    counts = np.maximum(np.divide(shape, lengths), 1)
    counts /= max(counts.prod() / most, 1) ** (1 / max(int(np.sum(counts > 1)), 1))
    lines = map(evenly, shape, np.maximum(counts.round(), 1).astype(int).tolist())
    return np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)


def in_each_frame(mesh: NDArray, n_frames: int) -> NDArray:
    """Rows of a frame and a node."""
    at = np.empty((n_frames, mesh.size // 3, 4), np.int64)
    at[..., 0], at[..., 1:] = np.arange(n_frames)[:, None], mesh.reshape(-1, 3)
    return at.reshape(-1, 4)


def median_of_sorted(rising: NDArray) -> NDArray:
    """Along the last axis, where any NaN come last; 0 if all are."""
    rows = rising.reshape(-1, rising.shape[-1])
    each, counts = np.arange(len(rows)), np.isfinite(rows).sum(axis=1)
    middles = rows[each, (counts - 1) // 2] + rows[each, counts // 2]
    return np.where(counts > 0, middles / 2, 0).reshape(rising.shape[:-1])


def _roughness(responses: NDArray, widths: NDArray, ndim: int) -> NDArray:
    """From the roots of the values' sizes, in which bright peaks count little."""
    rows = responses.reshape(*responses.shape[:2], -1)
    values = rows.take(_neighbors(responses.shape[2:]), axis=-1)
    values[:, :, 1:] -= values[:, :, :1]
    sizes = np.sqrt(abs(values)).sum(axis=-1).astype(float) ** 2
    roughness = sizes[..., 1:] / np.maximum(sizes[..., :1], np.finfo(np.float32).tiny)
    least, most = ROUGHNESS_RANGE
    roughness = np.minimum(np.maximum(roughness, least / widths), most / widths)
    roughness[..., : 3 - ndim] = 0
    return roughness


@lru_cache(16)
def _neighbors(shape: tuple[int, ...]) -> NDArray:
    """Flat indices of samples from all over a frame, and of the next on each axis."""
    most = round(ROUGHNESS_PAIRS ** (1 / max(sum(n > 1 for n in shape), 1)))
    lines = [evenly(n - 1, min(n - 1, most)) if n > 1 else [0] for n in shape]
    at = np.array(list(itertools.product(*lines)))
    steps = np.vstack([np.zeros(3, int), np.diag(np.greater(shape, 1))])
    return (at + steps[:, None]) @ [shape[1] * shape[2], shape[2], 1]

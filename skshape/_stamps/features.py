"""The bank of features behind `ShapeFeatures`.

A stamp's centre is first put in noise levels above its median. Each group of features
then comes from a method that returns its columns by name.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from skshape._execution.tiles import as_floats
from skshape._execution.workspace import Workspace
from skshape._kernels import stamps as kernels
from skshape._kernels.bayes_factor import log_bayes
from skshape._regression.filters import flat_offsets
from skshape._regression.model import orthonormal
from skshape._stamps.context import Columns, Context, spans
from skshape._validation.data import central
from skshape._validation.parameters import default_width

_CORE_REACH = 2.5  # sigmas
TIE = 0.04
"""Noise levels within which pixels count as equal. A masked patch then stays flat if
its counts are dithered or resampled."""

_CHANCE_CELLS = 0.75  # times that: a share of flat cells that noise stays below
_RING_EDGES = (0, 0.4, 1.1, 1.8, 2.5, 3.6, 5, 7.5)  # sigmas
_LAGS = (1, 3)  # pixels
_NEGLIGIBLE = 1e-20  # a weight below it would only slow float32 down


class FeatureBank:
    """Turns batches of stamps into features, given the template at each scale."""

    def __init__(
        self,
        templates: NDArray,
        sigma: NDArray,
        scales: NDArray,
        stamp_shape: tuple[int, ...],
        dtype: type,
    ) -> None:
        self._shape, self._scales, self._dtype = templates.shape[1:], scales, dtype
        self._grid = np.indices(self._shape).reshape(len(self._shape), -1)
        u = (self._grid.T - np.array(self._shape) // 2) / sigma
        templates = templates.reshape(len(scales), -1)
        cores = [self._core(sigma * scale) for scale in scales]
        self._windows: NDArray = np.array(
            [np.ones(len(u)), self._core(sigma), *cores], dtype
        )

        # One matrix product gives every sum that is linear in the pixels.
        parts = zip(templates, scales, cores, strict=True)
        bases = [_basis(template, u / scale, core) for template, scale, core in parts]
        ring = np.digitize(np.linalg.norm(u, axis=1), _RING_EDGES)
        rings = np.equal.outer(range(1, len(_RING_EDGES)), ring)
        linear = np.vstack([rings / rings.sum(axis=1, keepdims=True).clip(1), *bases])
        self._linear = (linear * (abs(linear) > _NEGLIGIBLE)).astype(dtype)

        p = np.array([_positive_part(t / abs(t).max()) for t in templates])
        p /= p.sum(axis=1, keepdims=True)
        self._entropy = entr(p).sum(axis=1, keepdims=True)
        self._distributions = (p * (p > _NEGLIGIBLE)).astype(dtype)

        # Holes are filled with fixed noise, as a hole of zeros would be a shape of
        # its own. It leans slightly away from the template, so it is never a source.
        matched = np.array([basis[1] for basis in bases])
        sky = np.random.RandomState(0).normal(size=len(u))
        sky -= np.linalg.pinv(matched, 0.1) @ (matched @ sky + 1)
        self._center = self._locate(stamp_shape, sky)
        whole_sky = np.random.RandomState(1).normal(size=stamp_shape)
        whole_sky[central(stamp_shape, self._shape)] = sky.reshape(self._shape)
        self._context = Context(whole_sky, sigma)

    def __call__(self, batch: NDArray, work: Workspace, tie: float = TIE) -> Columns:
        stamps = as_floats(batch, len(self._shape), work, self._dtype)
        stamps = stamps.reshape(len(stamps), -1)
        z = work.empty(len(stamps), self._grid.shape[1], dtype=self._dtype)
        keys = np.empty(z.shape[1], f"i{z.itemsize}")
        (level, noise, missing, flat, dimmed), summaries = kernels.standardize(
            stamps, self._center, keys, z, tie
        )
        sums = (self._linear @ z.T).astype(float)
        profile, projections = np.split(sums, [len(_RING_EDGES) - 1])
        highest, lowest, total, energy = summaries.T.copy()
        kl = kernels.cross_entropies(z, lowest[0], total[0], self._distributions)
        of_scales = self._at_scales(projections, energy, (kl - self._entropy).clip(0))

        columns = {
            f"{name}_x{scale:g}": values[i]
            for i, scale in enumerate(self._scales)
            for name, values in of_scales.items()
        }
        columns |= {f"ring_{i}": mean for i, mean in enumerate(_asinh(profile))}
        for k, part in [(1, "center"), (0, "all")]:  # beyond what noise reaches
            columns[f"highest_{part}"] = np.log(np.maximum(highest[k] / 2, 1))
            columns[f"lowest_{part}"] = np.log(np.maximum(-lowest[k] / 2, 1))
        columns |= self._texture(z)
        flat = np.maximum(flat - _CHANCE_CELLS * tie, 0)
        columns |= {"excess": np.log(dimmed), "flat": np.sqrt(flat), "missing": missing}
        return columns | self._context(stamps, level, noise, tie)

    def _at_scales(self, projections: NDArray, energy: NDArray, kl: NDArray) -> Columns:
        """Columns with a row for each scale."""
        projections = projections.reshape(len(kl), -1, kl.shape[1]).swapaxes(0, 1)
        whole, core = projections[:2], projections[2:]
        snr, size = core[1:3]
        shift, elongation = np.split(core[3:] ** 2, [len(self._shape)])
        counts = self._windows.sum(axis=1, keepdims=True, dtype=float)
        rest = np.maximum(energy[2:] - (core**2).sum(axis=0), 0)
        signal = np.sqrt(snr**2 + 3**2)  # ratios to a source too faint to see go to 0
        return {
            "log_bayes_center": _log_bayes(core, energy[2:], counts[2:]),
            "log_bayes_all": _log_bayes(whole, energy[0], counts[0]),
            "kl": np.log(kl + 0.05),
            "snr": _asinh(snr),
            "size": _asinh(3 * size / signal),
            "shift": _asinh(5 * np.sqrt(shift.sum(axis=0)) / signal),
            "elongation": _asinh(5 * np.sqrt(elongation.sum(axis=0)) / signal),
            "misfit": np.log(1 + rest / np.maximum(counts[2:] - len(core), 1)),
        }

    def _texture(self, z: NDArray) -> Columns:
        ndim = len(self._shape)
        pairs = list(itertools.product(_LAGS, range(ndim)))
        offsets = [lag * math.prod(self._shape[axis + 1 :]) for lag, axis in pairs]
        weights = [self._grid[axis] + lag < self._shape[axis] for lag, axis in pairs]
        values = kernels.autocorrelation(
            z, np.array(offsets), np.array(weights, z.dtype)
        )
        means = values.reshape(len(_LAGS), ndim, -1).mean(axis=1)
        return {f"texture_{lag}": mean for lag, mean in zip(_LAGS, means, strict=True)}

    def _core(self, sigma: NDArray) -> NDArray:
        """1 for the pixels near the centre, as a flat row."""
        width = np.minimum(
            np.maximum(default_width(list(sigma), _CORE_REACH), 5), self._shape
        )
        mask = np.zeros(self._shape)
        mask[central(self._shape, width.tolist())] = 1
        return mask.ravel()

    def _locate(self, stamp_shape: tuple[int, ...], sky: NDArray) -> kernels.Center:
        places = np.arange(math.prod(stamp_shape), dtype=np.uintp).reshape(stamp_shape)
        cell = tuple(min(n, 2) for n in self._shape)
        return kernels.Center(
            np.array(self._shape),
            places[central(stamp_shape, self._shape)].flatten(),
            flat_offsets(cell, self._shape).astype(np.intp),
            (-1.0) ** np.indices(cell).sum(axis=0).ravel() / math.sqrt(math.prod(cell)),
            np.all(self._grid.T + cell <= self._shape, axis=1).astype(self._dtype),
            self._windows,
            spans(self._windows),
            sky.astype(self._dtype),
        )


def _positive_part(template: NDArray) -> NDArray:
    return template.clip(min=0) if template.max() > 0 else template - template.min()


def _basis(x: NDArray, u: NDArray, core: NDArray) -> NDArray:
    """Orthonormal rows for an offset and the template `x`, then the same on the core.

    After those come the ways in which a source can differ from the template to first
    order: its size, its position along each axis, and its elongation.
    """
    ones = np.ones(len(x))
    pairs = itertools.combinations_with_replacement(u.T, 2)
    changes = [x * (u**2).sum(axis=1), *(x * u.T), *(x * a * b for a, b in pairs)]
    whole, _ = orthonormal(np.array([ones, x]))
    return np.vstack([whole, orthonormal(np.array([ones, x, *changes]), core)[0]])


def _log_bayes(projections: NDArray, energy: NDArray, count: NDArray) -> NDArray:
    """asinh of ln BF, from the projections on the offset and on the template."""
    offset, along = projections[:2]
    rss = np.maximum(energy - offset**2 - along**2, 1e-9 * (energy + 1))
    dof, out = np.full(rss.shape, np.maximum(count - 2, 1)), np.empty(rss.size)
    log_bayes(along.flatten(), np.sqrt(rss).ravel(), dof.ravel(), 1, out)
    return _asinh(out).reshape(rss.shape)


def _asinh(x: NDArray) -> NDArray:
    """NumPy's logarithm is vectorised, and its arcsinh is not."""
    return np.copysign(np.log(abs(x) + np.sqrt(x * x + 1)), x)

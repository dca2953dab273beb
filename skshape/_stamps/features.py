"""The bank of features behind `ShapeFeatures`.

A stamp is first put in noise levels above its median. Each group of features then
comes from a method that returns its columns by name.
"""

import itertools
import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skshape._execution.tiles import as_floats
from skshape._execution.workspace import Workspace
from skshape._kernels.bayes_factor import log_bayes
from skshape._kernels.stamps import autocorrelation, roughness, standardize
from skshape._regression.filters import flat_offsets
from skshape._regression.model import orthonormal
from skshape._stamps.divergence import Divergence
from skshape._validation.data import central
from skshape._validation.parameters import default_width

Columns = dict[str, NDArray]

_CORE_REACH = 2.5  # sigmas
_RING_EDGES = (0, 0.4, 1.1, 1.8, 2.5, 3.6, 5, 7.5)  # sigmas
_PEAK = 16  # noise levels
_LAGS = (1, 3)  # pixels


class FeatureBank:
    """Turns batches of stamps into features, given the template at each scale."""

    def __init__(self, templates: NDArray, sigma: NDArray, scales: NDArray) -> None:
        self._shape, self._scales = templates.shape[1:], scales
        self._grid = np.indices(self._shape).reshape(len(self._shape), -1)
        u = (self._grid.T - np.array(self._shape) // 2) / sigma
        self._center = np.flatnonzero(self._core(sigma))
        self._divergences = [Divergence(_positive_part(t)) for t in templates]

        # One matrix product gives every sum that is linear in the pixels.
        self._windows = np.array(
            [np.ones(len(u)), *(self._core(sigma * s) for s in scales)]
        )
        parts = zip(
            templates.reshape(len(scales), -1), scales, self._windows[1:], strict=True
        )
        bases = [_basis(template, u / scale, core) for template, scale, core in parts]
        ring = np.digitize(np.linalg.norm(u, axis=1), _RING_EDGES)
        rings = np.equal.outer(range(1, len(_RING_EDGES)), ring)
        self._linear = np.vstack(
            [rings / rings.sum(axis=1, keepdims=True).clip(1), *bases]
        )

        # Holes are filled with fixed noise, as a hole of zeros would be a shape of
        # its own. It leans slightly away from the template, so it is never a source.
        matched = np.array([basis[1] for basis in bases])
        sky = np.random.RandomState(0).normal(size=len(u))
        self._sky = sky - np.linalg.pinv(matched, 0.1) @ (matched @ sky + 1)

    @cached_property
    def names(self) -> list[str]:
        """Names of the features, in order."""
        return list(self._columns(np.zeros((1, *self._shape)), Workspace()))

    def __call__(self, batch: NDArray, work: Workspace) -> NDArray:
        return np.array(list(self._columns(batch, work).values())).T

    def _columns(self, batch: NDArray, work: Workspace) -> Columns:
        rows = as_floats(batch, len(self._shape), work).reshape(-1, len(self._sky))
        z, flat, missing = self._standardize(rows, work)
        excess = self._dim(z)
        profile, projections = np.split((z @ self._linear.T).T, [len(_RING_EDGES) - 1])
        energy = (np.square(z, out=work.empty(*z.shape)) @ self._windows.T).T
        projections = projections.reshape(len(self._scales), -1, len(z))

        columns: Columns = {}
        for i, scale in enumerate(self._scales):
            group = self._at_scale(i, z, projections[i], energy[[0, i + 1]], work)
            columns |= {f"{name}_x{scale:g}": column for name, column in group.items()}
        columns |= {f"ring_{i}": np.arcsinh(mean) for i, mean in enumerate(profile)}
        columns |= self._extremes(z) | self._texture(z)
        return columns | {"excess": excess, "flat": np.sqrt(flat), "missing": missing}

    def _at_scale(
        self, i: int, z: NDArray, projections: NDArray, energy: NDArray, work: Workspace
    ) -> Columns:
        whole, core = projections[:2], projections[2:]
        snr, size = core[1:3]
        shift, elongation = np.split(core[3:] ** 2, [len(self._shape)])
        n_core = self._windows[i + 1].sum()
        rest = np.maximum(energy[1] - (core**2).sum(axis=0), 0)
        divergence = self._divergences[i](z.reshape(-1, *self._shape), work)
        signal = np.hypot(snr, 3)  # ratios to a source too faint to see go to 0
        return {
            "log_bayes_center": _log_bayes(core, energy[1], n_core),
            "log_bayes_all": _log_bayes(whole, energy[0], z.shape[1]),
            "kl": np.log(divergence + 0.05),
            "snr": np.arcsinh(snr),
            "size": np.arcsinh(3 * size / signal),
            "shift": np.arcsinh(5 * np.sqrt(shift.sum(axis=0)) / signal),
            "elongation": np.arcsinh(5 * np.sqrt(elongation.sum(axis=0)) / signal),
            "misfit": np.log1p(rest / max(n_core - len(core), 1)),
        }

    def _core(self, sigma: NDArray) -> NDArray:
        """1 for the pixels near the centre, as a flat row."""
        width = np.minimum(
            np.maximum(default_width(list(sigma), _CORE_REACH), 5), self._shape
        )
        mask = np.zeros(self._shape)
        mask[central(self._shape, width.tolist())] = 1
        return mask.ravel()

    def _standardize(self, rows: NDArray, work: Workspace) -> tuple[NDArray, ...]:
        cell = tuple(min(n, 2) for n in self._shape)
        corners = flat_offsets(cell, self._shape).astype(np.intp)
        signs = (-1.0) ** np.indices(cell).sum(axis=0).ravel() / math.sqrt(len(corners))
        inside = np.all(self._grid.T[: -corners[-1]] + cell <= self._shape, axis=1)
        rough = work.empty(len(rows), len(inside))
        flat = roughness(rows, corners, signs, inside, rough)

        ordered, z = work.empty(*rows.shape), work.empty(*rows.shape)
        ordered[...] = rows
        ordered.sort(axis=1)
        rough.sort(axis=1)
        missing = standardize(rows, ordered, rough, np.array(self._shape), self._sky, z)
        return z, flat, missing

    def _dim(self, z: NDArray) -> NDArray:
        """Turn bright stamps into ones of a middling peak; returns ln of the factor.

        Otherwise the least flaw in a bright source's shape is many noise levels, and
        a model trained on fainter ones takes it for an artefact.
        """
        factor = np.maximum(abs(z.take(self._center, axis=1)).max(axis=1) / _PEAK, 1)
        bright = np.flatnonzero(factor > 1)
        kept = 1 / factor[bright, None]
        z[bright] = kept * z[bright] + np.sqrt(1 - kept**2) * self._sky
        return np.log(factor)

    def _extremes(self, z: NDArray) -> Columns:
        """How far the highest and lowest pixels lie beyond what noise reaches."""
        columns = {}
        for part, values in [("center", z.take(self._center, axis=1)), ("all", z)]:
            columns[f"highest_{part}"] = np.log(np.maximum(values.max(axis=1), 2) / 2)
            columns[f"lowest_{part}"] = np.log(np.maximum(-values.min(axis=1), 2) / 2)
        return columns

    def _texture(self, z: NDArray) -> Columns:
        ndim = len(self._shape)
        pairs = list(itertools.product(_LAGS, range(ndim)))
        offsets = [lag * math.prod(self._shape[axis + 1 :]) for lag, axis in pairs]
        weights = [self._grid[axis] + lag < self._shape[axis] for lag, axis in pairs]
        values = autocorrelation(z, np.array(offsets), np.array(weights, float))
        means = values.reshape(-1, len(_LAGS), ndim).mean(axis=2).T
        return {f"texture_{lag}": mean for lag, mean in zip(_LAGS, means, strict=True)}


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


def _log_bayes(projections: NDArray, energy: NDArray, count: float) -> NDArray:
    """asinh of ln BF, from the projections on the offset and on the template."""
    offset, along = projections[0], projections[1].copy()
    rss = np.maximum(energy - offset**2 - along**2, 1e-9 * (energy + 1))
    out = np.empty(len(along))
    log_bayes(along, np.sqrt(rss), np.full(len(along), max(count - 2, 1.0)), 1, out)
    return np.arcsinh(out)

"""Fits of every window in a tile: fast where that is accurate, direct elsewhere."""

import math
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from skshape._execution.workspace import Workspace
from skshape._kernels.sliding import center, solve_complete, solve_incomplete
from skshape._regression.filters import Filter, inside, separate
from skshape._regression.gram import Gram
from skshape._regression.guard import Guard
from skshape._regression.model import Fit, WindowModel
from skshape._validation.data import copy_into

# One more pass over a tile costs about as much as direct fits that visit each of
# its samples this often.
_PASS_COST = 4
_MEMORY = 32 * 2**20  # bytes for the planes of one tile


class SlidingFit:
    """Fits `model` to all windows inside a tile, with ln BF good to `tolerance`."""

    def __init__(self, model: WindowModel, tolerance: float, precision: type) -> None:
        self.model = model
        size = model.template.size
        # The template as given may be separable, as its residual seldom is; but one
        # that is nearly all background would make the sums cancel.
        factors = separate(model.template, tolerance / 200 / math.sqrt(size))
        if factors and model.template_norm > np.linalg.norm(model.template) / 10:
            template = reduce(np.multiply.outer, factors)
        else:
            template = (model.template_norm * model.basis[-1]).reshape(model.shape)
        self._terms = [*model.terms, template]
        self._filters = [Filter(term) for term in self._terms]
        self.uses_fft = any(f.uses_fft for f in self._filters)

        terms = np.reshape(self._terms, (-1, size))
        self._norms = np.linalg.norm(terms, axis=1)
        gram = terms @ terms.T + np.diag(self._norms == 0)
        self._squares = gram.diagonal().copy()
        self._of_complete = np.array([model.dof]), np.array([model.template_norm])
        self._whitening = np.linalg.inv(np.linalg.cholesky(gram))
        self._conditioning = (model.template_norm / self._norms[-1]) ** 2
        self._guards = {
            dtype: Guard(model, tolerance, dtype, self.uses_fft)
            for dtype in (np.float32, np.float64)
        }
        # Small tiles stay in the cache; large ones spend less on their overlap.
        planes = (len(self._terms) + 4) ** 2 // 2
        cached = 3 * 2**15 if precision is np.float32 else 2**16
        roomy = max(cached, 16 * size if len(model.shape) < 3 else 2**17)
        self.tile_size = min(roomy, _MEMORY // 8 // planes)

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self._terms)

    def fit(self, tile: NDArray, work: Workspace, noise: NDArray | None = None) -> Fit:
        """Flat fits of the windows in a tile; they live in `work`.

        A float32 tile is summed in float32 if nearly all its windows then pass the
        guard. `noise` is positive and finite wherever the tile is.
        """
        shape = inside(tile.shape, self.model.shape)
        if self._are_few(math.prod(shape), tile):
            everywhere = np.arange(math.prod(shape))
            return self.model.fit_at(tile, _starts(everywhere, shape, tile), noise)

        out, frame = work.empty(4, math.prod(shape)), probe(tile.ravel())
        fit, n_failed = Fit(*out), out.shape[1]
        needs_float64 = noise is not None and self.uses_fft  # for the weights' sums
        if tile.dtype == np.float32 and 1e-30 < frame[1] < 1e30 and not needs_float64:
            with work.scope():
                fit, n_failed = self._attempt(tile, noise, frame, out, work)
        if not self._are_few(n_failed, tile):
            if tile.dtype == np.float32:
                tile = copy_into(work.empty(*tile.shape), tile)
            with work.scope():
                fit, n_failed = self._attempt(tile, noise, frame, out, work)
        if not n_failed:
            return fit

        rows = out if len(fit.dof) == len(fit.along) else out[:2]
        failed = np.flatnonzero(np.isnan(fit.across))
        while not self._are_few(len(failed), tile):
            with work.scope():
                still_failed = self._retry(tile, noise, failed, rows, work)
            stalled = len(still_failed) > 0.9 * len(failed)
            failed = still_failed
            if stalled:
                break
        direct = self.model.fit_at(tile, _starts(failed, shape, tile), noise)
        rows[:, failed] = direct[: len(rows)]
        return fit

    def _are_few(self, n_windows: int, tile: NDArray) -> bool:
        """Whether to fit them directly is faster than a pass over the tile."""
        return n_windows * self.model.template.size <= _PASS_COST * tile.size

    def _retry(
        self,
        tile: NDArray,
        noise: NDArray | None,
        failed: NDArray,
        rows: NDArray,
        work: Workspace,
    ) -> NDArray:
        """Try failed windows about an origin of their own; returns those that fail.

        Samples that none of them holds, such as a spike that spoilt an FFT, are
        moved to that origin, and get no weight.
        """
        shape, window = inside(tile.shape, self.model.shape), (1, *self.model.shape)
        middle = tuple(
            slice(w - 1, w - 1 + n) for n, w in zip(shape, window, strict=True)
        )
        marks = work.empty(
            *(n + w - 1 for n, w in zip(tile.shape, window, strict=True))
        )
        marks[...] = 0
        marks[middle] = np.isnan(rows[1]).reshape(shape)
        cleaned = work.empty(*tile.shape)
        self._filters[0].apply(marks, cleaned, work)
        keep = (cleaned > 0) | ~np.isfinite(tile)

        some = failed[:: len(failed) // 16 + 1]
        frame = probe(tile.reshape(-1)[_starts(some, shape, tile)])
        cleaned[...] = frame[0]
        np.copyto(cleaned, tile, where=keep)
        noise = None if noise is None else np.where(keep, noise, np.inf)
        out = work.empty(4, rows.shape[1])
        self._attempt(cleaned, noise, frame, out, work)
        for row, second in zip(rows, out, strict=False):
            row[failed] = second[failed]
        return failed[np.isnan(out[1, failed])]

    def _attempt(
        self,
        tile: NDArray,
        noise: NDArray | None,
        frame: tuple[float, float],
        out: NDArray,
        work: Workspace,
    ) -> tuple[Fit, int]:
        """Fit from sliding sums; returns the fit and how many windows failed."""
        (origin, unit), dtype = frame, tile.dtype
        shape, guard = inside(tile.shape, self.model.shape), self._guards[dtype.type]
        weights = None if noise is None else _weights(tile, noise, work)
        y, squares = work.empty(2, *tile.shape, dtype=dtype)
        flat = None if weights is None else weights.ravel()
        n_missing, energy = center(
            tile.ravel(), flat, origin, 1 / unit, guard.tiny, y.ravel(), squares.ravel()
        )
        if dtype == np.float32 and not guard.should_pass(
            y.ravel(), energy, self._conditioning
        ):
            return Fit(*out), out.shape[1]

        sums = work.empty(len(self._filters) + 1, *shape, dtype=dtype)
        for i, term in enumerate(self._filters):
            term.apply(y, sums[i], work)
        self._filters[0].apply(squares, sums[-1], work)
        sums = sums.reshape(len(sums), -1)

        if weights is None and not n_missing:
            model = self._whitening, self._conditioning
            bound = guard.bound(energy, origin / unit)
            n_failed = solve_complete(sums, *model, *bound, unit, out[0], out[1])
            return Fit(out[0], out[1], *self._of_complete), n_failed
        gram = self._gram.of_tile(tile, n_missing, weights, work)
        bound = guard.bound(energy, origin / unit, gram.roundings)
        normal = gram.sums, gram.count, self._squares, gram.is_shared or self.uses_fft
        return Fit(*out), solve_incomplete(sums, *normal, *bound, unit, out)


def _weights(tile: NDArray, noise: NDArray, work: Workspace) -> NDArray:
    """Inverse variances up to 1, in the tile's dtype; 0 where it is missing."""
    weights, present = work.empty(*tile.shape, dtype=tile.dtype), np.isfinite(tile)
    weights[...] = 0
    np.divide(noise.min(where=present, initial=1e308), noise, weights, where=present)
    return np.square(weights, out=weights)


def _starts(windows: NDArray, shape: tuple[int, ...], tile: NDArray) -> NDArray:
    """Flat indices in the tile at which the numbered windows start."""
    return np.ravel_multi_index(np.unravel_index(windows, shape), tile.shape)


def probe(values: NDArray) -> tuple[float, float]:
    """A typical value, and a power of two near the spread, from a few samples."""
    few = values[:: len(values) // 32 | 1].tolist()
    few = sorted(filter(math.isfinite, few)) or [0.0]
    origin = few[len(few) // 2]
    spread = few[3 * len(few) // 4] - few[len(few) // 4] or origin
    return origin, math.ldexp(1.0, max(-1000, min(math.frexp(spread)[1], 1000)))

"""Fits of every window in a tile: fast where that is accurate, direct elsewhere."""

import itertools
import math
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from skshape._execution.workspace import Workspace
from skshape._kernels.sliding import center, solve_complete, solve_incomplete
from skshape._regression.filters import Filter, separate
from skshape._regression.model import Fit, WindowModel

_EPS = float(np.finfo(float).eps)
# Error of one sum from an FFT, over the norms of the tile and the weights. On noise
# it is a tenth of this. On the worst inputs found, a lone spike or a match that
# outweighs the rest of the tile, it is four times this: the allowance has that room.
_FFT_ERROR_64 = 4 * _EPS
_FFT_ERROR_32 = 2.0**-24
# One more pass over a tile costs about as much as direct fits that visit each of
# its samples this often.
_PASS_COST = 4
_MEMORY = 32 * 2**20  # bytes for the planes of one tile


class SlidingFit:
    """Fits `model` to all windows inside a tile, with ln BF good to `tolerance`."""

    def __init__(self, model: WindowModel, tolerance: float) -> None:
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
        self._whitening = np.linalg.inv(np.linalg.cholesky(gram))
        self._conditioning = (model.template_norm / self._norms[-1]) ** 2
        # The share of a residual sum of squares that rounding may take.
        self._allowance = tolerance / 16
        # Small tiles stay in the cache; large ones spend less on their overlap.
        planes = (len(self._terms) + 4) ** 2 // 2
        roomy = max(2**16, 16 * size if len(model.shape) < 3 else 2**17)
        self.tile_size = min(roomy, _MEMORY // 8 // planes)

    @cached_property
    def _gram_filters(self) -> list[Filter]:
        pairs = itertools.combinations_with_replacement(self._terms, 2)
        return [Filter(a * b) for a, b in pairs]

    def fit(self, tile: NDArray, work: Workspace) -> Fit:
        """Flat fits of the windows in a float64 tile; they live in `work`."""
        shape = self.result_shape(tile)
        if math.prod(shape) * self.model.template.size <= _PASS_COST * tile.size:
            everywhere = np.arange(math.prod(shape))
            return self.model.fit_at(tile, _starts(everywhere, shape, tile))
        out = work.empty(4, math.prod(shape))
        with work.scope():
            fit, n_failed = self._attempt(tile, probe(tile.ravel()), out, work, True)
        if not n_failed:
            return fit

        rows = out if len(fit.count) == len(fit.along) else out[:2]
        failed = np.flatnonzero(np.isnan(fit.across))
        while len(failed) * self.model.template.size > _PASS_COST * tile.size:
            with work.scope():
                still_failed = self._retry(tile, failed, rows, work)
            stalled = len(still_failed) > 0.9 * len(failed)
            failed = still_failed
            if stalled:
                break
        direct = self.model.fit_at(tile, _starts(failed, shape, tile))
        rows[:, failed] = direct[: len(rows)]
        return fit

    def project(self, tile: NDArray, work: Workspace) -> NDArray:
        """`Fit.along` alone, and NaN where little of the template is over samples.

        Its error is a few roundings of the window's largest value. On a complete
        tile that needs neither the squares nor the guard, and costs half.
        """
        if self.uses_fft or not np.isfinite(tile.sum()):
            fit = self.fit(tile, work)
            usable = (fit.template_norm > self.model.template_norm / 5) & (
                self.model.dof(fit) > 0
            )
            return np.where(usable, fit.along, np.nan)
        shape = self.result_shape(tile)
        along, sums = work.empty(*shape), work.empty(*shape)
        self._filters[-1].apply(tile, along, work)
        along *= self._whitening[-1, -1]
        for term, weight, norm in zip(
            self._filters[:-1], self._whitening[-1], self._norms, strict=False
        ):
            if abs(weight) * norm > 1e-14:  # a symmetric template needs no slope
                term.apply(tile, sums, work)
                along += np.multiply(sums, weight, out=sums)
        return along

    def result_shape(self, tile: NDArray) -> tuple[int, ...]:
        """How many windows lie inside the tile along each axis."""
        window = (1, *self.model.shape)
        return tuple(n - w + 1 for n, w in zip(tile.shape, window, strict=True))

    def _retry(
        self, tile: NDArray, failed: NDArray, rows: NDArray, work: Workspace
    ) -> NDArray:
        """Try failed windows about an origin of their own; returns those that fail.

        Samples that none of them holds, such as a spike that spoilt an FFT, are
        moved to that origin.
        """
        shape, window = self.result_shape(tile), (1, *self.model.shape)
        inside = tuple(
            slice(w - 1, w - 1 + n) for n, w in zip(shape, window, strict=True)
        )
        marks = work.empty(
            *(n + w - 1 for n, w in zip(tile.shape, window, strict=True))
        )
        marks[...] = 0
        marks[inside] = np.isnan(rows[1]).reshape(shape)
        cleaned = work.empty(*tile.shape)
        self._filters[0].apply(marks, cleaned, work)
        keep = (cleaned > 0) | ~np.isfinite(tile)

        some = failed[:: len(failed) // 16 + 1]
        origin, unit = probe(tile.reshape(-1)[_starts(some, shape, tile)])
        cleaned[...] = origin
        np.copyto(cleaned, tile, where=keep)
        out = work.empty(4, rows.shape[1])
        self._attempt(cleaned, (origin, unit), out, work, False)
        for row, second in zip(rows, out, strict=False):
            row[failed] = second[failed]
        return failed[np.isnan(out[1, failed])]

    def _attempt(
        self,
        tile: NDArray,
        frame: tuple[float, float],
        out: NDArray,
        work: Workspace,
        first: bool,
    ) -> tuple[Fit, int]:
        """Fit from sliding sums; returns the fit and how many windows failed."""
        origin, unit = frame
        shape = self.result_shape(tile)
        y, squares = planes = work.empty(2, *tile.shape)
        n_missing, energy = center(
            tile.reshape(-1), origin, 1 / unit, *planes.reshape(2, -1)
        )
        sums = work.empty(len(self._filters) + 1, *shape)
        single = first and not n_missing and self._suits_float32(y, energy)
        for term, term_sums in zip(self._filters[:-1], sums, strict=False):
            term.apply(y, term_sums, work)
        self._filters[-1].apply(y, sums[-2], work, np.float32 if single else np.float64)
        self._filters[0].apply(squares, sums[-1], work)
        sums = sums.reshape(len(sums), -1)

        relative, absolute = self._error_bound(tile.size, energy, origin / unit)
        absolute += self._fft_bound(energy, _FFT_ERROR_32) if single else 0
        if n_missing:
            gram = self._gram(np.isfinite(tile), work)
            norms = np.where(self._norms > 0, self._norms, 1)
            guard = relative, absolute, unit
            return Fit(*out), solve_incomplete(sums, gram, norms, *guard, out)

        guard = relative / self._conditioning, absolute / self._conditioning, unit
        n_failed = solve_complete(sums, self._whitening, *guard, out[0], out[1])
        size, norm = self.model.template.size, self.model.template_norm
        return Fit(out[0], out[1], np.array([float(size)]), np.array([norm])), n_failed

    def _error_bound(
        self, tile_size: int, tile_energy: float, origin: float
    ) -> tuple[float, float]:
        """Coefficients of the least trustworthy rss, as a function of the energy.

        A sliding sum is off by at most a rounding per addition, times the window's
        energy. Windows that could be flat to the data's own rounding are left to the
        direct fit as well.
        """
        size = self.model.template.size
        relative = _EPS * (sum(self.model.shape) + 32) / self._allowance
        absolute = 0.0
        if self.uses_fft:
            relative += _EPS * math.sqrt(tile_size) / self._allowance
            absolute += self._fft_bound(tile_energy, _FFT_ERROR_64)
        if self.model.rounding:
            flat = 8 * size * self.model.rounding**2
            relative, absolute = relative + flat, absolute + flat * origin * origin
        return relative, absolute

    def _fft_bound(self, tile_energy: float, error: float) -> float:
        """The least rss for which an FFT is good enough.

        Its error is a share of the whole tile's norm, and moves ln BF by sqrt(N)
        times its ratio to the residual.
        """
        return self.model.template.size * tile_energy * (error / self._allowance) ** 2

    def _suits_float32(self, y: NDArray, energy: float) -> bool:
        """Whether a single-precision FFT, a third cheaper, should pass the guard."""
        if not self._filters[-1].uses_fft or not 1 < energy < 1e30:
            return False
        middle = y.reshape(-1)[y.size // 2 :][:257]
        likely_rss = self.model.template.size * np.median(np.diff(middle) ** 2)
        return (
            2 * self._fft_bound(energy, _FFT_ERROR_32) < likely_rss * self._conditioning
        )

    def _gram(self, present: NDArray, work: Workspace) -> NDArray:
        """Products of the model's terms over each window's present samples."""
        gram = work.empty(len(self._gram_filters), *self.result_shape(present))
        # Along an axis where nothing changes, as beside an edge, one window will do.
        for axis, width in enumerate((1, *self.model.shape)):
            if (present == present.take([0], axis)).all():
                present = present.take(range(width), axis)
        weights = work.empty(*present.shape)
        weights[...] = present
        reduced = work.empty(*self.result_shape(present))
        for pair, sums in zip(self._gram_filters, gram, strict=True):
            pair.apply(weights, reduced, work)
            sums[...] = reduced
        return gram.reshape(len(gram), -1)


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

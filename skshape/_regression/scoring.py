"""The log Bayes factor of one template on windows, whole arrays and batches."""

import math
from functools import cached_property, lru_cache, partial, reduce

import numpy as np
from numpy.typing import NDArray

from skshape._execution import lazy
from skshape._execution.threads import run
from skshape._execution.tiles import Region, as_floats, load, plan_tiles
from skshape._execution.workspace import Workspace
from skshape._kernels.bayes_factor import log_bayes, look_up, tabulate
from skshape._regression.model import Fit, WindowModel
from skshape._regression.sliding import SlidingFit
from skshape._validation.data import is_lazy, result_dtype
from skshape._validation.parameters import SIGNS, check_choice, check_positive

# A table of scores has a row of 130 kB for each number of missing samples. With
# fewer windows than this for each, making it costs more than it saves.
_LEAST_FOR_ROW, _MOST_ROWS = 1500, 32


class Scorer:
    """Scores against one template, for data of one dtype. Threads may share it."""

    def __init__(
        self,
        model: WindowModel,
        sign: int,
        amplitude_range: float | None,
        dtype: np.dtype,
    ) -> None:
        self.model, self.sign, self.amplitude_range = model, sign, amplitude_range
        self._dtype = dtype
        # With a range, ln BF may be the small difference of two large terms.
        is_single = dtype.type is np.float32 and amplitude_range is None
        self._precision = np.float32 if is_single else np.float64

    @cached_property
    def sliding(self) -> SlidingFit:
        """The fast path for overlapping windows."""
        tolerance = 1e-3 if self._dtype.type is np.float32 else 1e-6
        return SlidingFit(self.model, tolerance, self._precision)

    @cached_property
    def flat_score(self) -> float:
        """The score of a complete, constant window."""
        flat = Fit(*np.array([[0], [0], [self.model.dof], [self.model.template_norm]]))
        return float(np.fmin(self.score(flat, Workspace())[0], 0))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Dask's workers get what defines a scorer, and make their own filters."""
        return Scorer, (self.model, self.sign, self.amplitude_range, self._dtype)

    def score(self, fit: Fit, work: Workspace) -> NDArray:
        """ln BF of each fit; NaN where too few samples remain."""
        scores, dof = work.empty(len(fit.along)), fit.dof
        n_rows = int(self.model.dof - dof.min(initial=self.model.dof)) + 1
        if n_rows <= _MOST_ROWS and len(scores) >= n_rows * _LEAST_FOR_ROW:
            n_rows = 1 << (n_rows - 1).bit_length()  # so that tiles share a table
            table = tabulate(self.model.dof, n_rows, self.sign)
            look_up(table, self.model.dof, fit.along, fit.across, dof, scores)
        else:
            dof = dof if len(dof) == len(scores) else np.full(len(scores), dof[0])
            log_bayes(fit.along, fit.across, dof, self.sign, scores)
        if self.amplitude_range is not None:
            spread = np.hypot(fit.along, fit.across)
            with np.errstate(all="ignore"):
                bracket = np.log(spread) - np.log(fit.template_norm)
            bracket -= math.log(self.model.template_unit) + math.log(
                self.amplitude_range
            )
            np.add(scores, bracket, out=scores, where=(spread > 0) & (dof > 0))
        return scores

    def score_windows(
        self, batch: NDArray, work: Workspace, noise: NDArray | None = None
    ) -> NDArray:
        """ln BF of each window in a batch."""
        windows = as_floats(batch, len(self.model.shape), work)
        if noise is not None:
            noise = as_floats(noise, len(self.model.shape), work)
            windows, noise = _leave_out(windows, noise)
        return self.score(self.model.fit_each(windows, noise), work)

    def scan(
        self, data: NDArray, noise: NDArray | None = None, *, n_jobs: int | None = None
    ) -> NDArray:
        """ln BF of the window centred on each sample."""
        window = self._window(data)
        if is_lazy(data):
            function = partial(self.scan, n_jobs=n_jobs)
            beside = [] if noise is None else [noise]
            return lazy.map_windows(function, data, window, result_dtype(data), *beside)
        out = np.empty(data.shape, result_dtype(data))

        def task(region: Region, work: Workspace) -> None:
            scores = self.score(self.fit_region(data, region, work, noise), work)
            out[region] = scores.reshape(out[region].shape)

        size, uses_fft = self.sliding.tile_size, self.sliding.uses_fft
        run(task, plan_tiles(data.shape, window, size, for_fft=uses_fft), n_jobs)
        return out

    def fit_region(
        self,
        data: NDArray,
        region: Region,
        work: Workspace,
        noise: NDArray | None = None,
    ) -> Fit:
        """Flat fits of the windows centred in a region of `data`."""
        tile = load(data, region, self._window(data), work, self._precision)
        tile = tile.reshape(-1, *tile.shape[-len(self.model.shape) :])
        if noise is not None:
            noise = load(noise, region, self._window(data), work).reshape(tile.shape)
            tile, noise = _leave_out(tile, noise)
        return self.sliding.fit(tile, work, noise)

    def best_windows(self, batch: NDArray, work: Workspace) -> NDArray:
        """Rows of ln BF, offset and amplitude of each sample's best window inside it.

        A fourth has ln BF of the centred window, which comes at no cost.
        """
        ndim, window = len(self.model.shape), self._window(batch)
        inside = [n - w + 1 for n, w in zip(batch.shape, window, strict=True)]
        best = np.full((4, *batch.shape[:-ndim]), -np.inf)
        # Stamps hold few windows for their size; in smaller tiles, threads would queue
        # for the GIL between the kernels.
        for part in plan_tiles(inside, window, 4 * self.sliding.tile_size, edges=False):
            region = tuple(
                slice(p.start + w // 2, p.stop + w // 2)
                for p, w in zip(part, window, strict=True)
            )
            with work.scope():
                found = self._best_in(batch, region, work)
            current = best[(slice(None), *part[:-ndim])]
            found = found.reshape(current.shape)
            np.copyto(current[:3], found[:3], where=found[0] > current[0])
            np.maximum(current[3:], found[3:], out=current[3:])
        return best.reshape(4, -1)

    def _best_in(self, batch: NDArray, region: Region, work: Workspace) -> NDArray:
        ndim, fit = len(self.model.shape), self.fit_region(batch, region, work)
        axes = zip(region[-ndim:], batch.shape[-ndim:], strict=True)
        squares = [(np.arange(part.start, part.stop) - n // 2) ** 2 for part, n in axes]
        squared = reduce(np.add.outer, squares).ravel()
        scores = self.score(fit, work).reshape(-1, len(squared))
        np.copyto(scores, self.flat_score, where=np.isnan(scores))
        within = scores.argmax(axis=1)
        index = within + np.arange(0, scores.size, scores.shape[1])
        amplitude = self.model.amplitude(
            Fit(*(f.take(index, mode="clip") for f in fit))
        )
        center = scores[:, squared == 0].max(axis=1, initial=-np.inf)
        return np.array([scores.take(index), squared[within] ** 0.5, amplitude, center])

    def _window(self, data: NDArray) -> tuple[int, ...]:
        return (1,) * (data.ndim - len(self.model.shape)) + self.model.shape


def _leave_out(values: NDArray, noise: NDArray) -> tuple[NDArray, NDArray | None]:
    """`values`, missing where `noise` is; and `noise`, unless it is even elsewhere."""
    known = np.isfinite(noise)
    if not known.all():
        values = np.where(known, values, np.nan)
    is_even = np.fmin.reduce(noise, None) >= noise.max(where=known, initial=0)
    return values, None if is_even else noise


def get_scorer(
    template: NDArray,
    dtype: np.dtype,
    sign: str = "positive",
    background: int = 0,
    amplitude_range: float | None = None,
) -> Scorer:
    """The scorer for a clean template and users' options, which are checked here."""
    check_choice(sign, SIGNS, "sign")
    check_choice(background, (0, 1, 2), "background")
    if amplitude_range is not None:
        amplitude_range = check_positive(amplitude_range, "amplitude_range")
    key = template.tobytes(), template.shape, dtype, SIGNS[sign], int(background)
    return _make_scorer(*key, amplitude_range)


# Setting up costs several times as much as scoring one stamp.
@lru_cache(maxsize=16)
def _make_scorer(
    values: bytes,
    shape: tuple[int, ...],
    dtype: np.dtype,
    sign: int,
    background: int,
    amplitude_range: float | None,
) -> Scorer:
    model = WindowModel(np.frombuffer(values).reshape(shape), background, dtype)
    if model.template_norm == 0:
        raise ValueError(
            f"The template, of shape {shape}, is flat once background={background} is "
            "taken out of it. Use a larger width or a lower background."
        )
    return Scorer(model, sign, amplitude_range, dtype)

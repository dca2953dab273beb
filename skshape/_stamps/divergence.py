"""The KL divergence of one template on batches: the kernel, and the stamps it skips."""

import numpy as np
from numpy.typing import NDArray

from skshape._execution.tiles import as_floats
from skshape._execution.workspace import Workspace
from skshape._kernels.divergence import cross_entropy
from skshape._validation.data import result_dtype

_CAMERA_TYPES = np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.int16)
"""The kernel reads these as they are: to convert them takes as long as to score."""


class Divergence:
    """Scores each stamp in a batch against a clean template."""

    def __init__(self, template: NDArray, subtract_min: bool = True) -> None:
        self._shape, self._subtract_min = template.shape, bool(subtract_min)
        p = template.ravel() / template.max()
        p /= p.sum()
        support = p.nonzero()[0]
        self._first, self._p = support[0], p[support[0] : support[-1] + 1]
        self._entropy = -(p[support] * np.log(p[support])).sum()

    def __call__(self, batch: NDArray, work: Workspace) -> NDArray:
        ndim, dtype = len(self._shape), result_dtype(batch)
        own_type = batch.dtype.type if batch.dtype in _CAMERA_TYPES else dtype
        stamps = as_floats(
            batch, ndim, work, dtype if np.ma.is_masked(batch) else own_type
        )
        stamps = stamps.reshape(len(stamps), -1)
        if not self._subtract_min and np.any((stamps < 0) & (stamps > -np.inf)):
            raise ValueError(
                "stamps have negative pixels, which subtract_min=False cannot read as "
                "a distribution. Leave subtract_min at True, or clip them at 0."
            )

        scores = np.empty(len(stamps))
        template = self._p.astype(dtype), self._first
        limit = float(np.finfo(dtype).max) ** 0.9
        if cross_entropy(stamps, *template, self._subtract_min, limit, scores):
            skipped = np.isnan(scores)
            mended, again = self._mend(stamps[skipped].astype(dtype)), scores[skipped]
            cross_entropy(
                as_floats(mended, 1, work, dtype), *template, False, limit, again
            )
            scores[skipped] = again
        return np.maximum(scores - self._entropy, 0)

    def _mend(self, stamps: NDArray) -> NDArray:
        """Complete rows within [0, 2], the minimum already off, of the same score."""
        rows = fill_with_median(stamps)
        largest = abs(rows).max(axis=1, keepdims=True)
        rows = np.ldexp(rows, -np.frexp(largest)[1], out=rows)
        if self._subtract_min:
            rows -= rows.min(axis=1, keepdims=True)
        rows[~rows.any(axis=1)] = 1
        return rows


def fill_with_median(stamps: NDArray) -> NDArray:
    """Rows whose missing values are the median of the others, or 0 if none is left.

    NumPy's vectorised sort is ten times as fast here as `np.nanmedian`.
    """
    present = np.isfinite(stamps)
    ordered = np.where(present, stamps, np.inf)
    ordered.sort(axis=1)
    count = present.sum(axis=1, keepdims=True)
    middle = np.take_along_axis(ordered, np.hstack([count - 1, count]) // 2, axis=1)
    low, high = np.hsplit(np.where(count > 0, middle, 0).astype(float), 2)
    return np.where(present, stamps, low + (high / 2 - low / 2))

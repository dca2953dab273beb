"""Cutting work into pieces that fit the cache."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.fft import next_fast_len

from skshape._execution import lazy
from skshape._execution.threads import run
from skshape._execution.workspace import Workspace
from skshape._validation.data import copy_into, is_lazy, result_dtype

Region = tuple[slice, ...]
BatchFunction = Callable[[NDArray, Workspace], NDArray]

_BATCH_SIZE = 2**20  # values


def plan_tiles(
    shape: Sequence[int],
    window: Sequence[int],
    size: int,
    *,
    edges: bool = True,
    for_fft: bool = False,
) -> list[Region]:
    """Regions that cover `shape`, each about `size` samples with its windows' reach.

    Windows that cross an edge cost more, so with `edges` they get thin tiles of
    their own, unless everything fits in one. `for_fft` gives them lengths that need no
    padding to be transformed quickly.
    """
    if 0 in shape:
        return []
    if math.prod(n + w - 1 for n, w in zip(shape, window, strict=True)) <= size:
        return [tuple(slice(0, n) for n in shape)]
    spans = []
    for n, w in zip(shape, window, strict=True):
        cuts = {0, w // 2, n - (w - 1) // 2, n} if edges and n > 8 * w else {0, n}
        spans.append([range(*ends) for ends in itertools.pairwise(sorted(cuts))])
    return [
        tile
        for box in itertools.product(*spans)
        for tile in _cut(box, window, size, for_fft)
    ]


def _cut(
    box: Sequence[range], window: Sequence[int], size: int, for_fft: bool
) -> Iterator[Region]:
    """Cut a box along the axes where that adds the least work, until its parts fit."""
    steps = [len(span) for span in box]
    # Rows are kept long, for the vector units and the memory's prefetcher.
    overlap = [w - 1 for w in window[:-1]] + [window[-1] + 64]
    while math.prod(n + w - 1 for n, w in zip(steps, window, strict=True)) > size:
        axes = [axis for axis, n in enumerate(steps) if n > window[axis] // 2 + 1]
        if not axes:
            break
        axis = min(axes, key=lambda axis: overlap[axis] / steps[axis])
        count = math.ceil(len(box[axis]) / (steps[axis] * 0.95))
        steps[axis] = min(math.ceil(len(box[axis]) / count), steps[axis] - 1)
    if for_fft:
        steps = [
            next_fast_len(n + w - 1, True) - w + 1
            for n, w in zip(steps, window, strict=True)
        ]
    elif steps[-1] > 64:  # whole cache lines
        steps[-1] += -(steps[-1] + window[-1] - 1) % 16
    parts = [
        [slice(start, min(start + step, span.stop)) for start in span[::step]]
        for span, step in zip(box, steps, strict=True)
    ]
    return itertools.product(*parts)


def load(
    data: NDArray,
    region: Region,
    window: Sequence[int],
    work: Workspace,
    dtype: DTypeLike = np.float64,
) -> NDArray:
    """All that the windows centred in `region` hold, as floats, NaN if missing."""
    source, target, shape = [], [], []
    for part, n, w in zip(region, data.shape, window, strict=True):
        start, stop = part.start - w // 2, part.stop + (w - 1) // 2
        source.append(slice(max(start, 0), min(stop, n)))
        target.append(slice(source[-1].start - start, source[-1].stop - start))
        shape.append(stop - start)
    tile, values = work.empty(*shape, dtype=dtype), data[tuple(source)]
    if values.shape != tile.shape:
        tile[...] = np.nan
    copy_into(tile[tuple(target)], values)
    return tile


def as_floats(
    batch: NDArray, ndim: int, work: Workspace, dtype: type = np.float64
) -> NDArray:
    """A contiguous stack of `batch`'s samples in this dtype, copied only if need be."""
    if (
        type(batch) is not np.ndarray
        or batch.dtype != dtype
        or not batch.flags.c_contiguous
    ):
        batch = copy_into(work.empty(*batch.shape, dtype=dtype), batch)
    stack = batch.reshape(-1, *batch.shape[-ndim:])
    stack.flags.writeable = False  # one compiled version then serves memory maps too
    return stack


def map_batches(
    function: Callable[..., NDArray],
    data: NDArray,
    ndim: int,
    result_shape: tuple[int, ...],
    n_jobs: int | None,
    divisor: float = 1,
    beside: Sequence[NDArray] = (),
) -> NDArray:
    """Apply a `BatchFunction` to the samples that the last `ndim` axes hold.

    After the workspace, it gets the same batch of each array `beside`.
    """
    batch_shape, dtype = data.shape[:-ndim], result_dtype(data)
    if is_lazy(data):

        def on_block(block: NDArray, *others: NDArray) -> NDArray:
            return map_batches(
                function, block, ndim, result_shape, n_jobs, divisor, others
            )

        return lazy.map_samples(on_block, data, ndim, result_shape, dtype, *beside)
    out = np.empty(batch_shape + result_shape, dtype)

    def task(region: Region, work: Workspace) -> None:
        result = function(data[region], work, *(array[region] for array in beside))
        out[region] = result.reshape(out[region].shape)

    per_batch = max(int(_BATCH_SIZE / divisor) // math.prod(data.shape[-ndim:]), 1)
    run(task, plan_tiles(batch_shape, [1] * len(batch_shape), per_batch), n_jobs)
    return out


def map_parts(
    function: BatchFunction, data: NDArray, parts: Sequence[Any], n_jobs: int | None
) -> list[NDArray]:
    """`function` of each indexed part of `data`, computed now even if that is lazy."""
    if is_lazy(data):
        return lazy.compute_each(lambda part: function(part, Workspace()), data, parts)
    results = {}

    def task(i: int, work: Workspace) -> None:
        results[i] = function(data[parts[i]], work)

    run(task, range(len(parts)), n_jobs)
    return [results[i] for i in range(len(parts))]

"""Dask arrays: each block goes through the in-memory code, and nothing is computed."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def map_samples(
    function: Callable[[NDArray], NDArray],
    data: Any,
    ndim: int,
    result_shape: tuple[int, ...],
    dtype: type,
) -> Any:
    """Apply `function`, which turns the last `ndim` axes into `result_shape`."""
    n_batch = data.ndim - ndim
    split = [axis for axis in range(n_batch, data.ndim) if data.numblocks[axis] > 1]
    if split:
        data = data.rechunk({0: "auto"} | dict.fromkeys(split, -1))
    return data.map_blocks(
        function,
        chunks=data.chunks[:n_batch] + tuple((n,) for n in result_shape),
        drop_axis=range(n_batch, data.ndim),
        new_axis=range(n_batch, n_batch + len(result_shape)),
        meta=np.empty((0,) * (n_batch + len(result_shape)), dtype),
    )


def map_windows(
    function: Callable[[NDArray], NDArray],
    data: Any,
    window: Sequence[int],
    dtype: type,
) -> Any:
    """Apply `function`, each value of which needs the `window` centred on it."""
    return data.map_overlap(
        function,
        depth=tuple(w // 2 for w in window),
        boundary="none",
        meta=np.empty((0,) * data.ndim, dtype),
    )


def compute_each(
    function: Callable[[NDArray], Any], data: Any, parts: Sequence[tuple[slice, ...]]
) -> list[Any]:
    """`function` of each part of `data`, computed where Dask's scheduler sees fit."""
    import dask

    task = dask.delayed(function, pure=False)
    return list(dask.compute(*(task(data[part]) for part in parts)))

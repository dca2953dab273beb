"""Dask arrays: each block goes through the in-memory code, and nothing is computed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray


def map_samples(
    function: Callable[..., NDArray],
    data: Any,
    ndim: int,
    result_shape: tuple[int, ...],
    dtype: type,
    *beside: Any,
) -> Any:
    """Apply `function`, which turns the last `ndim` axes into `result_shape`.

    It also gets the same block of each array `beside`, which has the data's shape.
    """
    n_batch = data.ndim - ndim
    split = [axis for axis in range(n_batch, data.ndim) if data.numblocks[axis] > 1]
    if split:
        data = data.rechunk({0: "auto"} | dict.fromkeys(split, -1))
    return data.map_blocks(
        function,
        *(_in_chunks(array, data.chunks) for array in beside),
        chunks=data.chunks[:n_batch] + tuple((n,) for n in result_shape),
        drop_axis=range(n_batch, data.ndim),
        new_axis=range(n_batch, n_batch + len(result_shape)),
        meta=np.empty((0,) * (n_batch + len(result_shape)), dtype),
    )


def map_windows(
    function: Callable[..., NDArray],
    data: Any,
    window: Sequence[int],
    dtype: type,
    *beside: Any,
) -> Any:
    """Apply `function`, each value of which needs the `window` centred on it."""
    from dask.array import map_overlap

    return map_overlap(
        function,
        data,
        *(_in_chunks(array, data.chunks) for array in beside),
        depth=tuple(w // 2 for w in window),
        boundary="none",
        meta=np.empty((0,) * data.ndim, dtype),
    )


def _in_chunks(array: Any, chunks: tuple[tuple[int, ...], ...]) -> Any:
    """`array` as a Dask array; one that is broadcast is not written out in full."""
    import dask.array as da

    if not isinstance(array, np.ndarray):
        return array.rechunk(chunks)
    small = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    own = [c if sum(c) == n else n for c, n in zip(chunks, small.shape, strict=True)]
    return da.broadcast_to(da.from_array(small, tuple(own)), array.shape, chunks)


def compute_each(
    function: Callable[[NDArray], Any], data: Any, parts: Sequence[tuple[slice, ...]]
) -> list[Any]:
    """`function` of each part of `data`, computed where Dask's scheduler sees fit."""
    import dask

    task = dask.delayed(function, pure=False)
    return list(dask.compute(*(task(data[part]) for part in parts)))


def compute_calls(
    function: Callable[..., Any], shared: Any, pieces: Sequence[Any]
) -> list[Any]:
    """``function(shared, piece, piece.layers)`` for each, with the layers computed."""
    import dask

    def task(piece: Any) -> Any:
        bare = replace(piece, layers=[])
        return dask.delayed(partial(function, shared, bare), pure=False)(piece.layers)

    return list(dask.compute(*map(task, pieces)))

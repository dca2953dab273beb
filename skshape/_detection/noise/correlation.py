"""The correlation of each frame of a stack with its kernels, up to its ends."""

import itertools
import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

BLOCK_SIZE = 2**17
"""Samples that are transformed at a time, so that they fit the cache."""

LEAST_BLOCK_REACHES = 8
"""A block is at least this many of the filter's reaches long; two of them are waste."""


def correlate(stack: NDArray, kernels: NDArray) -> NDArray:
    """The responses, as (frames, kernels, ...). Beyond their ends, frames are mirrored.

    The kernels have the same axes, and may be those of one frame for all.
    """
    margins = [(length // 2, length // 2) for length in kernels.shape[2:]]
    padded = np.pad(stack, [(0, 0), *margins], "symmetric")
    out = np.empty((len(stack), kernels.shape[1], *stack.shape[1:]), np.float32)
    size, blocks = _plan_blocks(out.shape[2:], kernels.shape[2:])
    axes = range(-len(size), 0)
    transfer = fft.rfftn(kernels, size, axes).conj()
    for source, target, valid in blocks:
        product = fft.rfftn(padded[:, None, *source], size, axes) * transfer
        out[..., *target] = fft.irfftn(product, size, axes, overwrite_x=True)[
            ..., *valid
        ]
    return out


@lru_cache(16)
def _plan_blocks(shape: tuple[int, ...], kernel: tuple[int, ...]) -> tuple[list, list]:
    """The size of the FFTs, and for each block what it reads, writes, and keeps."""
    ndim, size, by_axis = sum(n > 1 for n in kernel), [], []
    for length, taps in zip(shape, kernel, strict=True):
        longest = max(BLOCK_SIZE ** (1 / ndim), LEAST_BLOCK_REACHES * (taps // 2))
        step = math.ceil(length / math.ceil(length / longest))
        size.append(fft.next_fast_len(step + taps - 1, True))
        spans = [(a, min(a + step, length)) for a in range(0, length, step)]
        by_axis.append(
            [(slice(a, b + taps - 1), slice(a, b), slice(b - a)) for a, b in spans]
        )
    blocks = [tuple(zip(*block, strict=True)) for block in itertools.product(*by_axis)]
    return size[-ndim:], blocks

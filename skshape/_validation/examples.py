"""A template from examples of it."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import trim_mean
from sklearn.utils import column_or_1d

from skshape._validation.data import as_template, computed, copy_into
from skshape._validation.parameters import check_pos_label

# A template is learned from at most this many values, spread over the examples.
_LEARNING_BUDGET = 1_000_000


def positive_examples(
    y: ArrayLike | None, pos_label: object, n_samples: int
) -> NDArray:
    """Indices of the samples to learn from: all of them if there are no labels."""
    if y is None:
        return np.arange(n_samples)
    labels = column_or_1d(y)
    if len(labels) != n_samples:
        raise ValueError(f"X has {n_samples} samples, but y has {len(labels)} labels.")
    return np.flatnonzero(labels == check_pos_label(pos_label, set(labels.tolist())))


def common_shape(windows: NDArray, examples: NDArray, ndim: int) -> NDArray:
    """The shape that the chosen windows share, with height 1 over a level of 0.

    Each is levelled by the median of its rim and scaled to unit norm, so that none
    counts for more by being bright. The third that agree least with their median
    are dropped, and a trimmed mean of the rest resists what is still wrong.
    """
    shape = windows.shape[-ndim:]
    most = max(_LEARNING_BUDGET // math.prod(windows.shape[1:]), 8)
    chosen = computed(windows[examples[:: len(examples) // most + 1]])
    rows = copy_into(np.empty(chosen.shape), chosen).reshape(-1, math.prod(shape))

    rim = np.ones(shape, dtype=bool)
    rim[tuple(slice(w // 8 + 1, -(w // 8 + 1)) for w in shape)] = False
    masked = np.ma.masked_invalid(rows)
    rows = (masked - np.ma.median(masked[:, rim.ravel()], axis=1)[:, None]).filled(0)
    height = abs(rows).max(axis=1)
    rows = rows[height > 0] / height[height > 0, None]
    if not len(rows):
        raise ValueError(
            'template="learned" found only flat or missing examples. Check the labels.'
        )
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)

    agreement = rows @ np.median(rows, axis=0)
    template = trim_mean(rows[agreement >= np.quantile(agreement, 1 / 3)], 0.1)
    template = as_template(template.reshape(shape))
    return template / abs(template).max()

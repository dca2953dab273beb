"""From an estimator's `template` parameter to the array that it stands for."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import affine_transform
from scipy.stats import trim_mean
from sklearn.utils import column_or_1d

from skshape import templates
from skshape._params import Sigma, check_choice, check_pos_label
from skshape._samples import as_template, central, computed
from skshape._tiles import copy_into

Template = str | Callable[[tuple[int, ...], Any], ArrayLike] | ArrayLike

# A template is learned from at most this many values, spread over the examples.
_LEARNING_BUDGET = 1_000_000


def is_named(template: Template, name: str) -> bool:
    """Whether `template` is that name; it may be an array."""
    return isinstance(template, str) and template == name


def given_array(template: Template) -> NDArray | None:
    """A checked copy of `template` if it is an array."""
    if isinstance(template, str):
        check_choice(template, [*templates.__all__, "learned"], "template")
    return (
        None
        if isinstance(template, str) or callable(template)
        else as_template(template)
    )


def evaluate(template: Template, shape: tuple[int, ...], sigma: Sigma) -> NDArray:
    """The array for a name or a callable; of an array, its central part."""
    array = given_array(template)
    if array is not None:
        if array.ndim != len(shape) or np.any(np.less(array.shape, shape)):
            raise ValueError(
                f"template has shape {array.shape}, which does not cover a window of "
                f"width {shape}. Give it the data's axes, and leave width at None."
            )
        return as_template(array[central(array.shape, shape)])
    function = getattr(templates, template) if isinstance(template, str) else template
    array = as_template(function(shape, sigma))  # type: ignore[operator]
    if array.shape != shape:
        raise ValueError(
            f"template was asked for shape {shape} but gave {array.shape}."
        )
    return array


def stretch(array: NDArray, shape: tuple[int, ...], scale: float) -> NDArray:
    """`array` made `scale` times as wide, with its edge carried on to fill `shape`."""
    offset = np.array(array.shape) // 2 - np.array(shape) // 2 / scale
    zoom = np.full(array.ndim, 1 / scale)
    return as_template(
        affine_transform(array, np.diag(zoom), offset, shape, order=1, mode="nearest")
    )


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


def learn(windows: NDArray, examples: NDArray, ndim: int) -> NDArray:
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

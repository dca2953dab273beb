"""What the displays share: axes to draw on, and reading a fitted model."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import column_or_1d

from skshape._extras import require
from skshape._validation.data import computed, copy_into
from skshape._validation.parameters import check_pos_label

NEGATIVE, POSITIVE, MARK = "#d55e00", "#0072b2", "#e6194b"


def get_axes(ax: Any, size: tuple[float, float]) -> Any:
    """`ax`, or those of a new figure of this size in inches."""
    if ax is None:
        pyplot = require("matplotlib.pyplot")
        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    return ax


def split_axes(
    ax: Any, n_rows: int, n_columns: int, heights: Any = None, **sharing: Any
) -> NDArray:
    """A grid of new axes that takes the place of `ax`; rows may differ in height."""
    grid = ax.get_subplotspec().subgridspec(n_rows, n_columns, height_ratios=heights)
    ax.remove()
    return grid.subplots(squeeze=False, **sharing)


def as_picture(data: NDArray) -> NDArray:
    """A float copy in memory, with NaN for whatever is missing."""
    values = copy_into(np.empty(data.shape), computed(data))
    values[np.isinf(values)] = np.nan
    return values


def middle_plane(sample: NDArray) -> NDArray:
    """A signal or an image as it is, and of a volume the plane through its centre."""
    return sample[tuple(n // 2 for n in sample.shape[:-2])]


def colormap(name: str) -> Any:
    """A colour map in which missing samples stand out."""
    return require("matplotlib").colormaps[name].with_extremes(bad="#f0d9a8")


def as_labels(y: ArrayLike, pos_label: object) -> tuple[NDArray, list[str]]:
    """Which labels are positive, and the names of the other class and of that one."""
    labels = column_or_1d(y)
    classes = np.unique(labels).tolist()
    pos_label = check_pos_label(pos_label, classes, may_lack=len(classes) == 1)
    others = ", ".join(str(label) for label in classes if label != pos_label)
    return labels == pos_label, [others, str(pos_label)]


def positive_class(estimator: Any, pos_label: object) -> Any:
    """`pos_label`; by default the last of a classifier's classes."""
    classes = estimator.classes_.tolist()
    return classes[-1] if pos_label is None else check_pos_label(pos_label, classes)


def probability_of(estimator: Any, X: ArrayLike, pos_label: object) -> NDArray:
    """The probability that a classifier gives each sample of being `pos_label`."""
    column = estimator.classes_.tolist().index(pos_label)
    return np.asarray(estimator.predict_proba(X))[:, column]

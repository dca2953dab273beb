"""Checks of the parameters that several functions and estimators share."""

from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

Sigma = float | Sequence[float]
Width = int | Sequence[int]

SIGNS = {"positive": 1, "negative": -1, "both": 0}


def check_choice(value: object, choices: Collection[object], name: str) -> None:
    """Raise unless `value` is one of `choices`."""
    if not isinstance(value, str | Integral) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}.")


def check_positive(value: Any, name: str, *, zero: bool = False) -> float:
    """`value` as a finite float above zero, or from zero up."""
    if (
        not isinstance(value, Real)
        or not 0 <= float(value) < np.inf
        or not (value or zero)
    ):
        least = "0 or more" if zero else "above 0"
        raise ValueError(f"{name} must be a finite number, {least}; got {value!r}.")
    return float(value)


def check_pos_label(
    pos_label: object, classes: Collection[Any], *, may_lack: bool = False
) -> object:
    """The positive class, which 0 and 1, -1 and 1, and booleans need not name."""
    if pos_label is None and not (set(classes) <= {0, 1} or set(classes) <= {-1, 1}):
        raise ValueError(
            f"y has the labels {sorted(classes)}: pass pos_label to say which of them "
            "is the positive class."
        )
    pos_label = 1 if pos_label is None else pos_label
    if pos_label not in classes and not may_lack:
        raise ValueError(
            f"No sample has pos_label={pos_label!r}; the labels are {sorted(classes)}."
        )
    return pos_label


def check_sigma(sigma: Sigma, ndim: int) -> tuple[float, ...]:
    """One positive number for each axis."""
    return tuple(check_positive(s, "sigma") for s in _per_axis(sigma, ndim, "sigma"))


def check_scales(scales: Sequence[float]) -> tuple[float, ...]:
    """One or more distinct positive numbers, in rising order."""
    values = tuple(
        check_positive(s, "Each of scales") for s in np.ravel(scales).tolist()
    )
    if not 0 < len(set(values)) == len(values):
        raise ValueError(f"scales must not be empty or repeat; got {scales!r}.")
    return tuple(sorted(values))


def check_width(width: Width, ndim: int, name: str = "width") -> tuple[int, ...]:
    """One positive integer for each axis."""
    widths = _per_axis(width, ndim, name)
    if not widths or not all(isinstance(w, Integral) and int(w) > 0 for w in widths):
        raise ValueError(
            f"{name} must be whole numbers of samples above 0; got {width!r}."
        )
    return tuple(map(int, widths))


def default_width(sigma: Sequence[float], reach: float = 4) -> tuple[int, ...]:
    """The odd width that covers `reach` sigmas on either side, at least 3."""
    return tuple(2 * max(int(reach * s + 0.5), 1) + 1 for s in sigma)


def _per_axis(value: Any, ndim: int, name: str) -> list[Any]:
    values = np.asarray(value, dtype=object)
    if values.shape not in ((), (ndim,)):
        raise ValueError(
            f"{name} must be one number, or one for each of the {ndim} axes; "
            f"got {value!r}."
        )
    return np.broadcast_to(values, ndim).tolist()

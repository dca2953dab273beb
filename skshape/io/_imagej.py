"""ImageJ's conventions: how it calibrates a TIFF, and what its tables then hold.

The facts are those of ``ij.measure.Calibration``, ``ij.io.TiffDecoder`` and
``ij.io.FileOpener``.
"""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_INCH = 2  # of TIFF's ResolutionUnit
_SCREEN_DPI = 72  # which ImageJ takes for no calibration at all
MICRONS_PER_CM = 10_000
_LARGEST_IN_MICRONS = 1e-4  # cm; it gives pixels up to this size in microns
_LARGEST_FOREIGN_IN_MICRONS = 1e-3  # the same, in files of other programs
_STRAIGHT_LINE = 0  # of its functions from stored to shown values
_MOST_DECIMALS = 9  # that its tables can have
_ROUNDING = 1e-6


class Calibration(NamedTuple):
    """ImageJ writes ``(pixel - origin) * size``. Both are for (y, x)."""

    size: NDArray  # negative for a y that counts upwards
    origin: NDArray
    unit: str


def calibration_of(
    description: Mapping[str, Any],
    steps: Mapping[str, tuple[float, str]],
    resolution_unit: int,
    height: int,
) -> Calibration | None:
    """From a TIFF's ImageJ description and pixel size. None if it counts in pixels."""
    size, unit = np.array([steps["Y"][0], steps["X"][0]]), steps["X"][1]
    if not size.all():
        size, unit = np.ones(2), "pixel"
    elif not unit:
        is_print = resolution_unit == _INCH and not np.isclose(1 / size[1], _SCREEN_DPI)
        size, unit = (size, "inch") if is_print else (np.ones(2), "pixel")
    largest = _LARGEST_IN_MICRONS if description else _LARGEST_FOREIGN_IN_MICRONS
    if unit == "cm" and size[1] <= largest:
        size, unit = size * MICRONS_PER_CM, "um"

    origin = np.array([description.get(f"{axis}origin", 0) for axis in "yx"], float)
    if description.get("inverty"):
        size[0], origin[0] = -size[0], origin[0] or height - 1
    is_plain = (size == 1).all() and not origin.any()
    return None if is_plain else Calibration(size, origin, unit)


def shown_values(stored: NDArray, description: Mapping[str, Any]) -> NDArray:
    """ImageJ stores signed integers as unsigned, with a line that converts them."""
    if description["cf"] != _STRAIGHT_LINE:
        warnings.warn(
            "ImageJ shows these values through a curve. The stored ones are read.",
            stacklevel=1,
        )
        return stored
    offset, slope = (np.float32(description[name]) for name in ("c0", "c1"))
    return offset + slope * stored


def in_pixels(
    written: NDArray, calibration: Calibration | None, shape: tuple[int, ...]
) -> NDArray:
    """The (row, column) of each (Y, X) in a table of results, in an image of `shape`.

    The table does not state its unit. It is the calibration's, unless the numbers
    cannot be: they then lie outside the image, or are all whole between the pixels.
    """
    if calibration is None or not len(written):
        return written
    converted = written / calibration.size + calibration.origin
    may_be_pixels = _is_mostly_inside(written, shape)
    if may_be_pixels and not _is_mostly_inside(converted, shape):
        return written
    if may_be_pixels and _is_whole(written):
        if not _is_whole(converted):
            return written
        if (abs(calibration.size) != 1).any():
            raise ValueError(
                f"X and Y may count pixels or, as the TIFF does, {calibration.unit}. "
                "Name the columns x and y for pixels, or x_calibrated and y_calibrated."
            )
    _check_is_fine_enough(written, calibration)
    return converted


def _is_mostly_inside(points: NDArray, shape: tuple[int, ...]) -> bool:
    return bool(((points >= -1) & (points <= shape)).all(axis=1).mean() > 0.5)


def _is_whole(values: NDArray) -> bool:
    return np.allclose(values, values.round(), rtol=0, atol=_ROUNDING)


def _check_is_fine_enough(written: NDArray, calibration: Calibration) -> None:
    decimals = (n for n in range(_MOST_DECIMALS) if _is_whole(written * 10**n))
    step = 10.0 ** -next(decimals, _MOST_DECIMALS)
    size = abs(calibration.size).min()
    if step > size + _ROUNDING * size:
        raise ValueError(
            f"X and Y are rounded to {step:g} {calibration.unit}, too coarse to tell "
            f"pixels of {size:g}. In ImageJ's Set Measurements, raise the decimal "
            "places, and measure again."
        )

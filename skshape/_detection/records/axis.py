"""A signal's coordinate: from the user's numbers or dates to plain floats, and back."""

import datetime
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skshape._validation.data import as_array, computed, copy_into

FEWEST_VALUES = 3
"""Different values that a coordinate needs: a peak is a top with two sides."""

UNEVEN = 0.01
"""Steps by which a sample may lie off an even grid, as rounded coordinates do."""

_SECOND = np.timedelta64(1, "s")


@dataclass(frozen=True)
class Axis:
    """A signal's coordinate, as floats that count from its least value.

    The wavelengths ``[502, 500, 501]`` have the origin 500 and the values
    ``[2.0, 0.0, 1.0]``. Dates and durations are counted in seconds.
    """

    values: NDArray  # one for each sample; NaN if missing
    origin: Any  # of the coordinate's own type

    @classmethod
    def make(cls, coordinate: ArrayLike, shape: tuple[int, ...]) -> Self:
        """The axis for the `coordinate` of data of this shape."""
        given = _as_coordinate(coordinate)
        if len(shape) > 1 or given.shape != shape:
            raise ValueError(
                f"coordinate has shape {given.shape}, but the data have {shape}. It is "
                "for signals, and needs one value for each sample."
            )
        known = given[np.isfinite(given)]
        if len(np.unique(known)) < FEWEST_VALUES:
            raise ValueError(
                f"coordinate needs {FEWEST_VALUES} or more different, finite values."
            )
        origin = known.min()
        return cls(_as_floats(given - origin), origin)

    @property
    def is_time(self) -> bool:
        """Whether it holds dates or durations."""
        return _holds_times(self.origin)

    @cached_property
    def order(self) -> Any:
        """The index that puts the samples in rising order, without the missing ones."""
        steps = np.diff(self.values)
        if (steps >= 0).all() or (steps <= 0).all():
            return slice(None, None, 1 if self.values[0] == 0 else -1)
        return self.values.argsort(kind="stable")[: np.isfinite(self.values).sum()]

    @cached_property
    def is_even(self) -> bool:
        """Whether all its samples lie on an even grid, one at each point."""
        rising = self.values[self.order]
        even = np.linspace(0, rising[-1], len(self.values))
        return len(rising) == len(even) and abs(rising - even).max() < UNEVEN * even[1]

    @cached_property
    def step(self) -> float:
        """The median distance between neighbouring values."""
        if self.is_even:
            return float(self.values.max() / (len(self.values) - 1))
        distinct = np.unique(self.values[np.isfinite(self.values)])
        return float(np.median(np.diff(distinct)))

    @cached_property
    def least_step(self) -> float:
        """The least distance between neighbouring values."""
        return float(np.diff(np.unique(self.values[self.order])).min())

    def from_coordinate(self, coordinate: ArrayLike) -> NDArray:
        """The floats for places on the coordinate, such as true positions."""
        given = _as_coordinate(coordinate)
        involves_time = self.is_time or _holds_times(given)
        if involves_time and given.dtype.kind != self.origin.dtype.kind:
            raise ValueError(
                f"Positions must lie on the coordinate, which is {self.origin.dtype}; "
                f"got {given.dtype}. For indices, pass coordinate[indices]."
            )
        return _as_floats(given - self.origin)

    def to_coordinate(self, positions: NDArray) -> NDArray:
        """The places on the coordinate for floats: the reverse of `from_coordinate`."""
        return self.origin + self.to_length(positions)

    def from_length(self, length: Any, name: str) -> Any:
        """The float for the parameter `name`, which is a length; None stays None."""
        if length is None:
            return None
        if is_duration(length) != self.is_time:
            kind = "a timedelta64" if self.is_time else "a number"
            raise ValueError(f"{name} must be {kind}, as the coordinate's steps are.")
        if not self.is_time:
            return length
        if hasattr(length, "to_timedelta64"):  # keeps pandas' nanoseconds
            length = length.to_timedelta64()
        return _in_even_units(np.timedelta64(length)) / _SECOND

    def from_lengths(self, lengths: NDArray) -> NDArray:
        """The floats for a table's column of lengths or durations."""
        return _as_floats(lengths)

    def to_length(self, floats: Any) -> Any:
        """The lengths or durations for floats: the reverse of `from_length`."""
        if not self.is_time:
            return floats
        # Nanoseconds span only 292 years, so they are used only where they were given.
        duration_dtype = (self.origin - self.origin).dtype
        needs_nanoseconds = np.can_cast("m8[ns]", duration_dtype, "safe")
        unit = np.timedelta64(1, "ns" if needs_nanoseconds else "us")
        return np.round(floats * (_SECOND / unit)) * unit

    def to_index(self, positions: NDArray) -> NDArray:
        """Where positions lie in the array that the user gave.

        If its values rise or fall throughout, that may be between two samples: on
        ``[0, 10, 20]``, the position 14 is at 1.4. Otherwise, as on ``[20, 0, 10]``,
        it is the index of the nearest sample, here 2.
        """
        known = np.flatnonzero(np.isfinite(self.values))
        steps = np.diff(self.values[known])
        if (steps >= 0).all():
            return np.interp(positions, self.values[known], known)
        if (steps <= 0).all():
            return np.interp(positions, self.values[known[::-1]], known[::-1])
        rising = known[self.values[known].argsort(kind="stable")]
        ranks = np.interp(positions, self.values[rising], np.arange(len(rising)))
        return rising[np.round(ranks).astype(int)].astype(float)


def is_duration(length: object) -> bool:
    """Whether a length is a span of time: NumPy's, Python's or pandas'."""
    return isinstance(length, np.timedelta64 | datetime.timedelta)


def _holds_times(values: Any) -> bool:
    """Whether NumPy values are dates or durations."""
    return values.dtype.kind in "mM"


def _as_floats(differences: NDArray) -> NDArray:
    """Differences on a coordinate as floats; durations in seconds."""
    if _holds_times(differences):
        return differences / _SECOND
    return differences.astype(float)


def _as_coordinate(coordinate: ArrayLike) -> NDArray:
    """A plain array of dates, durations, int64 or floats, with NaN where masked."""
    has_time_zone = getattr(getattr(coordinate, "dtype", None), "tz", None)  # pandas
    if has_time_zone:
        coordinate = np.asarray(coordinate, "datetime64[ns]")
    plain = np.asarray(coordinate)
    if isinstance(next(plain.flat, None), datetime.date):
        plain = plain.astype("datetime64")
    if _holds_times(plain):
        return _in_even_units(plain)
    numbers = computed(as_array(coordinate, "coordinate"))
    if numbers.dtype.kind == "i" and not np.ma.is_masked(numbers):
        return np.asarray(numbers, np.int64)  # floats would round large time stamps
    return copy_into(np.empty(numbers.shape), numbers)


def _in_even_units(times: Any) -> Any:
    """Times in months or years, which differ in length, are converted to seconds."""
    unit, _ = np.datetime_data(times.dtype)
    if unit in ("Y", "M"):
        return times.astype(f"{times.dtype.kind}8[s]")
    return times

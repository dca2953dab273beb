"""A user's data with its noise and coordinate, and the way to an even grid and back."""

import datetime
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skshape._detection import constants
from skshape._detection.tiling import Grid
from skshape._validation.data import (
    as_array,
    as_searchable,
    check_noise,
    computed,
    copy_into,
)

_SECOND = np.timedelta64(1, "s")
_Duration = np.timedelta64 | datetime.timedelta
_FINEST = 8  # bins to a sigma, at the most: they widen a peak by a thousandth


@dataclass(frozen=True)
class Axis:
    """A signal's coordinate. Dates and durations are counted in seconds."""

    values: NDArray  # floats, from the origin; NaN if missing
    origin: Any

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
        if len(np.unique(known)) < 3:
            raise ValueError("coordinate needs 3 or more different, finite values.")
        axis = cls(np.empty(0), known.min())
        return replace(axis, values=axis.points(given))

    @property
    def is_time(self) -> bool:
        """Whether it holds dates or durations."""
        return self.origin.dtype.kind in "mM"

    @property
    def step(self) -> float:
        """The median distance between neighbours."""
        return float(
            np.median(np.diff(np.unique(self.values[np.isfinite(self.values)])))
        )

    def points(self, coordinate: ArrayLike) -> NDArray:
        """Floats for values of the coordinate."""
        given = _as_coordinate(coordinate)
        kinds = {given.dtype.kind, self.origin.dtype.kind}
        if len(kinds) > 1 and kinds & set("mM"):
            raise ValueError(
                f"Positions must lie on the coordinate, which is {self.origin.dtype}; "
                f"got {given.dtype}. For indices, pass coordinate[indices]."
            )
        offsets = given - self.origin
        return offsets / _SECOND if self.is_time else offsets.astype(float)

    def at(self, points: NDArray) -> NDArray:
        """The reverse of `points`."""
        return self.origin + self.as_length(points)

    def length(self, value: Any, name: str) -> Any:
        """A parameter that is a length, as a float."""
        is_time = isinstance(value, _Duration)
        if value is not None and is_time != self.is_time:
            kind = "a timedelta64" if self.is_time else "a number"
            raise ValueError(f"{name} must be {kind}, as the coordinate's steps are.")
        if hasattr(value, "to_timedelta64"):  # pandas' nanoseconds
            value = value.to_timedelta64()
        return _evenly(np.timedelta64(value)) / _SECOND if is_time else value

    def as_length(self, floats: Any) -> Any:
        """The reverse of `length`."""
        if not self.is_time:
            return floats
        is_fine = np.can_cast("m8[ns]", (self.origin - self.origin).dtype, "safe")
        unit = np.timedelta64(1, "ns" if is_fine else "us")
        return np.round(floats * (_SECOND / unit)) * unit

    def index(self, points: NDArray) -> NDArray:
        """Where points lie in the input: between samples, if those are in order."""
        known = np.flatnonzero(np.isfinite(self.values))
        order = known[self.values[known].argsort(kind="stable")]
        steps = np.diff(self.values[known])
        if (steps <= 0).all():
            order = known[::-1]
        if (steps <= 0).all() or (steps >= 0).all():
            return np.interp(points, self.values[order], order)
        ranks = np.interp(points, self.values[order], np.arange(len(order)))
        return order[np.round(ranks).astype(int)].astype(float)


def _as_coordinate(coordinate: ArrayLike) -> NDArray:
    if getattr(getattr(coordinate, "dtype", None), "tz", None):  # pandas' time zones
        coordinate = np.asarray(coordinate, "datetime64[ns]")
    times = np.asarray(coordinate)
    if isinstance(next(times.flat, None), datetime.date):
        times = times.astype("datetime64")
    if times.dtype.kind in "mM":
        return _evenly(times)
    values = computed(as_array(coordinate, "coordinate"))
    if values.dtype.kind == "i" and not np.ma.is_masked(values):
        return np.asarray(values, np.int64)  # floats would round nanoseconds since 1970
    return copy_into(np.empty(values.shape), values)


def _evenly(times: Any) -> Any:
    """Months and years differ in length, so they are counted in seconds."""
    is_uneven = np.datetime_data(times.dtype)[0] in ("Y", "M")
    return times.astype(f"{times.dtype.kind}8[s]") if is_uneven else times


@dataclass(frozen=True)
class Gridded:
    """A record on an even grid, and where the grid's samples lie in the record."""

    grid: Grid
    step: float = 1.0
    places: NDArray | None = None  # of a signal's samples, if its gaps were shortened

    def to_grid(self, positions: NDArray) -> NDArray:
        """Where positions in the record lie on the grid."""
        if self.places is None:
            return (positions + 0.5) / self.step - 0.5
        return np.interp(positions, self.places, np.arange(len(self.places)))

    def to_record(self, rows: NDArray) -> NDArray:
        """The rows, with the record's positions and lengths."""
        rows = rows.copy()
        if self.places is None:
            rows["position"] = (rows["position"] + 0.5) * self.step - 0.5
        else:
            at = np.round(rows["position"]).astype(int).clip(0, len(self.places) - 1)
            rows["position"] = self.places[at] + (rows["position"] - at) * self.step
        for name in ("sigma", "sigma_error", "widths", "error"):
            rows[name] *= self.step
        for name in ("area", "area_error"):
            rows[name] *= self.step**self.grid.data.ndim
        return rows


@dataclass(frozen=True)
class Record:
    """A signal, an image or a volume, as checked at the door."""

    data: NDArray
    noise: NDArray | None = None
    axis: Axis | None = None

    @classmethod
    def make(
        cls, data: ArrayLike, noise: Any, coordinate: Any, name: str = "data"
    ) -> Self:
        """The record for users' arguments."""
        data = as_searchable(data, name)
        noise = check_noise(noise, data.shape, allow_zero=False)
        axis = None if coordinate is None else Axis.make(coordinate, data.shape)
        return cls(data, noise, axis)

    @property
    def step(self) -> float:
        """The usual distance between samples."""
        return self.axis.step if self.axis else 1.0

    @property
    def extent(self) -> NDArray:
        """Its length on each axis."""
        if self.axis:
            return np.nanmax(self.axis.values, keepdims=True) + self.step
        return np.array(self.data.shape)

    def length(self, value: Any, name: str) -> Any:
        """A parameter that is a length, in the floats of this record."""
        if not self.axis and isinstance(value, _Duration):
            raise ValueError(f"{name} is a duration: pass the times as coordinate.")
        return self.axis.length(value, name) if self.axis else value

    def gridded(self, sigma: float | None) -> Gridded:
        """On a grid that suits peaks of this width, or at its own step."""
        if self.axis is None:
            return Gridded(Grid(self.data, self.noise))
        step = self.step
        if sigma is not None:
            step *= max(sigma / _FINEST // step, 1) / np.ceil(step / sigma / 2)
        return self._binned(self.axis, step, max((sigma or 0) / step, _FINEST))

    def coarsened(self, sigma: float) -> Gridded:
        """On a grid of 2 samples to a sigma, if that is coarser: quick to search."""
        step = self.step * max(sigma / 2 // self.step, 1)
        if self.axis:
            return self._binned(self.axis, step, sigma / step)
        if step == 1:
            return Gridded(Grid(self.data, self.noise))
        values, weights = self._weighted()
        size, counts = int(step), np.floor_divide(values.shape, int(step))

        def total(array: NDArray) -> NDArray:
            whole = array[tuple(slice(n * size) for n in counts)]
            blocks = whole.reshape([k for n in counts for k in (n, size)])
            return blocks.sum(axis=tuple(range(1, blocks.ndim, 2)))

        return Gridded(self._means(total(values * weights), total(weights)), step)

    def _binned(self, axis: Axis, step: float, sigma: float) -> Gridded:
        """Weighted means in bins, each at its samples' mean coordinate.

        A gap is cut short where no filter or peak could reach across it.
        """
        values, weights = self._weighted()
        used = np.isfinite(axis.values)
        values, weights, at = values[used], weights[used], axis.values[used] / step
        bins, which = np.unique(
            np.floor(at + 0.5 - constants.PRECISION), return_inverse=True
        )
        longest = np.ceil(sigma * constants.WIDEST * 2 * constants.FILTER_REACH)
        slots = np.r_[0, np.minimum(np.diff(bins), longest).cumsum()].astype(int)
        mass, total, moment = (
            np.bincount(slots[which], weights * factor)
            for factor in (1, values, at - bins[which])
        )
        nearest = np.round(
            np.interp(range(len(mass)), slots, range(len(slots)))
        ).astype(int)
        places = (bins - slots)[nearest] + np.arange(len(mass))
        offsets = np.round(moment / np.where(mass > 0, mass, 1) / constants.PRECISION)
        grid = replace(self._means(total, mass), offsets=offsets * constants.PRECISION)
        return Gridded(grid, step, places * step)

    def _weighted(self) -> tuple[NDArray, NDArray]:
        """The values and their inverse variances, both 0 where one is missing."""
        values = copy_into(np.empty(self.data.shape), computed(self.data))
        noise = np.ones(values.shape)
        if self.noise is not None:
            copy_into(noise, computed(self.noise))
        used = np.isfinite(values) & np.isfinite(noise)
        return np.where(used, values, 0), np.where(used, noise, np.inf) ** -2.0

    def _means(self, total: NDArray, mass: NDArray) -> Grid:
        mass = np.where(mass > 0, mass, np.nan)
        return Grid(total / mass, mass**-0.5, is_known=self.noise is not None)

"""A record as the search takes it: frames, each on its rows or its coordinate."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline

from skshape._validation.data import copy_into
from skshape.io._coordinate import as_floats, interpolate, on_one_scale
from skshape.io._record import Record
from skshape.io._sampling import places_in_samples


class Frame(NamedTuple):
    """A signal in the order of its coordinate, an image or a volume."""

    data: NDArray
    noise: Any
    coordinate: NDArray | None = None  # as the file gives it
    places: NDArray | None = None  # the floats to search on, if not the indices
    rows: NDArray | None = None  # of the samples in the file, if they were sorted
    baseline: Any = None  # that the user vouches for
    channels: tuple[Any, ...] = ()  # if it has such, a frame for each; it is the first

    def whole(self, name: str) -> Any:
        """Its data, noise or baseline; of channels, along a first axis."""
        own = getattr(self, name)
        if not self.channels or np.ndim(own) == 0:
            return own
        each = [getattr(channel, name) for channel in self.channels]
        is_masked = any(map(np.ma.isMaskedArray, each))
        return np.ma.stack(each) if is_masked else np.stack(each)

    def to_places(self, indices: NDArray) -> NDArray:
        """Positions in the units of the search."""
        if self.places is None:
            return indices
        line = make_interp_spline(
            np.arange(len(self.places)), self.places, 1, check_finite=False
        )
        return line(indices)  # which goes on beyond the ends

    def to_rows(self, indices: NDArray) -> NDArray:
        """Positions as the file counts them; the nearest row, if it is out of order."""
        if self.rows is None:
            return indices
        return self.rows.take(indices.round().astype(int), mode="clip").astype(float)

    def from_rows(self, rows: NDArray) -> NDArray:
        """The reverse of `to_rows`. What lies outside stays outside."""
        if self.rows is None:
            return rows
        at = rows.round().astype(int)
        ranks = self.rows.argsort().take(at, mode="clip")
        return np.where((at >= 0) & (at < len(self.rows)), ranks, at)

    def on_coordinate(self, positions: NDArray, length: float) -> tuple[NDArray, float]:
        """Positions and a length of the search, as the file's coordinate has them."""
        if self.coordinate is None:
            return positions, length
        indices = np.arange(len(self.coordinate))
        places = indices if self.places is None else self.places
        rising = places.argsort(kind="stable")
        at = np.interp(positions, places[rising], indices[rising])
        scale = np.ptp(as_floats(self.coordinate)) / np.ptp(places)
        return interpolate(at, self.coordinate), scale * length


class Source(NamedTuple):
    """What was read from one file. Without frames, its data are the only one."""

    record: Record
    frames: list[Frame]
    has_frames: bool
    channel_names: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """That of its frames, after their number if it has frames."""
        shape = self.frames[0].data.shape
        return (len(self.frames), *shape) if self.has_frames else shape


def arguments(frames: Sequence[Frame]) -> dict[str, Any]:
    """Those of the detector's methods."""
    return {
        "X": [frame.whole("data") for frame in frames],
        "noise": [frame.whole("noise") for frame in frames],
        "coordinate": [frame.places for frame in frames],
    }


def split_into_frames(
    record: Record,
    noise: Any,
    has_frames: bool,
    units: str | None,
    baseline: Any = None,
) -> list[Frame]:
    """Each frame, or the whole record as one. Lengths are to be in these `units`."""
    data = record.data
    coordinate = record.coordinate if data.ndim == (2 if has_frames else 1) else None

    def part(values: Any, index: Any) -> Any:
        return values[index] if np.ndim(values) == data.ndim else values

    return [
        _frame(data[i], part(noise, i), part(coordinate, i), units, part(baseline, i))
        for i in (range(len(data)) if has_frames else [...])
    ]


def as_one_array(frames: Sequence[Frame]) -> tuple[NDArray, Frame]:
    """The frames' data as a stack, and the frame whose samples they all then have.

    Signals on different coordinates are interpolated onto the longest's, and are NaN
    beyond their own ends.
    """
    model = max(frames, key=lambda frame: frame.data.size)
    stack = np.empty((len(frames), *model.data.shape))
    for row, frame in zip(stack, frames, strict=True):
        values = copy_into(np.empty(frame.data.shape), frame.data)
        if frame.coordinate is not None and model.coordinate is not None:
            values = _resampled(values, frame.coordinate, model.coordinate)
        elif frame.coordinate is not model.coordinate or values.shape != row.shape:
            raise ValueError(
                "The samples must have one shape, or each be a signal with a "
                f"coordinate; got {_describe(frame)} and {_describe(model)}."
            )
        row[...] = values
    return stack, model


def _resampled(values: NDArray, old: NDArray, new: NDArray) -> NDArray:
    if np.array_equal(old, new):
        return values
    if (
        old.dtype.kind in "mM" or new.dtype.kind in "mM"
    ) and old.dtype.kind != new.dtype.kind:
        raise ValueError(
            f"The coordinates differ in kind: {old.dtype} and {new.dtype}."
        )
    old, new = on_one_scale(old, new)
    rising = old.argsort(kind="stable")
    return np.interp(new, old[rising], values[rising], np.nan, np.nan)


def _describe(frame: Frame) -> str:
    return f"{frame.data.shape} {'without' if frame.coordinate is None else 'with'} one"


def _frame(
    data: NDArray, noise: Any, coordinate: Any, units: str | None, baseline: Any
) -> Frame:
    if coordinate is None:
        return Frame(data, noise, baseline=baseline)
    floats, rows = as_floats(coordinate), None
    steps = np.diff(floats)
    if (steps < 0).any() and (steps > 0).any():
        rows = floats.argsort(kind="stable")
        data, coordinate, floats = data[rows], coordinate[rows], floats[rows]
        noise, baseline = (a[rows] if np.ndim(a) else a for a in (noise, baseline))
    places = floats if units == "coordinate" else places_in_samples(floats)
    return Frame(data, noise, coordinate, places, rows, baseline)

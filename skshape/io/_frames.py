"""A record as the search takes it: frames, each on its rows or its coordinate."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.records.axis import Axis
from skshape._validation.data import copy_into
from skshape.io._coordinate import as_floats, indices_of, interpolate, on_one_scale
from skshape.io._record import Record
from skshape.io._sampling import places_in_samples


class Frame(NamedTuple):
    """A signal, an image or a volume, in the file's order; or a stack of such.

    Positions in it are on its `places` if it has such, and are else indices.
    """

    data: NDArray  # any channels lie on the axis before those of the samples
    noise: Any = None
    baseline: Any = None  # that the user vouches for
    coordinate: NDArray | None = None  # as the file gives it
    places: NDArray | None = None  # the floats to search on

    def frame(self, k: int) -> "Frame":
        """One of a stack's. The other arrays may serve for all."""

        def part(values: Any, ndim: int) -> Any:
            return values[k % len(values)] if np.ndim(values) == ndim else values

        maps = (part(each, self.data.ndim) for each in (self.noise, self.baseline))
        axes = (part(each, 2) for each in (self.coordinate, self.places))
        return Frame(self.data[k], *maps, *axes)

    def to_rows(self, positions: NDArray) -> NDArray:
        """Positions as the file counts them; the nearest row, if it is out of order."""
        if self.places is None:
            return positions
        axis = Axis.make(self.places, self.places.shape)
        return axis.to_index(axis.from_coordinate(positions))

    def from_rows(self, rows: NDArray) -> NDArray:
        """The reverse of `to_rows`. What lies outside stays outside."""
        if self.places is None:
            return rows
        places, steps = self.places, np.diff(self.places)
        rows = rows.round() if steps.min() < 0 < steps.max() else rows
        inside = np.interp(rows, np.arange(len(places)), places)
        is_outside = (rows < -0.5) | (rows > len(places) - 0.5)
        return np.where(is_outside, places.max() + np.ptp(places), inside)

    def to_coordinate(self, positions: NDArray) -> NDArray:
        """Positions in a signal, as the file's coordinate has them."""
        places, coordinate = self._sorted()
        return interpolate(np.interp(positions, places, range(len(places))), coordinate)

    def from_coordinate(self, values: NDArray) -> NDArray:
        """The reverse of `to_coordinate`. Raises for what lies outside."""
        places, coordinate = self._sorted()
        return np.interp(indices_of(values, coordinate), range(len(places)), places)

    def on_coordinate(self, positions: NDArray, length: float) -> tuple[NDArray, float]:
        """Positions and a length, as the file's coordinate has them if there is one."""
        if self.coordinate is None:
            return positions, length
        places, coordinate = self._sorted()
        scale = np.ptp(as_floats(coordinate)) / np.ptp(places)
        return self.to_coordinate(positions), scale * length

    def _sorted(self) -> tuple[NDArray, NDArray]:
        """The places or indices in rising order, and the coordinate at each."""
        assert self.coordinate is not None
        if self.places is None:
            return np.arange(len(self.coordinate)), self.coordinate
        rising = self.places.argsort(kind="stable")
        return self.places[rising], self.coordinate[rising]


class Source(NamedTuple):
    """What was read from one file. Without frames, its data are the only one."""

    record: Record  # of the first channel
    whole: Frame
    frames: list[Frame]
    has_frames: bool
    channel_names: tuple[str, ...] = ()

    @classmethod
    def make(
        cls,
        record: Record,
        whole: Frame,
        has_frames: bool,
        units: str | None,
        channel_names: Sequence[str] = (),
    ) -> Self:
        """From the `whole` without a coordinate. Lengths are to be in these `units`."""
        coordinate = record.coordinate
        if coordinate is not None and record.data.ndim == (2 if has_frames else 1):
            floats = as_floats(coordinate)
            places = floats if units == "coordinate" else places_in_samples(floats)
            whole = whole._replace(coordinate=coordinate, places=places)

        frames = [whole]
        if has_frames:
            frames = [whole.frame(k) for k in range(len(whole.data))]
        return cls(record, whole, frames, has_frames, tuple(channel_names))

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """That of one frame, without its channels."""
        shape = self.frames[0].data.shape
        return shape[1:] if self.channel_names else shape

    @property
    def shape(self) -> tuple[int, ...]:
        """The same, after the number of frames if it has such."""
        count = (len(self.frames),) if self.has_frames else ()
        return count + self.frame_shape


def arguments(frames: Sequence[Frame]) -> dict[str, Any]:
    """Those of the detector's methods."""
    return {
        "X": [frame.data for frame in frames],
        "noise": [frame.noise for frame in frames],
        "coordinate": [frame.places for frame in frames],
    }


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

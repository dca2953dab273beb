"""A file as the detector takes it: frames, each with its noise and its coordinate."""

import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline

from skshape import io
from skshape.cli._sampling import places_in_samples
from skshape.io._signal import as_floats

_READING = ("coordinate", "sep", "decimal", "skip_rows", "encoding")
# The power that turns a map of this name into standard deviations.
_POWERS = {"var": 0.5, "variance": 0.5, "ivar": -0.5, "invvar": -0.5}


class Frame(NamedTuple):
    """A signal in the order of its coordinate, an image or a volume."""

    data: NDArray
    noise: Any
    coordinate: NDArray | None = None  # as the file gives it
    places: NDArray | None = None  # the floats to search on, if not the indices
    rows: NDArray | None = None  # of the samples in the file, if they were sorted

    def to_places(self, indices: NDArray) -> NDArray:
        """Positions in the units of the search."""
        if self.places is None:
            return indices
        line = make_interp_spline(
            np.arange(len(self.places)), self.places, 1, check_finite=False
        )
        return line(indices)  # which goes on beyond the ends


class Source(NamedTuple):
    """What was read from one file. Without frames, its data are the only one."""

    record: io.Record
    frames: list[Frame]
    has_frames: bool

    @property
    def shape(self) -> tuple[int, ...]:
        """That of its frames, after their number if it has frames."""
        shape = self.frames[0].data.shape
        return (len(self.frames), *shape) if self.has_frames else shape


def arguments(frames: Sequence[Frame]) -> dict[str, Any]:
    """Those of the detector's methods."""
    return {
        "X": [frame.data for frame in frames],
        "noise": [frame.noise for frame in frames],
        "coordinate": [frame.places for frame in frames],
    }


def read_source(path: Path, args: Namespace) -> Source:
    """Read a file as the options say."""
    record, noise = _read_with_noise(path, args)
    data, coordinate = record.data, record.coordinate
    has_frames = record.has_frames if args.frames is None else args.frames
    if has_frames and data.ndim < 2:
        raise ValueError("--frames needs a stack of signals or images.")
    if data.ndim - has_frames > 1:
        coordinate = None
    if coordinate is None and args.units == "coordinate":
        raise ValueError(
            "Lengths are in a coordinate's units, and this is no signal with one. Name "
            "its column with --coordinate=NAME, or give lengths in samples."
        )

    def part(values: Any, index: Any) -> Any:
        return values[index] if np.ndim(values) == data.ndim else values

    frames = [
        _frame(data[i], part(noise, i), part(coordinate, i), args.units)
        for i in (range(len(data)) if has_frames else [...])
    ]
    return Source(record, frames, has_frames)


def _frame(data: NDArray, noise: Any, coordinate: Any, units: str | None) -> Frame:
    if coordinate is None:
        return Frame(data, noise)
    floats, rows = as_floats(coordinate), None
    steps = np.diff(floats)
    if (steps < 0).any() and (steps > 0).any():
        rows = floats.argsort(kind="stable")
        data, coordinate, floats = data[rows], coordinate[rows], floats[rows]
        noise = noise[rows] if np.ndim(noise) else noise
    places = floats if units == "coordinate" else places_in_samples(floats)
    return Frame(data, noise, coordinate, places, rows)


def _read_with_noise(path: Path, args: Namespace) -> tuple[io.Record, Any]:
    """`--noise` is a level or a name; beside data that go by number, it may be both."""
    reading = {name: getattr(args, name) for name in _READING}
    read, name = partial(io.read_record, path, args.key, **reading), args.noise
    if name is None:
        return read(), None
    if name.isdigit() and (args.key or "0").isdigit() and name != args.key:
        with suppress(ValueError):
            record = read(others=[name])
            if args.key or (record.name.isdigit() and record.coordinate is not None):
                warnings.warn(
                    f"--noise={name} is taken for the column or extension of that "
                    f"number. For a level, write {name}.0.",
                    stacklevel=1,
                )
                return record, record.others[name]
    try:
        level = float(name)
    except ValueError:
        record = read(others=[name])
        noise = record.others[name]
        if power := _POWERS.get(name.lower().rpartition("/")[2].partition(",")[0]):
            with np.errstate(divide="ignore", invalid="ignore"):
                noise = noise**power
        return record, noise
    if not 0 < level < np.inf:
        raise ValueError(f"--noise must be above 0 and finite; got {name}.")
    return read(), level

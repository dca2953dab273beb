"""A file as the detector takes it: frames, each with its noise and its coordinate."""

import warnings
from argparse import Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from skshape import io
from skshape.io._frames import Source, split_into_frames

_READING = ("coordinate", "sep", "decimal", "skip_rows", "encoding")
# The power that turns a map of this name into standard deviations.
_POWERS = {"var": 0.5, "variance": 0.5, "ivar": -0.5, "invvar": -0.5}


def read_source(path: Path, args: Namespace) -> Source:
    """Read a file as the options say."""
    record, noise = _read_with_noise(path, args)
    has_frames = record.has_frames if args.frames is None else args.frames
    if has_frames and record.data.ndim < 2:
        raise ValueError("--frames needs a stack of signals or images.")
    frames = split_into_frames(record, noise, has_frames, args.units)
    if frames[0].coordinate is None and args.units == "coordinate":
        raise ValueError(
            "Lengths are in a coordinate's units, and this is no signal with one. Name "
            "its column with --coordinate=NAME, or give lengths in samples."
        )
    return Source(record, frames, has_frames)


def _read_with_noise(path: Path, args: Namespace) -> tuple[io.Record, Any]:
    """`--noise` is a level or a name; beside data that go by number, it may be both."""
    reading = {name: getattr(args, name) for name in _READING}
    reading["in_rows"] = bool(args.frames)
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

"""A file as the detector takes it: frames, each with its noise and its coordinate."""

import warnings
from argparse import Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape import io
from skshape._validation.data import check_regions
from skshape.cli._channels import has_channels, read_channels, stacked
from skshape.cli._console import about, say
from skshape.io._columns import TextOptions
from skshape.io._contents import Contents
from skshape.io._coordinate import on_one_scale
from skshape.io._frames import Frame, Source
from skshape.io._noise import as_deviations, kind_of_map
from skshape.io._open import open_file
from skshape.io._record import record_in

_SAME_PLACE = 0.1  # of a step, by which two files may round a coordinate differently


def map_files(args: Namespace) -> list[Path]:
    """The files that ``--noise``, ``--mask`` and ``--baseline`` name."""
    names = args.noise, args.mask, args.baseline
    return [Path(name) for name in names if _is_file(name)]


def read_source(path: Path, args: Namespace, is_quiet: bool = False) -> Source:
    """Read a file as the options say, and say how."""
    in_rows = bool(args.frames)
    text = args.sep, args.decimal, args.skip_rows, args.encoding
    with open_file(path, TextOptions(*text, not in_rows, in_rows)) as contents:
        read = partial(_read_with_noise, contents, args)
        channels = read_channels(read, args) if has_channels(args) else {}
        records = list(channels.values()) or [read(args.key)]
    record, each = records[0][0], [_with_maps(args, *pair) for pair in records]
    has_frames = record.has_frames if args.frames is None else args.frames
    if has_frames and record.data.ndim < 2:
        raise ValueError("--frames needs a stack of signals or images.")
    whole = stacked(each, 1 if has_frames else 0) if channels else each[0]
    source = Source.make(record, whole, has_frames, args.units, list(channels))
    if source.whole.coordinate is None and args.units == "coordinate":
        raise ValueError(
            "Lengths are in a coordinate's units, and this is no signal with one. Name "
            "its column with --coordinate=NAME, or give lengths in samples."
        )
    if not is_quiet:
        say(f"read {path}: {_describe(source, args)}")
    return source


def _with_maps(args: Namespace, record: io.Record, noise: Any) -> Frame:
    """The data with their mask, noise and baseline."""
    data, baseline = record.data, args.baseline
    if isinstance(noise, str):
        values, unit = _map_and_unit(noise, record)
        kind = _kind_of_noise(noise, record, args)
        noise = as_deviations(values, kind, unit, record.unit)
    if args.mask:
        is_out = np.ma.filled(_map(args.mask, record) != 0, True)
        data = np.ma.masked_where(np.broadcast_to(is_out, data.shape), data, copy=False)
    if np.ndim(noise) and np.ma.is_masked(data):  # which may have errors of 0
        noise = np.ma.where(np.ma.getmaskarray(data), np.inf, noise)
    if baseline is not None:
        baseline = float(baseline) if _is_number(baseline) else _map(baseline, record)
    return Frame(data, noise, baseline)


def _read_with_noise(
    contents: Contents, args: Namespace, key: str | None
) -> tuple[io.Record, Any]:
    """`--noise` is a level, a file or a name.

    Where columns have only numbers for names, "2" may be a column or a level.
    """
    name, in_rows = args.noise, bool(args.frames)
    read = partial(record_in, contents, key, args.coordinate, in_rows=in_rows)
    maps = [args.mask] if args.mask else []
    if args.baseline and not _is_number(args.baseline):
        maps.append(args.baseline)
    maps = [each for each in maps if not _is_file(each)]
    if name is None:
        return read(others=maps), None
    if name.isdigit() and (key or "0").isdigit() and name != key:
        with suppress(ValueError):
            record = read(others=[name, *maps])
            if key or (record.name.isdigit() and record.coordinate is not None):
                warnings.warn(
                    f"--noise={name} is taken for the column or extension of that "
                    f"number. For a level, write {name}.0.",
                    stacklevel=1,
                )
                return record, name
    if _is_number(name):
        if not 0 < float(name) < np.inf:
            raise ValueError(f"--noise must be above 0 and finite; got {name}.")
        return read(others=maps), float(name)
    return read(others=maps if _is_file(name) else [name, *maps]), name


def _kind_of_noise(name: str, record: io.Record, args: Namespace) -> str:
    if args.noise_is:
        return args.noise_is
    if entry := record._entries.get(name):
        is_table = bool(entry.table) or len(entry.shape) == 1
        return kind_of_map(entry.name, entry.stated_type, is_table)
    return kind_of_map(Path(name).name, "", is_table=False)


def _map(name: str, record: io.Record) -> NDArray:
    return _map_and_unit(name, record)[0]


def _map_and_unit(name: str, record: io.Record) -> tuple[NDArray, str]:
    """From the record's own file, or from another."""
    if name in record.others:
        return record.others[name], record._entries[name].unit
    other = _fitting(name, record.data.shape)
    if other.coordinate is not None and record.coordinate is not None:
        ours, theirs = on_one_scale(record.coordinate.ravel(), other.coordinate.ravel())
        slack = _SAME_PLACE * np.median(abs(np.diff(ours)))
        if (abs(ours.reshape(-1, len(theirs)) - theirs) > slack).any():
            raise ValueError(
                f"{name} has another coordinate than the data. Give it theirs, in the "
                "same order."
            )
    return other.data, other.unit


def read_map(name: str, shape: tuple[int, ...]) -> NDArray:
    """A file with a value for each sample of such data. One image may serve a stack."""
    return _fitting(name, shape).data


def _fitting(name: str, shape: tuple[int, ...]) -> io.Record:
    with about(Path(name)):
        record = io.read_record(name)
    if record.data.shape != shape[-record.data.ndim :]:
        raise ValueError(f"{name} has shape {record.data.shape}, and the data {shape}.")
    return record


def read_regions(name: str, path: Path, source: Source) -> list[NDArray]:
    """The labels of each frame: from a file, or by that name from the data's own."""
    shape = source.record.data.shape
    if _is_file(name):
        labels = read_map(name, shape)
    else:
        labels = io.read_record(path, name).data
    labels = check_regions(labels, shape, len(source.frame_shape))
    return list(labels) if source.has_frames else [labels]


def _is_file(name: str | None) -> bool:
    """Whether it names a file, such as weights.fits, and no column or extension."""
    return bool(
        name and not _is_number(name) and Path(name).suffix and Path(name).is_file()
    )


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _describe(source: Source, args: Namespace) -> str:
    """How the file was read, in one line."""
    record, shape = source.record, source.frame_shape
    kind = {1: "signal", 2: "image", 3: "volume"}.get(len(shape), "array")
    axes = record._layout.data_axes if record._layout else ""
    size = " x ".join(f"{length:,}" for length in shape)
    what = f"{len(source.frames):,} frames, each {kind}" if source.has_frames else kind
    parts = [f"{what} {size}" + (f", axes {axes}" if axes else "")]
    if source.channel_names:
        parts.append(f"channels {', '.join(map(repr, source.channel_names))}")
    elif record.name not in ("", "data"):
        parts.append(f"data {record.name!r}")
    if record.coordinate is not None:
        parts.append(f"coordinate {record.coordinate_name!r}")
        if args.units != "coordinate":
            parts.append("widths and areas count rows, without --units coordinate")
    if source.whole.noise is None:
        parts.append("noise measured")
    elif np.ndim(source.whole.noise) == 0:
        parts.append(f"noise {args.noise}")
    else:
        parts.append(
            f"noise {args.noise!r} as {_kind_of_noise(args.noise, record, args)}"
        )
    if args.baseline is not None:
        parts.append(f"baseline {args.baseline}")
    if np.ma.is_masked(source.whole.data):
        parts.append(f"{np.ma.count_masked(source.whole.data):,} samples left out")
    return "; ".join(parts)

"""``skshape moving``."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skshape import MovingDetector, detect_moving, io, plot
from skshape.cli import _outputs
from skshape.cli._console import about, say
from skshape.io import _night
from skshape.io._write import write_array

_OPTIONS = ("sigma", "max_speed", "sign", "align", "subtract", "false_alarms", "n_jobs")
_FITS = (".fits", ".fit", ".fts", ".fz")


def run(args: Namespace) -> int:
    """Write a row for each track."""
    inputs = [*args.files, *filter(None, [args.times])]
    _outputs.check_outputs([args.output, args.plot, args.stamps], inputs)
    _outputs.check_table_format(args.output)
    _outputs.check_array_format(args.stamps)
    if args.plot:
        _outputs.pyplot()
    times, dates, how = _times(args)
    files = args.files
    if dates is not None and times is not None:  # a shell lists f10 before f2
        order = dates.argsort()
        files, times = [files[k] for k in order], times[order]
    records = [_read(path, args.key) for path in files]
    frames = records[0].data if len(records) == 1 else [each.data for each in records]
    if len(files) > 1:
        how += f"; positions are in the pixels of {files[len(files) // 2]}"
    shape = " x ".join(f"{length:,}" for length in np.shape(frames[0]))
    say(f"read {len(frames):,} frames of {shape}; {how}")

    options = {k: v for k, v in vars(args).items() if k in _OPTIONS and v is not None}
    if args.vet:
        detector = MovingDetector(**options, random_state=0).fit(frames, times=times)
        table, model = detector.detect(frames, times=times, return_model=True)
    else:
        table, model = detect_moving(frames, times=times, return_model=True, **options)

    columns = {name: (table[name], "") for name in table.dtype.names}
    rate_unit = "" if dates is None else "arcsec / h"
    columns |= _night.tracks_on_sky(records[len(records) // 2], table, rate_unit)
    if dates is not None:
        columns["mjd"] = np.full(len(table), (dates.min() + dates.max()) / 2), "d"
    if args.stamps:
        write_array(model.stamps, args.stamps)
    if args.plot:
        _outputs.save_figure(plot.TrackDisplay(table, model).plot().figure_, args.plot)
    values, units = ({name: each[k] for name, each in columns.items()} for k in (0, 1))
    _outputs.write_result(values, args.output, units)
    return 0


def _read(path: Path, key: str | None) -> io.Record:
    with about(path):
        return io.read_record(path, key)


def _times(args: Namespace) -> tuple[NDArray | None, NDArray | None, str]:
    """Those for the search, any modified Julian dates, and where they come from."""
    if args.times:
        with about(args.times):
            return io.read_data(args.times)[0], None, f"times from {args.times}"
    if len(args.files) > 1 and all(
        set(_FITS) & {s.lower() for s in path.suffixes} for path in args.files
    ):
        dates, key = _night.read_times(args.files)
        hours = _night.in_hours(dates)
        return (
            hours,
            dates,
            f"times from {key}, over {hours.max():.3g} hours; speeds are for an hour",
        )
    return None, None, "times count the frames, without --times"

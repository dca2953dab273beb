"""``skshape measure``."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape import measure
from skshape.cli import _detector, _outputs, _results
from skshape.cli._console import about, progress
from skshape.cli._frames import read_source
from skshape.io._frames import Frame, Source
from skshape.io._points import read_indices

_OPTIONS = ("sigma", "width", "background", "n_jobs")


def run(args: Namespace) -> int:
    """Measure each file at the points."""
    residuals = _results.for_each_file(args.residual, args.files)
    inputs = [*args.files, args.points, *_detector.option_files(args)]
    _outputs.check_outputs([args.output, *residuals], inputs)
    _outputs.check_table_format(args.output)
    _outputs.check_array_format(args.residual)
    options = {k: v for k, v in vars(args).items() if k in _OPTIONS and v is not None}
    options |= {"template": _detector.read_template(args), "vary": args.vary}
    options["channel_axis"] = _detector.channel_axis(args)
    return _results.write_all(
        args, lambda k: _measure(args.files[k], residuals[k], options, args)
    )


def _measure(
    path: Path, residual: Path | None, options: dict[str, Any], args: Namespace
) -> _results.Columns:
    source = read_source(path, args)
    with about(args.points):
        points = _points(source, path, args)
    tables = [
        _measure_frame(frame, points, options, residual is not None)
        for frame in (
            progress(source.frames, "frame") if source.has_frames else source.frames
        )
    ]
    if residual:
        tables, models = map(list, zip(*tables, strict=True))
        _results.write_residual(source, models, residual)
    numbers = np.tile(np.arange(len(points)), len(tables))
    columns = _results.as_columns(source, tables, args.units)
    return {"point": _results.Column(numbers)} | columns


def _measure_frame(
    frame: Frame, points: NDArray, options: dict[str, Any], wants_model: bool
) -> Any:
    return measure(
        frame.whole("data"),
        frame.to_places(points),
        noise=frame.whole("noise"),
        coordinate=frame.places,
        baseline=frame.whole("baseline"),
        frames=False,
        return_model=wants_model,
        **options,
    )


def _points(source: Source, path: Path, args: Namespace) -> NDArray:
    """The points as indices into one frame. They serve for all."""
    first = Source(source.record, source.frames[:1], has_frames=False)
    points, is_real = read_indices(
        args.points, first, path, args.units, may_have_none=len(args.files) > 1
    )
    return points if is_real is None else points[is_real]

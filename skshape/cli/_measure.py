"""``skshape measure``."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape import measure
from skshape.cli import _detector, _outputs, _results
from skshape.cli._console import about
from skshape.cli._frames import read_source
from skshape.io._frames import Source
from skshape.io._points import read_positions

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
    return _results.write_all(
        args, lambda k: _measure(args.files[k], residuals[k], options, args)
    )


def _measure(
    path: Path, residual: Path | None, options: dict[str, Any], args: Namespace
) -> _results.Columns:
    source = read_source(path, args)
    with about(args.points):
        points = _points(source, path, args)
    whole = source.whole
    result = measure(
        whole.data,
        points,
        noise=whole.noise,
        coordinate=whole.places,
        baseline=whole.baseline,
        frames=source.has_frames,
        channel_axis=-len(source.frame_shape) - 1 if source.channel_names else None,
        return_model=residual is not None,
        **options,
    )
    table = result[0] if residual else result
    if residual:
        _results.write_residual(source, [result[1]], residual)
    tables = table if source.has_frames else [table]
    numbers = np.tile(np.arange(table.shape[-1]), len(tables))
    columns = _results.as_columns(source, tables, args.units)
    return {"point": _results.Column(numbers)} | columns


def _points(source: Source, path: Path, args: Namespace) -> NDArray:
    """They serve for all frames, even if each has a coordinate of its own."""
    first = source._replace(frames=source.frames[:1], has_frames=False)
    points, is_real = read_positions(
        args.points, first, path, args.units, may_have_none=len(args.files) > 1
    )
    points = points if is_real is None else points[is_real]
    if source.whole.coordinate is None or source.whole.coordinate.ndim == 1:
        return points
    values = first.frames[0].to_coordinate(points[:, 0])
    return np.array([frame.from_coordinate(values)[:, None] for frame in source.frames])

"""``skshape detect``."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skshape import TemplateDetector, io, plot
from skshape.cli import _detector, _outputs, _results
from skshape.cli._console import about, say
from skshape.cli._frames import describe, read_source
from skshape.io._frames import Source, arguments


def run(args: Namespace) -> int:
    """Search each file."""
    pictures = _results.for_each_file(args.plot, args.files)
    residuals = _results.for_each_file(args.residual, args.files)
    inputs = [*args.files, *_detector.option_files(args), *filter(None, [args.model])]
    _outputs.check_outputs([args.output, *pictures, *residuals], inputs)
    _outputs.check_table_format(args.output)
    _outputs.check_array_format(args.residual)
    if args.plot:
        _outputs.pyplot()
    if args.model:
        with about(args.model):
            model = io.load_model(args.model)
        detector, args.units = _detector.as_detector(model, args)
    elif args.threshold is not None:
        raise ValueError("--threshold needs --model. Without one, set --false-alarms.")
    else:
        detector = _detector.make_detector(args)
    return _results.write_all(
        args,
        lambda k: _search(detector, args.files[k], pictures[k], residuals[k], args),
    )


def _search(
    detector: TemplateDetector,
    path: Path,
    picture: Path | None,
    residual: Path | None,
    args: Namespace,
) -> _results.Columns:
    source = read_source(path, args)
    say(f"read {path}: {describe(source, args)}")
    frames = source.frames
    if not args.model:
        detector.fit(**arguments(frames))
    _detector.check_suits(detector, source)
    baselines = [frame.baseline for frame in frames]
    tables = detector.detect(
        **arguments(frames), baseline=baselines, return_model=residual is not None
    )
    if residual:
        tables, models = map(list, zip(*tables, strict=True))
        _results.write_residual(source, models, residual)
    if picture:
        _draw(detector, source, tables, path.name, picture)
    return _results.as_columns(source, tables, args.units)


def _draw(
    detector: TemplateDetector,
    source: Source,
    tables: list[NDArray],
    name: str,
    picture: Path,
) -> None:
    """Save a picture of the frame with the most detections."""
    i, record = int(np.argmax(list(map(len, tables)))), source.record
    figure = plot.ScanDisplay.from_estimator(
        detector,
        source.frames[i].data,
        positions=tables[i],
        coordinate=source.frames[i].coordinate,
        coordinate_label=_label(record.coordinate_name, record.coordinate_unit),
        data_label=_label(record.name, record.unit),
    ).figure_
    where = f"frame {i} of " * source.has_frames + name
    figure.suptitle(f"{len(tables[i]):,} found in {where}", parse_math=False)
    _outputs.save_figure(figure, picture)


def _label(name: str, unit: str) -> str | None:
    """An axis label; a column's number says nothing."""
    name = "" if name.isdigit() or name == "PRIMARY" else name
    if not unit or name.endswith((f"({unit})", f"[{unit}]")):
        return name or None
    return f"{name} ({unit})" if name else unit

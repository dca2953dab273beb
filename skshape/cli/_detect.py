"""``skshape detect``."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skshape import TemplateDetector, count_by_region, io, plot
from skshape.cli import _detector, _outputs, _results
from skshape.cli._console import about
from skshape.cli._frames import read_regions, read_source
from skshape.cli._parser.values import one_for_each
from skshape.io._frames import Source, arguments


def run(args: Namespace) -> int:
    """Search each file."""
    pictures = _results.for_each_file(args.plot, args.files)
    residuals = _results.for_each_file(args.residual, args.files)
    inputs = [*args.files, *_detector.option_files(args), *filter(None, [args.model])]
    inputs += map(Path, args.regions or [])
    outputs = [args.output, args.per_region, *pictures, *residuals]
    _outputs.check_outputs(outputs, inputs)
    _outputs.check_table_format(args.output)
    _outputs.check_table_format(args.per_region)
    if args.per_region and not args.regions:
        raise ValueError("--per-region needs --regions.")
    regions = args.regions and one_for_each(args.regions, args.files, "--regions")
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
    counts: list[_results.Columns] = []

    def columns_of(k: int) -> _results.Columns:
        path = args.files[k]
        source = read_source(path, args)
        labels = read_regions(regions[k], path, source) if regions else None
        tables = _search(detector, source, labels, residuals[k], args)
        if picture := pictures[k]:
            _draw(detector, source, tables, labels, path.name, picture)
        if labels:
            counts.extend(_counts(source, tables, labels, path, args))
        return _results.as_columns(source, tables, args.units)

    status = _results.write_all(args, columns_of)
    if args.per_region and counts:
        _results.write_columns(counts, args.per_region)
    return status


def _search(
    detector: TemplateDetector,
    source: Source,
    labels: list[NDArray] | None,
    residual: Path | None,
    args: Namespace,
) -> list[NDArray]:
    given = arguments(source.frames)
    if not args.model:
        detector.fit(**given, regions=labels)
    _detector.check_suits(detector, source)
    baselines = [frame.baseline for frame in source.frames]
    tables = detector.detect(
        **given, baseline=baselines, regions=labels, return_model=residual is not None
    )
    if residual:
        tables, models = map(list, zip(*tables, strict=True))
        _results.write_residual(source, models, residual)
    return tables


def _counts(
    source: Source,
    tables: list[NDArray],
    labels: list[NDArray],
    path: Path,
    args: Namespace,
) -> Iterator[_results.Columns]:
    """Those of each frame's regions."""
    for k, counts in enumerate(map(count_by_region, tables, labels)):
        columns = {"file": np.full(len(counts), str(path))} if args.files[1:] else {}
        if source.has_frames:
            columns["frame"] = np.full(len(counts), k)
        columns |= {name: counts[name] for name in counts.dtype.names or ()}
        plain = {name: _results.Column(values) for name, values in columns.items()}
        yield _results.with_channel_names(plain, source)


def _draw(
    detector: TemplateDetector,
    source: Source,
    tables: list[NDArray],
    labels: list[NDArray] | None,
    name: str,
    picture: Path,
) -> None:
    """Save a picture of the frame with the most detections."""
    i, record = int(np.argmax(list(map(len, tables)))), source.record
    frame = source.frames[i]
    if labels or source.channel_names:
        figure = plot.ChannelDisplay.from_table(
            frame.data,
            tables[i],
            channel_axis=detector.channel_axis,
            regions=labels[i] if labels else None,
            names=source.channel_names or [record.name or "data"],
        ).figure_
    else:
        figure = plot.ScanDisplay.from_estimator(
            detector,
            frame.data,
            positions=tables[i],
            coordinate=frame.coordinate,
            coordinate_label=_label(record.coordinate_name, record.coordinate_unit),
            data_label=_label(record.name, record.unit),
        ).figure_
    where = f"frame {i} of {name}" if source.has_frames else name
    figure.suptitle(f"{len(tables[i]):,} found in {where}", parse_math=False)
    _outputs.save_figure(figure, picture)


def _label(name: str, unit: str) -> str | None:
    """An axis label; a column's number says nothing."""
    name = "" if name.isdigit() or name == "PRIMARY" else name
    if not unit or name.endswith((f"({unit})", f"[{unit}]")):
        return name or None
    return f"{name} ({unit})" if name else unit

"""``skshape detect``."""

from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape import TemplateDetector, io, plot
from skshape._extras import require
from skshape.cli import _detector, _outputs
from skshape.cli._console import USER_ERRORS, about, describe, progress, say
from skshape.cli._frames import Frame, Source, arguments, read_source
from skshape.io._record import interpolate
from skshape.io._write import as_strings

_IN_DATA_UNITS = ("amplitude", "amplitude_error", "baseline")
_LENGTHS = ("sigma", "sigma_error", "error_0")
_AREAS = ("area", "area_error")


class Column(NamedTuple):
    values: NDArray
    unit: str = ""


Columns = dict[str, Column]


def run(args: Namespace) -> int:
    """Search each file; the bad ones are listed, and the rest are still done."""
    pictures = _picture_paths(args.plot, args.files)
    inputs = [*args.files, *_detector.template_files(args), *filter(None, [args.model])]
    _outputs.check_outputs([args.output, *pictures], inputs)
    _outputs.check_table_format(args.output)
    if args.plot:
        _outputs.pyplot()
    if args.model:
        detector, args.units = _detector.load_detector(args)
    elif args.threshold is not None:
        raise ValueError("--threshold needs --model. Without one, set --false-alarms.")
    else:
        detector = _detector.make_detector(args)

    results = []
    for path, picture in progress(list(zip(args.files, pictures, strict=True)), "file"):
        try:
            with about(path):
                columns = _search(detector, path, picture, args)
        except USER_ERRORS as error:
            say(f"error: {describe(error)}")
            continue
        name = Column(np.full(len(columns["snr"].values), str(path)))
        results.append({"file": name} | columns if len(args.files) > 1 else columns)
    if results:
        columns = _concatenate(results)
        _outputs.write_result(
            {name: column.values for name, column in columns.items()},
            args.output,
            {name: column.unit for name, column in columns.items()},
        )
    return int(len(results) < len(args.files))


def _picture_paths(plot: Path | None, files: list[Path]) -> list[Path | None]:
    if plot is None or len(files) == 1:
        return [plot] * len(files)
    return [plot.with_stem(f"{plot.stem}-{i}-{f.stem}") for i, f in enumerate(files, 1)]


def _search(
    detector: TemplateDetector, path: Path, picture: Path | None, args: Namespace
) -> Columns:
    source = read_source(path, args)
    frames, shape = source.frames, source.frames[0].data.shape
    if not args.model:
        detector.fit(**arguments(frames))
    elif len(shape) != detector.template_.ndim:
        raise ValueError(
            f"The model searches {detector.template_.ndim}-D data, and these have "
            f"shape {shape}. For a stack, see --frames and --no-frames."
        )
    steps = progress(frames, "frame") if source.has_frames else frames
    tables = [detector.detect(**arguments([frame]))[0] for frame in steps]
    if picture:
        _draw(detector, source, tables, path.name, picture)

    units = _units(source.record, args.units)
    parts = [_columns(*pair) for pair in zip(frames, tables, strict=True)]
    values = {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
    axes = [f"position_{k}" for k in range(len(shape))]
    if source.has_frames:
        values["frame"] = np.repeat(np.arange(len(frames)), list(map(len, tables)))
        axes.insert(0, "frame")
    located = source.record.locate(np.column_stack([values[axis] for axis in axes]))
    columns = {name: Column(v, units.get(name, "")) for name, v in values.items()}
    return columns | {k: Column(*v) for k, v in located.items() if k not in columns}


def _columns(frame: Frame, table: NDArray) -> dict[str, NDArray]:
    """The table, with the file's own coordinate and rows."""
    columns = {name: table[name] for name in table.dtype.names or ()}
    if frame.coordinate is not None:
        columns["coordinate"] = interpolate(
            table["position_0"].clip(0), frame.coordinate
        )
    if frame.rows is not None:
        nearest = table["position_0"].round().astype(int)
        columns["position_0"] = frame.rows.take(nearest, mode="clip").astype(float)
    return columns


def _units(record: io.Record, lengths: str | None) -> dict[str, str]:
    """Of each column. In samples, an area is a sum, and has the data's unit."""
    length, area = "", record.unit
    if lengths == "coordinate" and record.coordinate is not None:
        length = "s" if record.coordinate.dtype.kind in "mM" else record.coordinate_unit
        area = _product(area, length)
    return {
        "coordinate": record.coordinate_unit,
        **dict.fromkeys(_IN_DATA_UNITS, record.unit),
        **dict.fromkeys(_LENGTHS, length),
        **dict.fromkeys(_AREAS, area),
    }


def _product(first: str, second: str) -> str:
    """Of two units. Only the formats that astropy writes can hold it."""
    if not (first and second and find_spec("astropy")):
        return ""
    unit = require("astropy.units").Unit
    try:
        return str(unit(first) * unit(second))
    except ValueError:
        return f"{first} * {second}"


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
    figure.suptitle(f"{len(tables[i]):,} in {where}", parse_math=False)
    _outputs.save_figure(figure, picture)


def _label(name: str, unit: str) -> str | None:
    """An axis label; a column's number says nothing."""
    name = "" if name.isdigit() or name == "PRIMARY" else name
    if not unit or name.endswith((f"({unit})", f"[{unit}]")):
        return name or None
    return f"{name} ({unit})" if name else unit


def _concatenate(results: list[Columns]) -> Columns:
    """One table, with gaps in the columns that a file does not have."""
    rank = {"file": 0, "frame": 1, "position": 2, "coordinate": 3}
    names = list(dict.fromkeys(name for columns in results for name in columns))
    names.sort(key=lambda name: rank.get(name.partition("_")[0], 4))
    return {name: _joined(results, name) for name in names}


def _joined(results: list[Columns], name: str) -> Column:
    """It keeps a unit that all files share. Dates beside numbers become text."""
    given = [columns[name] for columns in results if name in columns]
    kinds = {column.values.dtype.kind for column in given}
    is_text = "U" in kinds or (len(kinds) > 1 and not kinds.isdisjoint("mM"))
    gap = "" if is_text else np.nan
    if not is_text and not kinds.isdisjoint("mM"):
        gap = given[0].values.dtype.type("NaT")
    parts = [
        c[name].values if name in c else np.full(len(c["snr"].values), gap)
        for c in results
    ]
    units = {column.unit for column in given}
    values = np.concatenate(list(map(as_strings, parts)) if is_text else parts)
    return Column(values, units.pop() if len(units) == 1 else "")

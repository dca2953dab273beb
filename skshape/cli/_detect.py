"""``skshape detect``."""

from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape import TemplateDetector, io, plot, templates
from skshape._validation.data import as_positions
from skshape.cli import _outputs
from skshape.cli._console import USER_ERRORS, about, describe, progress, say
from skshape.io._write import as_strings

_READING = ("coordinate", "sep", "decimal", "skip_rows", "encoding")
_IN_DATA_UNITS = ("amplitude", "amplitude_error", "baseline")


class Column(NamedTuple):
    values: NDArray
    unit: str = ""


Columns = dict[str, Column]


def run(args: Namespace) -> int:
    """Search each file; the bad ones are listed, and the rest are still done."""
    inputs, pictures = list(args.files), _picture_paths(args.plot, args.files)
    options = {
        k: v for k, v in vars(args).items() if k in TemplateDetector().get_params()
    }
    if Path(args.template).suffix and args.template not in templates.__all__:
        inputs.append(Path(args.template))
        with about(inputs[-1]):
            options["template"], _ = io.read_data(inputs[-1])
    _outputs.check_outputs([args.output, *pictures], inputs)
    _outputs.check_table_format(args.output)
    if args.plot:
        _outputs.pyplot()

    results = []
    for path, picture in progress(list(zip(args.files, pictures, strict=True)), "file"):
        try:
            with about(path):
                columns = _search(TemplateDetector(**options), path, picture, args)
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
    reading = {name: getattr(args, name) for name in _READING}
    record = io.read_record(path, args.key, **reading)
    has_frames = record.has_frames if args.frames is None else args.frames
    if has_frames and record.data.ndim < 2:
        raise ValueError("--frames needs a stack of signals or images.")
    frames = list(record.data) if has_frames else [record.data]
    detector.fit(frames)
    steps = progress(frames, "frame") if has_frames else frames
    tables = [detector.detect([frame])[0] for frame in steps]
    counts = list(map(len, tables))

    if picture:
        i = int(np.argmax(counts))
        coordinate = record.coordinate if frames[i].ndim == 1 else None
        if coordinate is not None and coordinate.ndim > 1:
            coordinate = coordinate[i]
        figure = plot.ScanDisplay.from_estimator(
            detector,
            frames[i],
            positions=tables[i],
            coordinate=coordinate,
            coordinate_label=_label(record.coordinate_name, record.coordinate_unit),
            data_label=_label(record.name, record.unit),
        ).figure_
        where = f"frame {i} of " * has_frames + path.name
        figure.suptitle(f"{counts[i]:,} in {where}", parse_math=False)
        _outputs.save_figure(figure, picture)

    table, columns = np.concatenate(tables), {}
    positions = as_positions(table, "table").reshape(-1, frames[0].ndim)
    if has_frames:
        columns["frame"] = Column(np.repeat(np.arange(len(frames)), counts))
        positions = np.column_stack([columns["frame"].values, positions])
    for name in table.dtype.names or ():
        columns[name] = Column(table[name], record.unit * (name in _IN_DATA_UNITS))
    return columns | {k: Column(*v) for k, v in record.locate(positions).items()}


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

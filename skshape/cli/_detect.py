"""``skshape detect``."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skshape import TemplateDetector, io, plot, templates
from skshape.cli import _outputs
from skshape.cli._console import USER_ERRORS, about, describe, progress, say

Columns = dict[str, NDArray]

_READING = ("coordinate", "sep", "decimal", "skip_rows", "encoding")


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
            say(f"error: {describe(error, args)}")
            continue
        name = np.full(len(columns["snr"]), str(path))
        results.append({"file": name} | columns if len(args.files) > 1 else columns)
    if results:
        _outputs.write_result(_concatenate(results), args.output)
    return int(len(results) < len(args.files))


def _picture_paths(plot: Path | None, files: list[Path]) -> list[Path | None]:
    if plot is None or len(files) == 1:
        return [plot] * len(files)
    return [plot.with_stem(f"{plot.stem}-{i}-{f.stem}") for i, f in enumerate(files, 1)]


def _search(
    detector: TemplateDetector, path: Path, picture: Path | None, args: Namespace
) -> Columns:
    reading = {name: getattr(args, name) for name in _READING}
    data, coordinate = io.read_data(path, args.key, **reading)
    if args.frames:
        if data.ndim < 2:
            raise ValueError("--frames needs a stack of signals or images.")
        detector.fit(list(data))
        tables = [detector.detect([frame])[0] for frame in progress(data, "frame")]
        frames = np.repeat(np.arange(len(data)), list(map(len, tables)))
        return {"frame": frames} | _columns(np.concatenate(tables))

    (table,) = detector.fit([data]).detect([data])
    if picture:
        figure = plot.ScanDisplay.from_estimator(
            detector, data, positions=table, coordinate=coordinate
        ).figure_
        figure.suptitle(f"{len(table)} in {path.name}", parse_math=False)
        _outputs.save_figure(figure, picture)

    columns = _columns(table)
    if coordinate is not None:
        samples = np.arange(len(coordinate))
        columns["coordinate"] = np.interp(table["position_0"], samples, coordinate)
    return columns


def _columns(table: NDArray) -> Columns:
    return {name: table[name] for name in table.dtype.names or ()}


def _concatenate(results: list[Columns]) -> Columns:
    """One table, with NaN in the columns that a file does not have."""
    rank = {"file": 0, "frame": 1, "position": 2, "coordinate": 3}
    names = list(dict.fromkeys(name for columns in results for name in columns))
    names.sort(key=lambda name: rank.get(name.partition("_")[0], 4))
    return {
        n: np.concatenate([c.get(n, np.full(len(c["snr"]), np.nan)) for c in results])
        for n in names
    }

"""The files that the commands write, checked before any work is done."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from skshape import io
from skshape._extras import require
from skshape.cli._console import about
from skshape.io._kbmod import stamp_files
from skshape.io._write import check_is_writable, write_array


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse a file that cannot be written, is an input, or is named twice."""
    read = [file for path in inputs for file in (path, *stamp_files(path))]
    taken = {_identity(path): "is an input" for path in read}
    for path in filter(None, outputs):
        if reason := taken.get(_identity(path)):
            raise ValueError(f"{path} {reason}. Write to another file.")
        check_is_writable(path)
        taken[_identity(path)] = "is named for two outputs"


def _identity(path: Path) -> object:
    """The same for a file under each of its names."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def check_table_format(path: Path | None) -> None:
    """Try the format on one row, so that a long run does not fail at its end."""
    if path is not None:
        with about(path), TemporaryDirectory() as folder:
            io.write_table({"x": [0.0]}, Path(folder, path.name))


def check_array_format(path: Path | None) -> None:
    """The same for the file of an array."""
    if path is not None:
        with about(path), TemporaryDirectory() as folder:
            write_array(np.zeros(1), Path(folder, path.name))


def write_result(
    table: Any, path: Path | None, units: Mapping[str, str] | None = None
) -> None:
    """Write the table to a file, or else as CSV to standard output."""
    if path is None:
        return io.write_table(table, sys.stdout)
    with about(path):
        io.write_table(table, path, units=units)


def pyplot() -> Any:
    """matplotlib's pyplot, set to draw without a screen."""
    require("matplotlib").use("agg")
    return require("matplotlib.pyplot")


def save_figure(figure: Any, path: Path) -> None:
    """Write a figure, in the format of the path's extension, and close it."""
    with about(path), io.replacing(path) as temporary:
        figure.savefig(temporary, dpi=120, format=path.suffix[1:] or "png")
    pyplot().close(figure)

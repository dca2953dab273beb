"""Files of arrays and pictures: NumPy, FITS, TIFF and PNG."""

import logging
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io._contents import Contents, Entry, check_fits_in_memory, reading_as
from skshape.io._tables import table_contents

_COLORS = ("red", "green", "blue")


def open_npy(path: Path, stack: ExitStack) -> Contents:
    """The one array, memory-mapped."""
    with reading_as("a NumPy array of numbers"):
        array = npy.open_memmap(path, "r")
    return Contents({"data": Entry(array.shape, lambda: array)})


def open_npz(path: Path, stack: ExitStack) -> Contents:
    """The arrays, by name."""
    entries = {}
    with reading_as("a NumPy archive"):
        file = stack.enter_context(path.open("rb"))
        archive: Any = np.lib.npyio.NpzFile(file, allow_pickle=False)
        for name in archive.files:
            with archive.zip.open(f"{name}.npy") as member:
                npy.read_magic(member)
                shape, _, dtype = npy.read_array_header_1_0(member)
            n_bytes = math.prod(shape) * dtype.itemsize
            entries[name] = _entry(
                shape, n_bytes, "numbers", partial(archive.get, name)
            )
    return Contents(entries)


def open_fits(path: Path, stack: ExitStack) -> Contents:
    """The images, by the extension's name or number; if there are none, the table."""
    fits = require("astropy.io.fits")
    stack.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("ignore", module="astropy")
    warnings.filterwarnings("error", "File may have been truncated|Error validating")
    entries: dict[str, Entry] = {}
    with reading_as("FITS"):
        # As unsigned integers, BLANK pixels would keep their value.
        hdus = stack.enter_context(fits.open(path.absolute(), uint=False))
        names = [hdu.name for hdu in hdus]
        for number, hdu in enumerate(hdus):
            if hdu.is_image and hdu.shape:
                name = hdu.name if hdu.name and names.count(hdu.name) == 1 else number
                entries[str(name)] = _fits_image(hdu, path)
        tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU)]
        if entries or len(tables) != 1:
            return Contents(entries)
        return table_contents(require("astropy.table").Table.read(tables[0]))


def _fits_image(hdu: Any, path: Path) -> Entry:
    header, item_size = hdu.header, abs(hdu.header["BITPIX"]) // 8
    scaling = header.get("BSCALE", 1), header.get("BZERO", 0), header.get("BLANK")
    is_packed = path.suffix == ".gz" or hasattr(hdu, "compression_type")
    if scaling != (1, 0, None):
        item_size += 4 if item_size < 4 else 8  # the floats, beside the integers
    n_bytes = math.prod(hdu.shape) * item_size
    is_mapped = scaling == (1, 0, None) and not is_packed
    return _entry(hdu.shape, 0 if is_mapped else n_bytes, "FITS", lambda: hdu.data)


def open_tiff(path: Path, stack: ExitStack) -> Contents:
    """Each series and channel. Pages of one shape make one stack."""
    tifffile = require("tifffile")
    with reading_as("TIFF"), _raising_logged_errors("tifffile"):
        tiff = stack.enter_context(tifffile.TiffFile(path))
        series, n_pages = tiff.series, len(tiff.pages)
    if len(series) > 1 and {(s.axes, s.shape) for s in series} == {
        ("YX", series[0].shape)
    }:
        shape, read = (n_pages, *series[0].shape), partial(tiff.asarray, slice(None))
        return Contents(
            {"data": _entry(shape, n_pages * series[0].nbytes, "TIFF", read)}
        )

    entries = {}
    for number, image in enumerate(series):
        if image.dataoffset is None:
            whole = _entry(image.shape, image.nbytes, "TIFF", image.asarray)
        else:
            read = partial(tifffile.memmap, path, series=number, mode="r")
            whole = _entry(image.shape, 0, "TIFF", read)
        axis = max(image.axes.find("S"), image.axes.find("C"))
        is_color = image.keyframe.photometric == tifffile.PHOTOMETRIC.RGB
        parts = {"data": whole} if axis < 0 else _channels(whole, axis, is_color)
        if axis == 0 and len(parts) > 1:  # plain stacks are often labelled so
            parts["all"] = whole
        for name, entry in parts.items():
            entries[f"{number}/{name}" if len(series) > 1 else name] = entry
    return Contents(entries)


def open_png(path: Path, stack: ExitStack) -> Contents:
    """The grey levels, or each colour."""
    pillow = require("PIL.Image")
    with reading_as("PNG"):
        image = stack.enter_context(pillow.open(path, formats=["PNG"]))
        loses_bits = ";16" in image.tile[0][3] and len(image.getbands()) > 1
        is_grey = len(image.getbands()) == 1 and image.mode != "P"
        pixels = np.asarray(image if is_grey else image.convert("RGB"))
    if loses_bits:
        raise ValueError("16-bit colour PNG would be read as 8-bit. Save it as TIFF.")
    whole = Entry(pixels.shape, lambda: pixels)
    return Contents({"data": whole} if is_grey else _channels(whole, 2, is_color=True))


def _entry(
    shape: tuple[int, ...], n_bytes: int, kind: str, read: Callable[[], Any]
) -> Entry:
    """An entry that takes `n_bytes` of memory once it is read."""

    def load() -> NDArray:
        check_fits_in_memory(n_bytes)
        with reading_as(kind):
            return read()

    return Entry(shape, load)


def _channels(whole: Entry, axis: int, is_color: bool) -> dict[str, Entry]:
    """An entry for each channel; just one for grey that was saved as colour."""
    planes = np.moveaxis(whole.load(), axis, 0)
    if is_color and all(np.array_equal(planes[0], plane) for plane in planes[1:3]):
        return {"data": Entry(planes.shape[1:], lambda: planes[0])}
    names = _COLORS if is_color else map(str, range(len(planes)))
    return {
        name: Entry(planes.shape[1:], partial(planes.__getitem__, i))
        for i, name in enumerate(names)
    }


@contextmanager
def _raising_logged_errors(name: str) -> Iterator[None]:
    """tifffile only logs that a stack is cut short, and returns the first pages."""
    logger, handler = logging.getLogger(name), BufferingHandler(capacity=10**6)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
    for record in handler.buffer:
        if record.levelno >= logging.ERROR:
            raise OSError(record.getMessage())

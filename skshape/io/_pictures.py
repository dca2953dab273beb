"""TIFF and PNG: their channels, and the axes and pixel size that a TIFF states."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io import _imagej
from skshape.io._contents import Contents, Entries, Entry, Layout, reading_as, unread

# The step along each of the axes "TZYX" that has one, and its unit.
Steps = dict[str, tuple[float, str]]

_COLORS = ("red", "green", "blue")
# TIFF's ResolutionUnit. Dots per inch, 2, are a printer's setting.
_RESOLUTION_UNITS = {3: "cm", 4: "mm", 5: "um"}
_SPELLINGS = {
    **dict.fromkeys(["micron", "microns", "\xb5m", "\u03bcm", r"\u00B5m"], "um"),
    **dict.fromkeys(["\xc5", "\u212b", r"\u00C5"], "Angstrom"),
    **{"sec": "s", "msec": "ms", "\xb5s": "us", "pixel": "", "pixels": ""},
}


def open_png(path: Path, stack: ExitStack) -> Contents:
    """The grey levels, or each colour."""
    pillow = require("PIL.Image")
    with reading_as("PNG"):
        image = stack.enter_context(pillow.open(path, formats=["PNG"]))
        if len(image.getbands()) == 1 and image.mode != "P":
            pixels = np.asarray(image)
        elif ";16" in image.tile[0][3]:  # of which Pillow keeps 8 bits
            pixels = require("imagecodecs").png_decode(path.read_bytes())
        else:
            pixels = np.asarray(image.convert("RGB"))
    whole = Entry(pixels.shape, lambda: pixels)
    return Contents.of([(["data"], _planes(whole, "YXS"[: pixels.ndim], True, {}))])


def open_tiff(path: Path, stack: ExitStack) -> Contents:
    """Each series and channel. Bare pages of one shape make one stack."""
    tifffile = require("tifffile")
    with reading_as("TIFF"), _raising_logged_errors("tifffile"):
        tiff = stack.enter_context(tifffile.TiffFile(path))
        series, n_pages = tiff.series, len(tiff.pages)
        ome = ElementTree.fromstring(tiff.ome_metadata or "<none/>")
        described = ome.findall("{*}Image/{*}Pixels")
    layouts = {(image.axes, image.shape) for image in series}
    if len(series) > 1 and layouts == {("YX", series[0].shape)} and not described:
        shape, read = (n_pages, *series[0].shape), partial(tiff.asarray, slice(None))
        whole = unread(shape, n_pages * series[0].nbytes, "TIFF", read)
        steps = _tagged_steps(tiff, series[0].keyframe)
        whole = _as_imagej_shows(whole, "IYX", tiff, series[0].keyframe, steps)
        return Contents.of([(["0"], _planes(whole, "IYX", False, steps))])

    parts = []
    for number, image in enumerate(series):
        whole = _whole(path, tiff, number)
        steps, names = _tagged_steps(tiff, image.keyframe), _imagej_names(tiff, image)
        if len(described) == len(series):
            steps |= _ome_steps(described[number])
            names = [c.get("Name", "") for c in described[number].findall("{*}Channel")]
        whole = _as_imagej_shows(whole, image.axes, tiff, image.keyframe, steps)
        is_color = image.keyframe.photometric == tifffile.PHOTOMETRIC.RGB
        planes = _planes(whole, image.axes, is_color, steps, names)
        parts.append(([str(number), *filter(None, [image.name])], planes))
    return Contents.of(parts)


def _imagej_names(tiff: Any, image: Any) -> list[str]:
    """Of the channels. ImageJ labels each plane, and counts the channels first."""
    count = dict(zip(image.axes, image.shape, strict=True)).get("C", 0)
    labels = np.ravel((tiff.imagej_metadata or {}).get("Labels", []))[:count].tolist()
    is_clear = len(set(labels)) == count and not any(map(str.isdigit, labels))
    return labels if is_clear else []


def _whole(path: Path, tiff: Any, number: int) -> Entry:
    """A series. That of an OME-TIFF may have planes in other files."""
    image = tiff.series[number]
    pages = list(image.pages) if tiff.is_ome else []
    if n_missing := pages.count(None):

        def refuse() -> NDArray:
            raise ValueError(
                f"{n_missing} of its {len(pages)} planes are missing. Put all the "
                "files of this OME-TIFF in one folder, under their own names."
            )

        return Entry(image.shape, refuse)
    is_here = all(page.parent is tiff for page in pages)
    if not is_here or image.dataoffset is None:
        return unread(image.shape, image.nbytes, "TIFF", image.asarray)
    read = partial(require("tifffile").memmap, path, series=number, mode="r")
    return unread(image.shape, 0, "TIFF", read)


def _as_imagej_shows(
    whole: Entry, axes: str, tiff: Any, page: Any, steps: Steps
) -> Entry:
    """The entry, with the values that ImageJ shows and the units that it counts in."""
    description, load = tiff.imagej_metadata or {}, whole.load
    calibration = _imagej.calibration_of(
        description, steps, page.tags.valueof("ResolutionUnit"), page.imagelength
    )
    n_channels = dict(zip(axes, whole.shape, strict=True)).get("C", 1)
    if "cf" in description and page.dtype.kind != "f":
        whole = whole._replace(load=lambda: _imagej.shown_values(load(), description))
    return whole._replace(layout=Layout(axes, axes, n_channels, calibration))


def _planes(
    whole: Entry, axes: str, is_color: bool, steps: Steps, names: Sequence[str] = ()
) -> Entries:
    """An entry for each channel, with time first; one for grey saved as colour."""
    outer = [axes.index(axis) for axis in "CST" if axis in axes]
    order = outer + [i for i in range(len(axes)) if i not in outer]
    load = cache(lambda: whole.load().transpose(order))
    sizes = {axis: whole.shape[axes.index(axis)] for axis in "CS" if axis in axes}
    labels = {axis: list(map(str, range(size))) for axis, size in sizes.items()}
    if is_color and "S" in sizes:
        red, *others = np.moveaxis(load(), len(sizes) - 1, 0)[:3]
        is_grey = len(others) < 2 or all(np.array_equal(red, c) for c in others)
        labels["S"] = [""] if is_grey else list(_COLORS)

    inner = order[len(sizes) :]
    layout = whole.layout and whole.layout._replace(
        axes=axes.removesuffix("S") if is_color else axes,
        data_axes="".join(axes[i] for i in inner),
    )
    entries = {}
    for index in np.ndindex(*map(len, labels.values())):
        words = [words[i] for words, i in zip(labels.values(), index, strict=True)]
        entries["/".join(filter(None, words)) or "data"] = Entry(
            tuple(whole.shape[i] for i in inner),
            partial(lambda index: load()[index] if index else load(), index),
            aliases=tuple(names[index[0] :][:1]) if "C" in axes else (),
            has_frames="T" in axes,
            locate=partial(_scaled, [axes[i] for i in inner], steps),
            layout=layout,
        )
    if axes[0] in "CS" and len(entries) > 1:  # plain stacks are often labelled so
        entries["all"] = whole._replace(locate=partial(_scaled, axes, steps))
    return entries


def _tagged_steps(tiff: Any, page: Any) -> Steps:
    """From the resolution tags, and what ImageJ adds to them."""
    imagej = tiff.imagej_metadata or {}
    tagged = _RESOLUTION_UNITS.get(page.tags.valueof(296), "")
    unit = imagej.get("unit", tagged)
    scale = _imagej.MICRONS_PER_CM if (tagged, unit) == ("cm", "um") else 1
    steps = {
        "Z": (abs(imagej.get("spacing", 0)), imagej.get("zunit", unit)),
        "T": (imagej.get("finterval", 0), imagej.get("tunit", "s")),
    }
    if imagej and "spacing" not in imagej:  # which ImageJ leaves out if it is 1
        steps["Z"] = (1, steps["Z"][1])
    for axis, name in [("X", unit), ("Y", imagej.get("yunit", unit))]:
        pixels, length = page.tags.valueof(f"{axis}Resolution", (0, 0))
        steps[axis] = (scale * length / pixels if pixels else 0, name)
    return steps


def _ome_steps(pixels: ElementTree.Element) -> Steps:
    fields = {axis: (f"PhysicalSize{axis}", "um") for axis in "XYZ"}
    return {
        axis: (float(pixels.attrib[name]), pixels.get(f"{name}Unit", unit))
        for axis, (name, unit) in (fields | {"T": ("TimeIncrement", "s")}).items()
        if name in pixels.attrib
    }


def _scaled(
    axes: Sequence[str], steps: Steps, positions: NDArray
) -> dict[str, tuple[NDArray, str]]:
    """Columns such as x_um: CSV has no other place for a unit."""
    columns = {}
    for axis, values in zip(axes, positions.T, strict=True):
        step, unit = steps.get(axis, (0, ""))
        if step and (unit := _SPELLINGS.get(unit, unit)):
            name = "time" if axis == "T" else axis.lower()
            columns[f"{name}_{unit}"] = (step * values, unit)
    return columns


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

"""FITS: images with their world coordinates, and tables."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io import _kbmod
from skshape.io._contents import (
    Contents,
    Entries,
    Entry,
    check_fits_in_memory,
    reading_as,
    unread,
)
from skshape.io._tables import columns_of

# What AIPS puts where the standard has an algorithm, as in VELO-LSR.
_REST_FRAMES = ("LSR", "LSRK", "LSD", "HEL", "OBS", "GEO", "BAR", "TOP", "GAL")
_DISTORTION_TABLES = ("D2IMARR", "WCSDVARR")
_WCS_NUMBER = re.compile(r"(CRVAL|CRPIX|CDELT|CROTA|CD|PC|PV)\d+(_\d+)?|L..POLE")
_TIME_SCALES = {"UTC", "TAI", "TT", "TDB", "TCG", "TCB", "UT1"}


def open_fits(path: Path, stack: ExitStack) -> Contents:
    """The images and tables, by their name, name and version, or number."""
    fits = require("astropy.io.fits")
    parts: list[tuple[list[str], Entry | Entries]] = []
    with reading_as("FITS"), _quietly():
        hdus = stack.enter_context(fits.open(path.absolute()))
        counts = Counter(name for hdu in hdus for name in _names(hdu))
        for number, hdu in enumerate(hdus):
            names = sorted([*_names(hdu), str(number)], key=lambda n: counts[n] > 1)
            if hdu.is_image and hdu.shape and all(hdu.shape):
                parts.append((names, _image(hdus, number, path)))
            elif isinstance(hdu, fits.BinTableHDU | fits.TableHDU):
                parts.append((names, _columns(hdu)))
        parts = _with_ccd_mask(parts, hdus)
        if stamps := _kbmod.stamps_in(path, hdus):
            parts = [(n, p._replace(is_spare=True)) for n, p in parts]  # type: ignore[union-attr]
            parts.insert(0, ([hdus[0].header["COLNAME"]], stamps))
    return Contents.of(parts)


def _with_ccd_mask(parts: Any, hdus: Any) -> Any:
    """astropy's CCDData is the primary or only image, beside those that describe it."""
    by_name = {names[0]: part for names, part in parts if isinstance(part, Entry)}
    images = [name for name in by_name if name not in ("MASK", "UNCERT", "PSFIMAGE")]
    mask = by_name.get("MASK")
    has_byte_mask = mask and hdus["MASK"].header["BITPIX"] == 8
    is_first = len(images) == 1 or images[:1] == ["PRIMARY"]
    if not is_first or not ("UNCERT" in by_name or has_byte_mask):
        return parts
    name = images[0]
    image = by_name[name]
    by_name = {key: entry._replace(is_spare=True) for key, entry in by_name.items()}
    by_name[name] = image
    if mask and mask.shape == image.shape:
        by_name[name] = image._replace(
            load=lambda: np.ma.masked_array(image.load(), mask.load() != 0)
        )
    return [(names, by_name.get(names[0], part)) for names, part in parts]


def _names(hdu: Any) -> list[str]:
    return [hdu.name, f"{hdu.name},{hdu.ver}"] if hdu.name else []


@contextmanager
def _quietly() -> Iterator[None]:
    """Few headers meet the standard; only a file that is cut short matters."""
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore", require("astropy.utils.exceptions").AstropyWarning
        )
        warnings.filterwarnings(
            "error", "File may have been truncated|Error validating"
        )
        yield


def _columns(hdu: Any) -> Entries:
    check_fits_in_memory(hdu.size)
    # Unless a column states its time scale, its origin is a mission's own.
    has_times = not _TIME_SCALES.isdisjoint(hdu.header["TCTYP*"].values())
    return columns_of(
        require("astropy.table").Table.read(hdu, astropy_native=has_times)
    )


def _image(hdus: Any, number: int, path: Path) -> Entry:
    hdu = hdus[number]
    header, item_size = hdu.header, abs(hdu.header["BITPIX"]) // 8
    scaling = header.get("BSCALE", 1), header.get("BZERO", 0), header.get("BLANK")
    is_packed = path.suffix.lower() in (".gz", ".bz2") or hasattr(
        hdu, "compression_type"
    )
    if scaling != (1, 0, None):
        item_size += 4 if item_size < 4 else 8  # the floats, beside the integers
    is_mapped = scaling == (1, 0, None) and not is_packed
    n_bytes = 0 if is_mapped else math.prod(hdu.shape) * item_size

    def read() -> NDArray:
        with _quietly():
            if "BLANK" not in header:
                return hdu.data
            # As unsigned integers, BLANK pixels would keep their value.
            return require("astropy.io.fits").getdata(
                path.absolute(), number, uint=False
            )

    of_wcs = _with_numbers(header)
    return unread(hdu.shape, n_bytes, "FITS", read)._replace(
        unit=str(header.get("BUNIT", "")),
        locate=partial(_on_sky, path, of_wcs),
        coordinate=_spectral_axis(of_wcs, hdu.shape),
        is_spare=hdu.name in _DISTORTION_TABLES,
        stated_type=str(header.get("UTYPE", "")),
    )


def _with_numbers(header: Any) -> Any:
    """A copy with numbers for a WCS's quoted ones, which astropy would take for 0."""
    mended = header.copy()
    for key in filter(_WCS_NUMBER.fullmatch, header):
        if isinstance(header[key], str):
            try:
                mended[key] = float(header[key].upper().replace("D", "E"))
            except ValueError:
                message = f"The WCS is left out, as {key} is {header[key]!r}."
                warnings.warn(message, stacklevel=1)
                return type(header)()
    return mended


def _on_sky(
    path: Path, header: Any, positions: NDArray
) -> dict[str, tuple[NDArray, str]]:
    """ICRS coordinates, if the first two axes are equatorial or galactic."""
    types = {str(header.get(f"CTYPE{i}"))[:4] for i in (1, 2)}
    if types not in ({"RA--", "DEC-"}, {"GLON", "GLAT"}) or positions.shape[1] < 2:
        return {}
    try:
        # Tables of the distortion stand in further extensions.
        with _quietly(), require("astropy.io.fits").open(path.absolute()) as hdus:
            wcs = require("astropy.wcs").WCS(header, hdus, naxis=2)
            sky = wcs.pixel_to_world(positions[:, -1], positions[:, -2]).icrs
    except (ValueError, KeyError, AttributeError, MemoryError) as error:
        warnings.warn(f"No ra and dec, as the WCS is broken: {error}", stacklevel=1)
        return {}
    return {"ra": (sky.ra.deg, "deg"), "dec": (sky.dec.deg, "deg")}


def _spectral_axis(header: Any, shape: tuple[int, ...]) -> Entry | None:
    """The coordinate of a spectrum, if it is linear or logarithmic."""
    long_axes = [k for k, length in enumerate(shape[::-1], 1) if length > 1]
    k = long_axes[0] if len(long_axes) == 1 else 1
    length, step = shape[-k], header.get(f"CD{k}_{k}", header.get(f"CDELT{k}"))
    if f"PC{k}_{k}" in header:  # which goes before CD
        step = header[f"PC{k}_{k}"] * header.get(f"CDELT{k}", 1)
    name, _, algorithm = str(header.get(f"CTYPE{k}", "")).strip().partition("-")
    if not step or f"CRVAL{k}" not in header or name == "MULTISPE":
        return None
    if algorithm not in ("", "LOG", *_REST_FRAMES) or name == "FELO":
        return None

    def load() -> NDArray:
        pixels = np.arange(1, length + 1) - header.get(f"CRPIX{k}", 0)
        start = header[f"CRVAL{k}"]
        offset = step * pixels
        if header.get("DC-FLAG") == 1:  # IRAF's convention
            return 10 ** (start + offset)
        return start * np.exp(offset / start) if algorithm == "LOG" else start + offset

    return Entry((length,), load, unit=str(header.get(f"CUNIT{k}", "")), name=name)

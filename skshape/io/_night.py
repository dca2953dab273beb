"""A night's frames: their times by the FITS headers, and tracks on the sky."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io._record import Record

_MIDDLES = ("MJD-AVG", "DATE-AVG")
_STARTS = ("MJD-OBS", "MJD-BEG", "MJD", "JD", "DATE-BEG", "DATE-OBS")
_SECONDS_PER_HOUR, _HOURS_PER_DAY = 3600, 24


def read_times(paths: Sequence[Path]) -> tuple[NDArray, str]:
    """The modified Julian date in the middle of each exposure, and its keyword.

    That is the first keyword which all the files have.
    """
    headers = [_all_cards(path) for path in paths]
    for key in (*_MIDDLES, *_STARTS):
        if all(key in header for header in headers):
            return np.array([_middle(header, key) for header in headers]), key
    raise ValueError(
        f"The files' headers have none of {', '.join(_MIDDLES + _STARTS)} in common. "
        "Give --times."
    )


def _all_cards(path: Path) -> dict[str, Any]:
    """Those of all extensions; of repeats, the first."""
    with (
        warnings.catch_warnings(action="ignore"),
        require("astropy.io.fits").open(path.absolute()) as hdus,
    ):
        return {
            key: hdu.header[key]
            for hdu in hdus[::-1]
            for key in hdu.header
            if key in _KEYS
        }


_KEYS = {*_MIDDLES, *_STARTS, "TIME-OBS", "EXPTIME"}


def _middle(header: dict[str, Any], key: str) -> float:
    value, time = header[key], require("astropy.time").Time
    if key.startswith("DATE"):
        text = (
            value if "T" in value else f"{value}T{header.get('TIME-OBS', '00:00:00')}"
        )
        date = time(text, format="fits").mjd
    else:
        date = time(float(value), format="jd" if key == "JD" else "mjd").mjd
    seconds = float(header.get("EXPTIME", 0)) if key in _STARTS else 0
    return date + seconds / 2 / _SECONDS_PER_HOUR / _HOURS_PER_DAY


def in_hours(dates: NDArray) -> NDArray:
    """Since the first."""
    return (dates - dates.min()) * _HOURS_PER_DAY


def tracks_on_sky(
    record: Record, table: NDArray, rate_unit: str
) -> dict[str, tuple[NDArray, str]]:
    """What the middle frame's file says of the tracks' places, and rates on the sky."""
    names = [name for name in table.dtype.names or () if name.startswith("position_")]
    places = np.column_stack([table[name] for name in names])
    rates = np.column_stack([table[n.replace("position", "velocity")] for n in names])
    step = 1 / max(abs(rates).max(initial=0), 1e-30)  # a pixel at the most

    def locate(at: NDArray) -> dict[str, tuple[NDArray, str]]:
        return record.locate(np.pad(at, ((0, 0), (record.data.ndim - len(names), 0))))

    columns, ahead = locate(places), locate(places + step * rates)
    if "ra" in columns:
        east = (ahead["ra"][0] - columns["ra"][0] + 180) % 360 - 180
        east *= np.cos(np.radians(columns["dec"][0]))
        north = ahead["dec"][0] - columns["dec"][0]
        for name, degrees in (("ra_rate", east), ("dec_rate", north)):
            columns[name] = 3600 * degrees / step, rate_unit
    return columns

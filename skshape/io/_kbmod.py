"""KBMOD's conventions, as `kbmod.results` and `kbmod.run_search` write them.

Results have columns such as ``coadd_sum`` and ``coadd_mean``; ``stamp`` is a copy of
one. A column of images may stand in a file of its own, ``<results>_<column>.fits``,
with the extension ``IMG_n`` for row n.
"""

import glob
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape._validation.errors import OptionError
from skshape.io._contents import Entries, Entry, check_fits_in_memory, reading_as

# Parquet flattens images; their shapes are in the metadata, under this key.
IMAGE_SHAPES = "image_column_shapes"
STAMP_LENGTH = 441
_USUAL = ("stamp", "coadd_sum")


def aliases(column: str) -> tuple[str, ...]:
    """Where ``stamp`` is absent, the usual coadd stands for it.

    The reverse would be a guess: ``stamp`` may be a copy of any coadd.
    """
    return ("stamp",) if column == "coadd_sum" else ()


def check_is_no_other_coadd(wanted: Sequence[str], taken: str) -> None:
    """Raise if a model of one coadd would be given another by default."""
    if any(name.startswith("coadd_") for name in wanted) and _is_kbmods(taken):
        raise OptionError(
            f"There is no {wanted[0]!r}, and {taken!r} may be another kind of coadd.",
            "To take it all the same, pass {key}.",
            key=taken,
        )


def _is_kbmods(name: str) -> bool:
    return name.startswith(("stamp", "coadd_", "all_stamps"))


def usual(names: list[str]) -> list[str]:
    """Of several columns of stamps, the one that KBMOD itself filters on."""
    if all(map(_is_kbmods, names)):
        return [name for name in _USUAL if name in names][:1] or names
    return names


def stamp_files(path: Path) -> list[Path]:
    """The files of stamps that belong to these results."""
    if path.suffix not in (".ecsv", ".parquet", ".parq", ".hdf5"):
        return []
    beside = sorted(path.parent.glob(f"{glob.escape(path.stem)}_*.fits"))
    return [file for file in beside if file.stem == f"{path.stem}_{_column_in(file)}"]


def _column_in(path: Path) -> str | None:
    try:
        header = require("astropy.io.fits").getheader(path.absolute())
    except OSError:
        return None
    return header.get("COLNAME") if header.get("ISIMG") else None


def columns_beside(path: Path, table: Any) -> Entries:
    """The columns of these results that stand in files of their own."""
    entries = {}
    for file in stamp_files(path) if "likelihood" in table.colnames else []:
        name = file.stem.removeprefix(f"{path.stem}_")
        with (
            reading_as("FITS"),
            require("astropy.io.fits").open(file.absolute()) as hdus,
        ):
            entry = stamps_in(file, hdus, table)
        if entry and name not in table.colnames:
            entries[name] = entry._replace(table=lambda: table)
    return entries


def stamps_in(path: Path, hdus: Any, table: Any = None) -> Entry | None:
    """All the stamps in a file of them, or those of the table's rows."""
    header = hdus[0].header
    if not (header.get("ISIMG") and header.get("NUMRES") and "COLNAME" in header):
        return None
    shape = (header["NUMRES"] if table is None else len(table), *hdus[1].shape)
    return Entry(
        shape,
        partial(_stack, path, shape, table),
        aliases=aliases(header["COLNAME"]),
        has_frames=True,
    )


def _stack(path: Path, shape: tuple[int, ...], table: Any) -> NDArray:
    """Rows are matched by uuid, since results may be sorted or filtered later."""
    check_fits_in_memory(4 * math.prod(shape))
    stamps = np.full(shape, np.nan, np.float32)
    with require("astropy.io.fits").open(path.absolute(), memmap=False) as hdus:
        with reading_as("FITS"):
            by_name = {hdu.name: hdu for hdu in hdus}
            images = [by_name[f"IMG_{i}"] for i in range(hdus[0].header["NUMRES"])]
        if table is not None and "uuid" in table.colnames and "uuid" in hdus[1].header:
            by_id = {image.header["uuid"]: image for image in images}
            images = [by_id[i] for i in np.asarray(table["uuid"], str) if i in by_id]
        if len(images) != len(stamps):
            raise ValueError(
                f"{path.name} has {len(images)} stamps for these {len(stamps)} rows. "
                "Is it from another run?"
            )
        with reading_as("FITS"):
            for stamp, image in zip(stamps, images, strict=True):
                if image.shape:
                    stamp[:] = image.data.reshape(stamp.shape)
    return stamps

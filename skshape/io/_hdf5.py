"""HDF5: its data sets and tables, with the conventions of netCDF and NeXus."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from posixpath import dirname, join
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io._contents import (
    Contents,
    Entries,
    Entry,
    check_fits_in_memory,
    kind_of,
    reading_as,
    unread,
)
from skshape.io._tables import read_table

_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset")


def open_hdf5(path: Path, stack: ExitStack) -> Contents:
    """By their path or its last part. A NeXus signal is the default, with its axis."""
    parts: dict[str, Entry | Entries] = {}
    with reading_as("HDF5"):
        file = stack.enter_context(require("h5py").File(path))
        for name, item in _data_sets(file, "", set()):
            if isinstance(item, str):
                parts[name] = Entry((1,), partial(_refuse, item))
            elif item.dtype.names:
                check_fits_in_memory(item.nbytes)
                parts[name] = read_table(path, "HDF5", format="hdf5", path=name)
            else:
                parts[name] = _data_set(item)
        arrays = {name: e for name, e in parts.items() if isinstance(e, Entry)}
        parts |= _with_signals_first(file, arrays)
    return Contents.of(
        [([n, f"/{n}", n.rpartition("/")[2]], part) for n, part in parts.items()]
    )


def _data_sets(group: Any, path: str, seen: set) -> Iterator[tuple[str, Any]]:
    """Each once, through all links. For a link that leads nowhere, its file's name."""
    h5py = require("h5py")
    seen.add(group.id)
    for key in group:
        name, item = join(path, key), group.get(key)
        if item is None:
            link = group.get(key, getlink=True)
            if isinstance(link, h5py.ExternalLink):
                yield name, link.filename
        elif isinstance(item, h5py.Group) and item.id not in seen:
            yield from _data_sets(item, name, seen)
        elif isinstance(item, h5py.Dataset) and item.shape:
            is_meant = _text(group.attrs.get("signal", "")) == key
            is_new = item.id not in seen and not key.endswith("__table_column_meta__")
            seen.add(item.id)
            if is_new or is_meant:
                yield name, item


def _with_signals_first(file: Any, arrays: Entries) -> Entries:
    """The arrays, of which all but NeXus' signals are spare, if it names any."""
    signals = {}
    for name, entry in arrays.items():
        group = file[dirname(name) or "/"]
        is_signal = join(dirname(name), _text(group.attrs.get("signal", ""))) == name
        if (
            is_signal
            or _text(getattr(file.get(name), "attrs", {}).get("signal")) == "1"
        ):
            axis = _text(group.attrs.get("axes", ""))
            if (
                len(entry.shape) == 1
                and axis in group
                and group[axis].shape == entry.shape
            ):
                entry = entry._replace(
                    coordinate=_data_set(group[axis])._replace(name=axis)
                )
            signals[name] = entry
    spare = {name: entry._replace(is_spare=True) for name, entry in arrays.items()}
    return spare | signals if signals else arrays


def _data_set(item: Any) -> Entry:
    offset, kind = item.id.get_offset(), kind_of(item.dtype)
    packing = {key: item.attrs[key] for key in _PACKING if key in item.attrs}
    if missing := _missing_source(item):
        entry = Entry(item.shape, partial(_refuse, missing))
    elif packing and kind == "number":
        entry = unread(
            item.shape, 8 * item.size, "HDF5", partial(_unpacked, item, packing)
        )
    elif offset is None or kind != "number":
        source = item.asstr() if item.dtype.kind == "O" else item
        entry = unread(item.shape, item.nbytes, "HDF5", lambda: source[()])
    else:
        file = item.file.filename
        read = partial(np.memmap, file, item.dtype, "r", offset, item.shape)
        entry = unread(item.shape, 0, "HDF5", read)
    unit = item.attrs.get("units", item.attrs.get("unit", ""))
    return entry._replace(kind=kind, unit=_text(unit))


def _missing_source(item: Any) -> str | None:
    """One of a virtual data set, for which HDF5 would give its fill value."""
    own = Path(item.file.filename)
    for source in item.virtual_sources() if item.is_virtual else ():
        name = own.name if source.file_name == "." else source.file_name
        places = own.parent / name, Path(name), own.with_name(Path(name).name)
        found = next(filter(Path.is_file, places), None)
        if found is None:
            return name
        with require("h5py").File(found) as file:
            if source.dset_name not in file:
                return f"{source.dset_name} in {name}"
    return None


def _refuse(name: str) -> NDArray:
    raise ValueError(
        f"These data lie in {name}, which is missing. Put it beside this file."
    )


def _unpacked(item: Any, packing: dict[str, Any]) -> NDArray:
    """By the Climate and Forecast conventions."""
    stored = item[()]
    fills = [np.ravel(packing.get(key, [])) for key in _PACKING[:2]]
    values = np.ma.masked_array(stored, np.isin(stored, np.concatenate(fills)))
    scale, offset = packing.get("scale_factor", 1), packing.get("add_offset", 0)
    return values * float(np.squeeze(scale)) + float(np.squeeze(offset))


def _text(attribute: Any) -> str:
    """An attribute, which may be bytes or an array."""
    return "".join(
        each.decode(errors="replace") if isinstance(each, bytes) else str(each)
        for each in np.ravel(attribute).tolist()
    )

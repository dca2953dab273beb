"""NumPy's files."""

import math
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from skshape._extras import require
from skshape.io._contents import Contents, Entries, Entry, kind_of, reading_as, unread
from skshape.io._tables import columns_of


def open_npy(path: Path, stack: ExitStack) -> Contents:
    """The one array, memory-mapped, or the columns of a structured one."""
    with reading_as("a NumPy array of numbers"):
        array = npy.open_memmap(path, "r")
    part: Entry | Entries = Entry(array.shape, lambda: array)
    if array.dtype.names:
        part = columns_of(require("astropy.table").Table(array, copy=False))
    return Contents.of([(["data"], part)])


def open_npz(path: Path, stack: ExitStack) -> Contents:
    """The arrays, by name."""
    parts = []
    with reading_as("a NumPy archive"):
        file = stack.enter_context(path.open("rb"))
        archive: Any = np.lib.npyio.NpzFile(file, allow_pickle=False)
        for name in archive.files:
            with archive.zip.open(f"{name}.npy") as member:
                npy.read_magic(member)
                shape, _, dtype = npy.read_array_header_1_0(member)
            n_bytes = math.prod(shape) * dtype.itemsize
            entry = unread(shape, n_bytes, "numbers", partial(archive.get, name))
            parts.append(([name], entry._replace(kind=kind_of(dtype))))
    return Contents.of(parts)

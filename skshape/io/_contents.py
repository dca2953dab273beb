"""What any file comes down to: named arrays, of which the user picks one."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

PathLike = str | os.PathLike[str]

_MOST_LISTED = 40


class Entry(NamedTuple):
    """An array, an extension, a column or a colour; read only once it is chosen."""

    shape: tuple[int, ...]
    load: Callable[[], NDArray]


class Contents(NamedTuple):
    """The entries of a file, and the astropy Table that they are columns of, if any."""

    entries: dict[str, Entry]
    table: Any = None

    def choose(self, key: str | None, likely: Iterable[str] = ()) -> str:
        """The name `key`; without one, the only `likely` name or the only name."""
        names = list(likely) or list(self.entries)
        if key is None and len(names) == 1:
            return names[0]
        if not names:
            raise ValueError("The file holds no data.")
        if key is None:
            raise ValueError(
                f"There are several candidates: {self.listing(names)}. "
                "Choose with key=NAME."
            )
        alike = [name for name in self.entries if name.lower() == key.lower()]
        key = alike[0] if len(alike) == 1 else key
        if key not in self.entries:
            raise ValueError(
                f"Nothing is named {key!r}. Choose from {self.listing(self.entries)}."
            )
        return key

    def load(self, key: str | None, likely: Iterable[str] = ()) -> NDArray:
        """The array that `choose` names."""
        return self.entries[self.choose(key, likely)].load()

    def listing(self, names: Iterable[str]) -> str:
        """The names with their shapes, for a message."""
        items = [f"{name!r} {self.entries[name].shape}" for name in names]
        return ", ".join(items[:_MOST_LISTED] + ["..."] * (len(items) > _MOST_LISTED))


def check_fits_in_memory(n_bytes: int) -> None:
    """Refuse what could only be read into more memory than there is.

    Where there is no `sysconf` the system refuses at once by itself.
    """
    memory = math.inf
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if n_bytes > memory:
        raise MemoryError(
            f"The data take {n_bytes / 1e9:,.1f} GB and cannot be memory-mapped, and "
            f"there are {memory / 1e9:,.1f} GB of memory. Save them uncompressed and "
            "unscaled, as .npy, FITS or TIFF, or split them."
        )


def check_has_bytes(path: Path) -> None:
    """Raise unless this is a local file with something in it."""
    with path.open("rb") as file:
        if not file.read(1):
            raise ValueError("The file is empty.")


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises on bad bytes into a ValueError."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(
            f"The file cannot be read as {kind}. Is it cut short, or of another kind "
            f"than its extension says? The reader says: {str(error)[:200]}"
        ) from error

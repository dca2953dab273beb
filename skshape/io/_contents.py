"""What any file comes down to: named arrays, of which the user picks one."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from skshape._validation.errors import OptionError
from skshape.io._imagej import Calibration

PathLike = str | os.PathLike[str]
# From positions of shape (k, ndim) to named columns, each with its unit.
Locate = Callable[[NDArray], dict[str, tuple[NDArray, str]]]

_MOST_LISTED = 40
_LONGEST_CAUSE = 200  # characters of a library's message


class Layout(NamedTuple):
    """A picture file as a viewer shows it, which is what lists of points refer to."""

    axes: str  # such as "TCYX", in the file's order
    data_axes: str  # those that the entry has, in its order
    n_channels: int
    calibration: Calibration | None


class Entry(NamedTuple):
    """An array, an extension, a column or a colour; read only once it is chosen."""

    shape: tuple[int, ...]
    load: Callable[[], NDArray]
    kind: str = "number"  # or "time" or "text"
    unit: str = ""
    name: str = ""  # within its group
    aliases: tuple[str, ...] = ()
    group: tuple[str, ...] = ()  # the names of the table or series that it is part of
    table: Callable[[], Any] | None = None  # gives the astropy Table of a column
    is_spare: bool = False  # taken only when it is named
    parts: tuple[str, ...] = ()  # the columns that it is made of
    has_frames: bool = False  # on the first axis
    locate: Locate | None = None
    layout: Layout | None = None
    stated_type: str = ""  # the UTYPE of a FITS extension
    coordinate: "Entry | None" = None  # of a signal whose header states one
    as_text: Callable[[], Any] | None = None  # gives a text's column as it was written


Entries = dict[str, Entry]


class Contents(NamedTuple):
    """The entries of a file, by their full names."""

    entries: Entries

    @classmethod
    def of(cls, parts: Sequence[tuple[Sequence[str], Entry | Entries]]) -> "Contents":
        """From arrays and groups, each with its names. Groups become `group/name`."""
        entries = {}
        for names, part in parts:
            if isinstance(part, Entry):
                aliases = (*names, *part.aliases)
                entries[names[0]] = part._replace(name=names[0], aliases=aliases)
                continue
            for name, entry in part.items():
                short = [name, *entry.aliases]
                full = [f"{group}/{alias}" for group in names for alias in short]
                entries[full[0] if len(parts) > 1 else name] = entry._replace(
                    name=name, aliases=(*short, *full), group=tuple(names)
                )
        return cls(entries)

    def find(self, key: str | None) -> list[str]:
        """What `key` may mean: a name in any case, an alias, or a whole group."""
        if key is None:
            return [name for name, entry in self.entries.items() if not entry.is_spare]
        if key in self.entries:
            return [key]
        items, wanted = self.entries.items(), _plain(key)
        return (
            [name for name, e in items if wanted in map(_plain, [name, e.name])]
            or [name for name, e in items if wanted in map(_plain, e.aliases)]
            or [n for n in self.find(None) if wanted in map(_plain, self.group(n))]
        )

    def group(self, name: str) -> tuple[str, ...]:
        return self.entries[name].group

    def candidates(self, key: str | None) -> list[str]:
        """As `find`, but never none."""
        if not self.entries:
            raise ValueError("The file holds no data.")
        if not (names := self.find(key)):
            raise ValueError(
                f"Nothing is named {key!r}. Choose from {self.listing(self.entries)}."
            )
        return names

    def only(self, names: Sequence[str], option: str = "key") -> str:
        """The one name; if there are several, the error lists them."""
        if len(names) > 1:
            cause = f"There are several candidates: {self.listing(names)}."
            raise OptionError(cause, f"Choose with {{{option}}}.", **{option: "NAME"})
        return names[0]

    def listing(self, names: Iterable[str]) -> str:
        """The names with their shapes, for a message."""
        items = [f"{name!r} {self.entries[name].shape}" for name in names]
        if len(items) > _MOST_LISTED:
            items[_MOST_LISTED - 5 : -5] = ["..."]
        return ", ".join(items)


def _plain(name: str) -> str:
    return "".join(name.casefold().split())


def kind_of(dtype: Any) -> str:
    """The kind of an entry that holds this dtype."""
    return (
        "number" if dtype.kind in "biufc" else "time" if dtype.kind in "mM" else "text"
    )


def unread(
    shape: tuple[int, ...], n_bytes: int, kind: str, read: Callable[[], Any]
) -> Entry:
    """An entry that takes `n_bytes` of memory once it is read."""

    def load() -> NDArray:
        check_fits_in_memory(n_bytes)
        with reading_as(kind):
            return read()

    return Entry(shape, load)


def memory_size() -> float:
    """In bytes. Where there is no `sysconf` the system refuses at once by itself."""
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def check_fits_in_memory(n_bytes: int) -> None:
    """Refuse what could only be read into more memory than there is."""
    if n_bytes > (memory := memory_size()):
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
        reason = str(error)[:_LONGEST_CAUSE].rstrip(".")
        cure = "It may be cut short, or of another kind than its extension says."
        if isinstance(error, NotImplementedError):
            cure = "Save it without that, or in another format."
        raise ValueError(
            f"The file cannot be read as {kind}: {reason}. {cure}"
        ) from error

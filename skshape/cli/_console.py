"""What the commands say on standard error: errors in one line, and progress."""

import shlex
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from skshape._validation.errors import OptionError

Item = TypeVar("Item")

USER_ERRORS = (ValueError, OSError, LookupError, ImportError, MemoryError)


def say(text: str) -> None:
    """Print one line, over any progress bar."""
    clear = "\r\x1b[K" * sys.stderr.isatty()
    line = "".join(c for c in " ".join(text.split()) if c.isprintable())
    print(f"{clear}skshape: {line}", file=sys.stderr)


def describe(error: BaseException) -> str:
    """The file that an error is about, and its message in the command's terms."""
    files = getattr(error, "__notes__", [])
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        files, text = files or [error.filename], error.strerror
    if isinstance(error, OptionError):
        text = error.spelled(_as_flag)
    return "".join(f"{file}: " for file in files[:1] if file) + text


def _as_flag(name: str, value: object) -> str:
    text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return f"--{name.replace('_', '-')}={shlex.quote(text)}"


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Name the file in any error or warning."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda text, *_, **__: say(f"warning: {path}: {text}")
        try:
            yield
        except USER_ERRORS as error:
            error.add_note(str(path))
            raise


def progress(items: Collection[Item], unit: str) -> Iterable[Item]:
    """The items, with a bar if standard error is a terminal and tqdm is there."""
    if not sys.stderr.isatty() or not find_spec("tqdm"):
        return items
    from tqdm import tqdm

    return tqdm(items, unit=unit, leave=False)

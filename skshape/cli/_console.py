"""What the commands say on standard error: errors in one line, and progress."""

import shlex
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TypeVar

from skshape._execution.progress import OBSERVER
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
    if not _can_show_bars():
        return items
    from tqdm import tqdm

    return tqdm(items, unit=unit, leave=False)


@contextmanager
def showing_waits() -> Iterator[None]:
    """On a terminal, say when kernels are compiled, and count frames and tiles."""
    with ExitStack() as stack:
        if sys.stderr.isatty():
            stack.enter_context(_announcing_compilation())
        if _can_show_bars():
            stack.callback(OBSERVER.reset, OBSERVER.set(_start_bar))
        yield


def _can_show_bars() -> bool:
    return sys.stderr.isatty() and find_spec("tqdm") is not None


def _start_bar(count: int, unit: str) -> Callable[[], None]:
    from tqdm import tqdm

    bar, lock = tqdm(total=count, unit=unit, leave=False), Lock()

    def advance() -> None:
        with lock:
            bar.update()
            if bar.n == count:
                bar.close()

    return advance


def _announcing_compilation() -> AbstractContextManager:
    from numba.core import event

    say_once = cache(say)

    class Announcer(event.Listener):
        def on_start(self, _: object) -> None:
            say_once("compiling for this machine, once; that may take half a minute")

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:compile", Announcer())

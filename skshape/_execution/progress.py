"""Telling whoever waits, such as a progress bar, that a tile is done."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

TILE_OBSERVER: ContextVar[Callable[[int], Callable[[], object]] | None] = ContextVar(
    "tile_observer", default=None
)
"""Given the number of tiles in a record, it returns what to call after each."""


def observed(work: Callable[..., Any], n_tiles: int) -> Callable[..., Any]:
    """The `work` on one tile, reported to the calling thread's observer, if any."""
    observer = TILE_OBSERVER.get()
    if observer is None or n_tiles == 1:
        return work
    advance = observer(n_tiles)

    def work_and_report(*args: Any) -> Any:
        result = work(*args)
        advance()
        return result

    return work_and_report

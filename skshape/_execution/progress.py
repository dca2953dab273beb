"""Telling whoever waits, such as a progress bar, that a tile or a frame is done."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

Observer = Callable[[int, str], Callable[[], object]]

OBSERVER: ContextVar[Observer | None] = ContextVar("observer", default=None)
"""Given the number of pieces and what they are, it returns what to call after each."""


def observed(work: Callable[..., Any], count: int, unit: str) -> Callable[..., Any]:
    """The `work` on one piece, reported to the calling thread's observer, if any."""
    observer = OBSERVER.get()
    if observer is None or count == 1:
        return work
    advance = observer(count, unit)

    def work_and_report(*args: Any) -> Any:
        result = work(*args)
        advance()
        return result

    return work_and_report

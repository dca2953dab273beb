"""Telling whoever waits, such as a progress bar, that a tile or a frame is done."""

from collections.abc import Callable
from contextvars import ContextVar

Observer = Callable[[int, str], Callable[[], object]]

OBSERVER: ContextVar[Observer | None] = ContextVar("observer", default=None)
"""Given the number of pieces and what they are, it returns what to call after each."""


def reporter(count: int, unit: str) -> Callable[[int], None]:
    """What to call when so many more pieces are done, for this thread's observer."""
    observer = OBSERVER.get()
    advance = observer(count, unit) if observer and count > 1 else None

    def report(done: int) -> None:
        for _ in range(done):
            if advance:
                advance()

    return report

"""Spreading pieces of work over threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import effective_n_jobs, parallel_config

from skshape._execution.workspace import Workspace

Piece = TypeVar("Piece")


def run(
    task: Callable[[Piece, Workspace], None],
    pieces: Sequence[Piece],
    n_jobs: int | None,
) -> None:
    """Call `task` on each piece, with a workspace that belongs to its thread.

    `n_jobs` means what it does to joblib, but the threads are the standard
    library's: joblib looks for results every 10 ms, longer than most calls take.
    """
    queue = list(reversed(pieces))

    def drain() -> None:
        work = Workspace()
        try:
            while last := _pop(queue):
                with work.scope():
                    task(last[0], work)
        finally:
            queue.clear()  # an error or Ctrl-C stops the other threads too

    n_threads = min(_count_threads(n_jobs), len(queue)) if len(queue) > 1 else 1
    if n_threads == 1:
        return drain()
    with ThreadPoolExecutor(n_threads - 1) as pool:
        helpers = [pool.submit(drain) for _ in range(n_threads - 1)]
        drain()
        for helper in helpers:
            helper.result()


def _pop(queue: list[Piece]) -> list[Piece]:
    try:
        return [queue.pop()]
    except IndexError:
        return []


def _count_threads(n_jobs: int | None) -> int:
    with parallel_config("threading"):  # joblib's processes would refuse to nest
        return effective_n_jobs(n_jobs)

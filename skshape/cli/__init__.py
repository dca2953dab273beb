"""The ``skshape`` command. Only the module of the command that runs is imported."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module

from skshape.cli._console import USER_ERRORS, describe, say, showing_waits
from skshape.cli._parser import make_parser

__all__ = ["main"]


class _Terminated(BaseException):
    """Like Ctrl-C, it unwinds the stack, so that no half-written file is left."""


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    def stop(*_: object) -> None:
        raise _Terminated

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, stop)
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command; returns the exit status."""
    args = make_parser().parse_args(argv)
    try:
        with warnings.catch_warnings(), showing_waits(), _stopping_cleanly():
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.showwarning = lambda text, *_, **__: say(f"warning: {text}")
            status = import_module(f"skshape.cli._{args.command}").run(args)
            sys.stdout.flush()
            return status
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    except _Terminated:
        say("error: stopped by SIGTERM")
        return 1
    except USER_ERRORS as error:
        say(f"error: {describe(error)}")
        return 1

"""Reading stamps for a command."""

from collections.abc import Sequence
from pathlib import Path

from skshape import io
from skshape.cli._console import say
from skshape.io._read import stamps_and_names


def read_stamps(
    path: Path, keys: list[str] | None, prefer: Sequence[str] = ()
) -> io.Stamps:
    """As `io.read_stamps`, and say how."""
    stamps, names = stamps_and_names(path, keys, prefer)
    count, *shape = (f"{length:,}" for length in stamps.X.shape)
    named = ", ".join(map(repr, names))
    say(f"read {path}: {count} stamps of {' x '.join(shape)}, from {named}")
    return stamps

"""What the page shows of each thing that is to be judged."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

BATCH = 256
"""Stamps that are held as floats at one time."""


class Card(NamedTuple):
    """One thing to judge."""

    picture: dict[str, Any]
    is_real: bool  # the verdict that it starts with
    note: str  # what that rests on
    score: float  # higher for what is likelier to be real
    detail: str = ""  # such as where it lies, and how high it is


class Subject(NamedTuple):
    """What a page says of the data as a whole."""

    title: str = ""
    channels: Sequence[str] = ()  # their names, if they have any
    other_rows: Sequence[dict[str, str]] = ()  # of other files, which are saved too


def check_limit(limit: int) -> None:
    """Raise unless it is a number of cards."""
    if not isinstance(limit, Integral) or limit < 1:
        raise ValueError(f"limit must be a whole number above 0; got {limit!r}.")

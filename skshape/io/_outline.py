"""The lines of a text that tell where its tables are, however long it is.

Lines that differ only in their numbers are alike. Within a run of like rows of data
nothing can start or end, so there one row stands for many.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from skshape._extras import require

NEAR = 3
"""Lines to either side of an unusual one that are looked at: those of a header."""

SAMPLED = 100
"""Lines that are looked at at each end, and as many from all over."""

_AS_ONE = bytes.maketrans(b"0123456789.eE", b"1" * 13)


class Lines(NamedTuple):
    """Text in UTF-8, with a line feed after each line."""

    text: bytes
    starts: NDArray  # of each line, and the end of the last

    @classmethod
    def of(cls, text: str) -> Self:
        """A NUL becomes a letter: harmless in a title, and an error in a number."""
        text = text.removeprefix("\ufeff").rstrip("\0").replace("\0", "\ufffd")
        raw = text.replace("\r\n", "\n").replace("\r", "\n").encode() + b"\n"
        ends = np.flatnonzero(np.frombuffer(raw, np.uint8) == ord("\n"))
        return cls(raw, np.r_[0, ends + 1])

    @property
    def length(self) -> int:
        """Their number."""
        return len(self.starts) - 1

    def run(self, start: int, stop: int) -> memoryview:
        """The bytes of these, which count from 0."""
        return memoryview(self.text)[self.starts[start] : self.starts[stop]]

    def line(self, index: int) -> str:
        """One, without its end."""
        return str(self.run(index, index + 1)[:-1], "utf-8")

    def sample(self, first: int) -> NDArray:
        """The indices of some, from `first` on."""
        index = range(first, self.length)
        spread = index[:: len(index) // SAMPLED + 1]
        return np.unique([*index[:SAMPLED], *spread, *index[-SAMPLED:]]).astype(int)

    def outline(self, first: int, pattern_of: Callable[[str], str]) -> NDArray:
        """The indices of those to look at. The others are like the one before them.

        `pattern_of` is empty for a line that is no plain row of data.
        """
        forms = np.frombuffer(self.text.translate(_AS_ONE, b"+-"), np.uint8)
        is_digit = forms == ord("1")
        is_kept = np.r_[True, ~(is_digit[1:] & is_digit[:-1])]
        shortened = np.array(forms[is_kept].tobytes().split(b"\n")[first:-1], object)
        form, distinct = require("pandas").factorize(shortened)
        example = np.empty(len(distinct), int)
        example[form] = np.arange(first, self.length)
        patterns = [pattern_of(self.line(k)) for k in example]

        counts: Counter[str] = Counter()
        for pattern, count in zip(patterns, np.bincount(form), strict=True):
            counts[pattern] += count
        usual = max(counts, key=counts.__getitem__, default="")
        is_unusual = (np.array(patterns, str) != usual)[form] | (not usual)
        is_near = maximum_filter1d(is_unusual, 2 * NEAR + 1)
        return np.union1d(first + np.flatnonzero(is_near), self.sample(first))

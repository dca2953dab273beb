"""Refusing a window that is out of all proportion to the data, before it is made."""

import math
from collections.abc import Sequence

ALWAYS_AFFORDABLE = 2**18
"""Samples up to which a window is allowed however small the data are: 512 by 512. So
settings that suit long records also run on a short one among them."""


def is_oversized(window: Sequence[float], shape: Sequence[float], ratio: float) -> bool:
    """Whether a window is large, and more than `ratio` times as long as the data.

    Both are in samples. The axes are taken together, as memory and time depend on their
    product: a window may be far deeper than a thin volume if it is also less wide.
    """
    allowed = math.prod(ratio * length for length in shape)
    return math.prod(window) > max(allowed, ALWAYS_AFFORDABLE)

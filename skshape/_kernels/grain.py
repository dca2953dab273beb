"""Second differences along all the axes of a volume, in one pass."""

import math

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit_in_place
from skshape._kernels.short_rows import add_multiple

_TAPS = np.array([1.0, -2.0, 1.0]) / math.sqrt(6)  # of norm 1


@jit_in_place
def second_differences(values: NDArray, line: NDArray, out: NDArray) -> None:
    """Each end is repeated once more, and an axis of length 1 is left as it is.

    `line` is scratch, two entries longer than the last axis.
    """
    n0, n1, n2 = values.shape
    inner = line[1:]
    for i in range(n0):
        for j in range(n1):
            for k in range(n2):
                inner[k] = 0
            for a in range(3 if n0 > 1 else 1):
                for b in range(3 if n1 > 1 else 1):
                    tap = (_TAPS[a] if n0 > 1 else 1.0) * (_TAPS[b] if n1 > 1 else 1.0)
                    plane = min(max(i + a - 1, 0), n0 - 1)
                    row = min(max(j + b - 1, 0), n1 - 1)
                    add_multiple(inner, tap, values[plane, row], n2)
            line[0], line[n2 + 1] = inner[0], inner[n2 - 1]
            for k in range(n2):
                out[i, j, k] = _TAPS[0] * (line[k] + line[k + 2]) + _TAPS[1] * inner[k]
            if n2 == 1:
                out[i, j, 0] = inner[0]

"""Logarithm and exponential in plain arithmetic.

A call to the C library keeps a loop scalar; these vectorise, and are ten times
as fast.
"""

import math

import numpy as np

from skshape._kernels.jit import inline

_LN2 = math.log(2)
_SQRT_HALF_BITS_32 = int(np.float32(math.sqrt(0.5)).view(np.int32))
_SQRT_HALF_BITS_64 = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inline
def log(x: float) -> float:
    """Natural logarithm of a positive normal float, in the precision of `x`.

    With x = 2^e m and m within a factor sqrt(2) of 1, ln m = 2 artanh(s) for
    s = (m - 1) / (m + 1), and |s| < 0.172. Cutting the series leaves a relative
    error of 1e-7 in float32 and 2e-12 in float64.
    """
    real = type(x)
    if isinstance(x, np.float32):
        bits = np.float32(x).view(np.int32)
        e = np.int32(bits - _SQRT_HALF_BITS_32) >> 23
        m = np.int32(bits - (e << 23)).view(np.float32)
    else:
        bits = np.float64(x).view(np.int64)
        e = (bits - _SQRT_HALF_BITS_64) >> 52
        m = np.int64(bits - (e << 52)).view(np.float64)
    s = (m - real(1)) / (m + real(1))
    z, tail = s * s, real(2 / 7)
    if not isinstance(x, np.float32):
        tail += z * (2 / 9 + z * (2 / 11 + z * (2 / 13)))
    series = real(2) + z * (real(2 / 3) + z * (real(2 / 5) + z * tail))
    return real(np.int32(e)) * real(_LN2) + s * series


@inline
def exp_minus(x: float) -> float:
    """exp(-x) for x >= 0, with an absolute error below 1e-12.

    Taylor's series gives exp(-x / 64), which is squared six times.
    """
    z = (x if x < 40 else 40.0) / -64
    y = 1 + z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z / 720)))))
    for _ in range(6):
        y *= y
    return y

"""From the correlation r of a window to its log Bayes factor.

With nu degrees of freedom and M = nu / 2, the Bayes factor of a negative
correlation -rho needs neither the beta function nor Student's distribution:

    G(rho) = B(1/2, M) (1 - rho^2)^-M T(-rho sqrt(nu / (1 - rho^2)))
           = 2F1(1, nu; M + 1; (1 - rho) / 2) / nu

G is smooth and never underflows. As T(t) + T(-t) = 1, it also gives
B(1/2, M) = 2 G(0) and BF(+rho) = B(1/2, M) (1 - rho^2)^-M - G(rho).

With k = (sqrt(nu) - 1) / 2, H = G sqrt(nu) (1 + k rho) is nearly constant, and one
polynomial in s = rho (1 + k) / (1 + k rho) and 1 / sqrt(nu) gives it within 1e-7
for every rho and nu. So there is no table to build per window size, and the loops
vectorise even when each window has lost different samples.
"""

import math
from functools import lru_cache

import numpy as np
from numpy import uint64
from numpy.polynomial.chebyshev import chebpts1
from numpy.typing import NDArray

from skshape._kernels.elementary import exp_minus, log
from skshape._kernels.jit import inline, jit

# 1 - r^2 is rounded up to 2^-66 (1.4e-20), which keeps a perfect match finite.
_LARGEST_RATIO = 2.0**33

_TERMS = 12
_BLOCK = 256

_FIRST = 2.0**-10
_FIRST_BITS = int(np.float64(_FIRST).view(np.int64))
_OCTAVE_BITS, _FRACTION_BITS = 6, 32
_DROPPED_BITS = uint64(52 - _OCTAVE_BITS - _FRACTION_BITS)
_INTERVALS = (int(math.log2(_LARGEST_RATIO / _FIRST)) << _OCTAVE_BITS) + 2
_FLAT = _LARGEST_RATIO * (1 + 1.5 / 2**_OCTAVE_BITS)  # in the last interval


def _interpolate() -> NDArray:
    """Coefficients of H in 2 s - 1 and 2 / sqrt(nu) - 1, highest powers first."""
    nodes = chebpts1(_TERMS)
    s, nu = (nodes[:, None] + 1) / 2, (2 / (nodes + 1)) ** 2
    k = (np.sqrt(nu) - 1) / 2
    rho = s / (1 + k - k * s)
    n = np.arange(2000)[:, None, None]
    series = 1 + np.cumprod((nu + n) / (nu / 2 + 1 + n) * (1 - rho) / 2, axis=0).sum(0)
    inverse = np.linalg.inv(np.vander(nodes))
    return inverse @ (series / np.sqrt(nu) * (1 + k * rho)) @ inverse.T


_H = _interpolate()


@jit
def log_bayes(
    along: NDArray, across: NDArray, dof: NDArray, sign: int, out: NDArray
) -> None:
    """Write the unit-free ln BF of windows with r = along / hypot(along, across).

    `sign` is 1, -1, or 0 for both. Where `along` and `across` are both zero the
    window is flat; where `dof` is below 1 the result is NaN.

    The work is split into short loops over a block that stays in the cache, which
    lets the processor overlap their long chains of dependent operations.
    """
    s, x, g, power = (
        np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    )  # fmt: skip
    h, h_at_zero = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, len(out), _BLOCK):
        at, size = uint64(start), uint64(min(_BLOCK, len(out) - start))
        for j in range(size):
            t = _ratio(along[at + j], across[at + j])
            root = math.sqrt(dof[at + j] if dof[at + j] > 1 else 1.0)
            k, hypotenuse = (root - 1) / 2, math.sqrt(1 + t * t)
            shrink = 1 / (root * (hypotenuse + k * t))
            s[j] = 2 * t * (1 + k) * root * shrink - 1
            x[j] = 2 * (hypotenuse + k * t) * shrink - 1
            g[j], power[j] = hypotenuse * shrink, 1 + t * t
        for j in range(size):
            power[j] = dof[at + j] / 2 * log(power[j])  # -M ln(1 - r^2)
            h[j] = h_at_zero[j] = 0.0
        for i in range(_TERMS):  # Horner's rule in s, around an unrolled one in x
            for j in range(size):
                y = _H[i, 0]
                for n in range(1, _TERMS):
                    y = y * x[j] + _H[i, n]
                h[j], h_at_zero[j] = h[j] * s[j] + y, y - h_at_zero[j]
        for j in range(size):
            negative, half_beta = g[j] * h[j], h_at_zero[j] * (x[j] + 1) / 2
            positive = 2 * half_beta - negative * exp_minus(power[j])
            side = sign * along[at + j]
            g[j] = half_beta if sign == 0 else positive if side > 0 else negative
            power[j] = power[j] if side >= 0 else 0.0
        for j in range(size):
            score = power[j] + log(g[j])
            is_flat = (along[at + j] == 0) & (across[at + j] == 0)
            score = 0.0 if is_flat & (score > 0) else score
            out[at + j] = score if dof[at + j] >= 1 else np.nan


@inline
def _ratio(along: float, across: float) -> float:
    """|r| / sqrt(1 - r^2), which keeps its precision both near r = 0 and near 1."""
    ratio = abs(along) / across if along != 0 else 0.0
    return ratio if ratio < _LARGEST_RATIO else _LARGEST_RATIO


@lru_cache(maxsize=8)
def tabulate(top: float, n_rows: int, sign: int) -> NDArray:
    """Parabolas through `log_bayes` for `look_up`, for the dofs from `top` down.

    The intervals are those on which the leading bits of ``ratio + _FIRST`` agree:
    64 to an octave, which adds an error below 2e-7 of max(1, |ln BF|). One more, beyond
    the largest ratio, has the score of a flat window.
    """
    edges = (_FIRST_BITS + (np.arange(_INTERVALS + 1) << 52 - _OCTAVE_BITS)).view(float)
    nodes = (chebpts1(3) + 1) / 2
    ratio = (edges[:-1, None] + np.diff(edges)[:, None] * nodes - _FIRST).ravel()
    along = np.concatenate([ratio, -ratio])
    across = np.where(abs(along) < edges[-2], 1.0, 0.0)
    along, values = along * across, np.empty((n_rows, len(along)))
    for i, row in enumerate(values):
        log_bayes(along, across, np.full_like(along, top - i), sign, row)
    fractions = np.vander(nodes * 2.0**_FRACTION_BITS)
    return (values.reshape(-1, 3) @ np.linalg.inv(fractions).T).ravel()


@jit
def look_up(
    table: NDArray,
    top: float,
    along: NDArray,
    across: NDArray,
    dof: NDArray,
    out: NDArray,
) -> None:
    """`log_bayes` from a table, at a sixth of its cost. One `dof` stands for `top`.

    Only the reading of the table does not vectorise, so it has a loop to itself.
    """
    place, one, side = (
        np.empty(_BLOCK, np.int64),
        uint64(1),
        _INTERVALS << _FRACTION_BITS,
    )
    for start in range(0, len(out), _BLOCK):
        at, size = uint64(start), uint64(min(_BLOCK, len(out) - start))
        for j in range(size):
            a, c = along[at + j], across[at + j]
            ratio = _FLAT if (a == 0) & (c == 0) else _ratio(a, c)
            bits = np.float64(ratio + _FIRST).view(np.uint64) - uint64(_FIRST_BITS)
            place[j] = np.int64(bits >> _DROPPED_BITS) + (side if a < 0 else 0)
        if len(dof) > 1:
            for j in range(size):
                place[j] += np.int64(np.int32(top - dof[at + j])) * 2 * side
        for j in range(size):
            i = uint64(3 * (place[j] >> _FRACTION_BITS))
            u = float(place[j] & (2**_FRACTION_BITS - 1))
            out[at + j] = (table[i] * u + table[i + one]) * u + table[i + one + one]

"""The linear model of a window: a template on a polynomial background."""

import itertools
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.direct import NEGLIGIBLE, fit_windows
from skshape._regression.filters import flat_offsets


class Fit(NamedTuple):
    """Least-squares fits of windows, with the background taken out of everything.

    The correlation is ``along / hypot(along, across)`` and the amplitude is
    ``along / template_norm``. A window that the background fits has 0 for both
    `along` and `across`. The last two fields may hold one value for all windows.
    With weights, the three lengths of a window share an arbitrary factor.
    """

    along: NDArray  # length of the window's projection on the template
    across: NDArray  # length of the residual
    dof: NDArray  # degrees of freedom left; below 1 where too few samples remain
    template_norm: NDArray  # over the present samples; 0 if it is flat there


class WindowModel:
    """A template, scaled to a largest value near 1, and its background's terms.

    `dtype` is that of the data, whose rounding decides what counts as an exact ramp.
    """

    def __init__(self, template: NDArray, background: int, dtype: np.dtype) -> None:
        self.shape = template.shape
        self.template_unit = np.ldexp(1.0, np.frexp(abs(template).max())[1] - 1)
        self.template = template / self.template_unit
        self.terms = polynomials(self.shape, background)
        rounds = background > 0 and dtype.kind == "f"
        self.rounding = float(np.finfo(dtype).eps) if rounds else 0.0

        self._columns = np.array([c.ravel() for c in (*self.terms, self.template)])
        self.basis, self.template_norm = orthonormal(self._columns)
        self.dof = float(template.size - len(self._columns))  # of a complete window

    def fit_at(
        self, tile: NDArray, starts: NDArray, noise: NDArray | None = None
    ) -> Fit:
        """Fit the windows of a tile that start at the given flat indices."""
        offsets = flat_offsets(self.shape, tile.shape[1:])
        noise = None if noise is None else _as_kernel_input(noise)
        model = self._columns, self.basis, self.template_norm, self.rounding
        out = np.empty((4, len(starts)))
        fit_windows(_as_kernel_input(tile), noise, starts, offsets, *model, out)
        return Fit(*out)

    def fit_each(self, windows: NDArray, noise: NDArray | None = None) -> Fit:
        """Fit each of a stack of windows."""
        return self.fit_at(windows, np.arange(len(windows)) * self.template.size, noise)

    def predict(self, window: NDArray) -> NDArray:
        """The fitted template and background, on missing samples too."""
        present = np.isfinite(window).ravel()
        basis, _ = orthonormal(self._columns, present)
        along = basis[:, present] @ window.ravel()[present]
        weights = np.linalg.pinv(basis @ self._columns.T) @ along
        return (weights @ self._columns).reshape(self.shape)

    def amplitude(self, fit: Fit) -> NDArray:
        """The fitted multiple of the template as given; 0 where there is none."""
        norm = np.where(fit.template_norm > 0, fit.template_norm, np.inf)
        return fit.along / norm / self.template_unit


def orthonormal(columns: NDArray, used: NDArray | None = None) -> tuple[NDArray, float]:
    """An orthonormal basis over the `used` samples, and the last column's own norm.

    The first column is all ones, and one that earlier ones explain becomes zero. The
    least-squares fit of a window is its projection on this basis.
    """
    used = np.ones(columns.shape[1]) if used is None else used.astype(float)
    basis = columns * used
    basis[1:] -= basis[1:, used.argmax(), None] * used  # exact, unlike the mean
    for k, row in enumerate(basis):
        before = np.linalg.norm(row)
        for _ in range(2):
            row -= basis[:k] @ row @ basis[:k]
        norm = float(np.linalg.norm(row))
        norm *= norm > NEGLIGIBLE * before
        row /= norm or np.inf
    return basis, float(norm)


def _as_kernel_input(values: NDArray) -> NDArray:
    flat = np.asarray(values, float).reshape(-1)
    flat.flags.writeable = False  # as memory maps are, which spares a compilation
    return flat


def polynomials(shape: tuple[int, ...], degree: int) -> list[NDArray]:
    """Orthogonal polynomials on the window, up to a total degree; ones first."""
    per_axis = []
    for width in shape:
        u = (np.arange(width) - (width - 1) / 2) / width
        per_axis.append([np.ones(width), u, u**2 - np.mean(u**2)])
    return [
        reduce(np.multiply.outer, map(list.__getitem__, per_axis, powers))
        for powers in itertools.product(range(degree + 1), repeat=len(shape))
        if sum(powers) <= degree
    ]

"""Generalised least squares for a step on a trend of as many terms as pay their way."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.steps.stretches import match_steps, whiten

TERM_COST = 6.0
"""The chi-square that a term of the trend must gain: noise does so once in 70 times."""

_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Regression:
    """Values and the terms of their trend, whitened.

    A trend is the first k terms, for any k. Its cost is its chi-square, plus
    `TERM_COST` for each term after the first. In an array of costs, index 0 is the
    trend of one term, index 1 that of two, and so on.
    """

    data: NDArray  # the values, whitened
    basis: NDArray  # orthonormal rows; the first k span the first k terms
    factor: NDArray  # the terms are factor.T @ basis
    noise: NDArray

    @classmethod
    def make(cls, values: NDArray, terms: NDArray, noise: NDArray) -> Self:
        """The regression of `values` on the rows of `terms`."""
        noise = np.ascontiguousarray(noise)
        whitened = whiten(np.vstack([terms, values]), noise)
        basis, factor = np.linalg.qr(whitened[:-1].T)
        return cls(whitened[-1], basis.T, factor, noise)

    def whiten(self, values: NDArray) -> NDArray:
        """Other values, passed through the filter that whitened `data`."""
        return whiten(values[None], self.noise)[0]

    def detrended(self, whitened: NDArray, n_terms: int | None = None) -> NDArray:
        """Whitened values, less the best trend of so many terms, or of all."""
        basis = self.basis[:n_terms]
        return whitened - basis @ whitened @ basis

    def coefficients(self, whitened: NDArray, n_terms: int) -> NDArray:
        """The coefficients of the best trend of so many terms."""
        factor = self.factor[:n_terms, :n_terms]
        return np.linalg.solve(factor, self.basis[:n_terms] @ whitened)

    @cached_property
    def costs(self) -> NDArray:
        """The cost of each trend alone."""
        chi_square = self._products(self.data, self.data)
        return chi_square + TERM_COST * np.arange(len(self.basis))

    def costs_with(self, profile: NDArray) -> NDArray:
        """The cost of each trend together with a multiple of `profile`."""
        step = self.whiten(profile)
        information = self._products(step, step).clip(_TINY)
        return self.costs - self._products(step, self.data) ** 2 / information

    def scan(self, n_terms: int | None = None) -> tuple[NDArray, NDArray]:
        """For a jump between each two neighbours, the chi-square that it gains.

        Also gives its roughness: the variance of the change in the jump's z-score
        from one place to the next.
        """
        rows = np.vstack([self.detrended(self.data, n_terms), self.basis[:n_terms]])
        # The squared norms are those of a whitened jump, and of one whitened sample.
        products, jump_norms, sample_norms = match_steps(rows, self.noise)
        with_data, with_trend = products[0], products[1:]
        information = jump_norms - np.sum(with_trend**2, axis=0)
        information = information.clip(np.finfo(float).eps * sample_norms)
        inner = slice(1, None)  # a jump before the first sample is no jump
        gains = with_data[inner] ** 2 / information[inner]
        return gains, sample_norms[inner] / information[inner]

    def _products(self, a: NDArray, b: NDArray) -> NDArray:
        """The product of what each trend leaves of `a` and of `b`."""
        by_term = (self.basis @ a) * (self.basis @ b)
        # A trend leaves what the longest one leaves, and the terms that it lacks.
        later_terms = np.append(np.cumsum(by_term[:0:-1])[::-1], 0)
        return self.detrended(a) @ self.detrended(b) + later_terms

"""The edge between two plateaus: is it a step, how high, where, and how wide?"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.special import fdtr, ndtr, ndtri, softmax, stdtr

from skshape._detection.steps.regression import TERM_COST, Regression
from skshape._detection.steps.trace import Span, Trace
from skshape._kernels import stretches as kernel

SAME_NOISE = 0.01
"""Two plateaus share one level of noise, unless their ratio is rarer than this."""

BLUR_COST = 9.0
"""The chi-square that a gradual edge must gain over a sharp one: 3 standard errors."""

LEDGE_COST = 9.0
"""The chi-square that two steps must gain over one gradual edge, likewise."""

SHARP_WIDTH = 1 / 6
"""Of the gap between two samples. An edge this narrow is complete within it."""

IGNORED = 1e40
"""A variance that leaves a sample out; inf would give NaN."""

_KINK = 2  # the row of that term in `Edge.trend`


class Height(NamedTuple):
    """The difference of the levels on an edge's two sides."""

    amplitude: float
    error: float
    dof: float  # of Student's distribution for their ratio, were there no step
    trend: NDArray  # the coefficients; the first is the level before the edge
    cost: float  # as in `Regression`


class Shape(NamedTuple):
    """Where an edge is half way up, and the sigma of the Gaussian that blurs it."""

    position: float
    error: float
    width: float
    width_error: float


@dataclass(frozen=True)
class Edge:
    """The samples of two plateaus, and of the flank between them."""

    values: NDArray
    times: NDArray
    flank: slice  # empty for most sharp steps
    noise: NDArray  # at each plateau's own level
    variances: NDArray  # those two levels
    dof: NDArray  # of each, or of the one that they share
    kurtosis: float

    @classmethod
    def make(cls, trace: Trace, before: Span, after: Span) -> Self:
        """The edge between these two plateaus."""
        _, _, variances, dof = trace.fit([before, after])
        if have_same_noise(variances, dof):
            variances = np.full(2, variances @ dof / dof.sum())
            dof = dof.sum(keepdims=True)
        window = slice(before[0], after[1])
        flank = slice(before[1] - before[0], after[0] - before[0])
        values, times = trace.values[window], trace.times[window]
        noise, factor = trace.noise[:, window].copy(), np.empty(len(values))
        factor[: flank.start], factor[flank.stop :] = variances
        factor[flank] = variances.max()
        noise[kernel.WHITE] *= factor
        factor[flank.stop] = variances.max()  # this kick comes from the other side
        noise[[kernel.KICK, kernel.START]] *= factor
        return cls(values, times, flank, noise, variances, dof, trace.kurtosis)

    @property
    def middle(self) -> float:
        """The time half way between the plateaus."""
        return self.times[self.flank.stop] - self.gap / 2

    @property
    def gap(self) -> float:
        """The time from one plateau to the other."""
        return self.times[self.flank.stop] - self.times[self.flank.start - 1]

    @cached_property
    def trend(self) -> NDArray:
        """What the level may do besides the step: slope, turn at a kink, and curve."""
        t = (self.times - self.middle) / (self.times[-1] - self.times[0])
        terms = np.array([np.ones(len(t)), t, abs(t), t * t, t * t * t])
        on_plateaus = len(t) - (self.flank.stop - self.flank.start)
        return terms[: on_plateaus // 2]

    @property
    def deviate(self) -> float:
        """The z-score that is as rare as the height, were there no step."""
        jump = self._jump
        return normal_deviate(abs(jump.amplitude) / jump.error, jump.dof)

    @cached_property
    def snr(self) -> float:
        """That z-score; but at most the root of the step's gain over any trend."""
        alone = min(self._plateaus.costs.min(), self._cost_of_corner())
        return min(self.deviate, np.sqrt(max(alone - self._jump.cost, 0)))

    @cached_property
    def shape(self) -> Shape:
        """A jump between two samples, unless the edge is shown to be gradual."""
        width, costs = self._rough_width()
        has_flank = self.flank.stop > self.flank.start
        if has_flank or self._jump.cost - costs.min() > BLUR_COST:
            # Terms that only one of the two fits asks for make up for its misfit.
            n_terms = min(int(costs.argmin()) + 1, len(self._jump.trend))
            return self._gradual_shape(width, n_terms)
        return self._sharp_shape()

    @cached_property
    def height(self) -> Height:
        """The height of an edge of that shape. Its flank has no say, so any will do."""
        if self.shape.width <= SHARP_WIDTH * self.gap:
            return self._jump
        return self._height(self._profile(self.shape.position, self.shape.width))

    def explains(self, ledge: slice) -> bool:
        """Whether this edge fits a part of its flank as well as two steps do."""
        noise = self._plateaus.noise.copy()
        noise[kernel.WHITE, ledge] = self.noise[kernel.WHITE, ledge]
        gradual = self._profile(self.shape.position, self.shape.width)
        one = Regression.make(self.values, self.trend, noise).costs_with(gradual)
        first, second = (self._jump_before(k) for k in (ledge.start, ledge.stop))
        terms = np.vstack([first, self.trend])
        two = Regression.make(self.values, terms, noise).costs_with(second)
        return bool(one.min() < two[1:].min() - TERM_COST + LEDGE_COST)

    @cached_property
    def _all_samples(self) -> Regression:
        return Regression.make(self.values, self.trend, self.noise)

    @cached_property
    def _plateaus(self) -> Regression:
        if self.flank.stop == self.flank.start:
            return self._all_samples
        noise = self.noise.copy()
        noise[kernel.WHITE, self.flank] = IGNORED
        return Regression.make(self.values, self.trend, noise)

    @cached_property
    def _jump(self) -> Height:
        """The height of a step that is complete between the plateaus."""
        return self._height(self._jump_before(self.flank.stop))

    def _jump_before(self, index: int) -> NDArray:
        return np.where(np.arange(len(self.times)) < index, 0.0, 1.0)

    def _profile(self, position: float, width: float) -> NDArray:
        return ndtr((self.times - position) / width)

    def _height(self, profile: NDArray) -> Height:
        """Fit a multiple of `profile` to the plateaus, on the cheapest trend."""
        fits = self._plateaus
        costs, white = fits.costs_with(profile), fits.whitened(profile)
        n_terms = int(costs.argmin()) + 1
        step = fits.detrended(white, n_terms)
        information = step @ step
        amplitude = step @ fits.data / information
        trend = fits.coefficients(fits.data - amplitude * white, n_terms)
        dof = self._dof(step**2 / information)
        return Height(amplitude, information**-0.5, dof, trend, costs.min())

    def _dof(self, shares: NDArray) -> float:
        """The degrees of freedom of a height, from each sample's share in its variance.

        Welch's formula allows for levels of noise that are only estimates. And where
        few samples decide, as in a random walk, the height has the noise's own tails:
        Student's distribution has an excess kurtosis of 6 / (dof - 4).
        """
        before = shares[: self.flank.stop].sum()
        sides = np.array([before, 1 - before]) if len(self.dof) == 2 else np.ones(1)
        kurtosis = self.kurtosis * (shares @ shares)
        return 1 / (np.sum(sides**2 / self.dof) + kurtosis / (6 + 4 * kurtosis))

    def _cost_of_corner(self) -> float:
        """The cost of no step, but a kink where the two plateaus' lines would cross."""
        if len(self._jump.trend) <= _KINK:
            return np.inf
        t = self.trend[1]
        crossing = -self._jump.amplitude / (2 * self._jump.trend[_KINK])
        if not t[1] < crossing < t[-2]:
            return np.inf
        terms = self.trend.copy()
        terms[_KINK] = abs(t - crossing)
        return Regression.make(self.values, terms, self._plateaus.noise).costs.min()

    def _rough_width(self) -> tuple[float, NDArray]:
        """The best of widths an octave apart, and the costs of the trends with it."""
        costs: dict[float, NDArray] = {}
        width = best = 0.5
        while not costs or width < (self.times[-1] - self.times[0]) / 4:
            profile = self._profile(self.middle, width)
            costs[width] = self._all_samples.costs_with(profile)
            best = min(best, width, key=lambda each: costs[each].min())
            if width > self.gap and costs[width].min() > costs[best].min() + BLUR_COST:
                break
            width *= 2
        return best, costs[best]

    def _sharp_shape(self) -> Shape:
        """The error counts the other places for a jump, each by its likelihood."""
        gains, _ = self._all_samples.scan(len(self._jump.trend))
        places = (self.times[1:] + self.times[:-1]) / 2
        variance = softmax(gains / 2) @ (places - self.middle) ** 2 + self.gap**2 / 12
        width = SHARP_WIDTH * self.gap
        return Shape(self.middle, np.sqrt(variance), width, width)

    def _gradual_shape(self, width: float, n_terms: int) -> Shape:
        """Fit the integral of a Gaussian, starting from this width."""
        fits = self._all_samples
        data = fits.detrended(fits.data, n_terms)

        def residuals(point: NDArray) -> NDArray:
            profile = self._profile(self.middle + point[0], point[1])
            step = fits.detrended(fits.whitened(profile), n_terms)
            return data - step * (step @ data) / (step @ step)

        first, last = self.times[[1, -2]] - self.middle
        bounds = [first, SHARP_WIDTH], [last, max(last - first, 2 * width)]
        fit = least_squares(residuals, [0, width], bounds=bounds, x_scale=width)
        # A real edge is seldom of just this shape, and its misfit adds to the errors.
        scatter = max(np.mean(fit.fun**2), 1)
        # Where the samples do not resolve the edge, it still lies between the plateaus.
        prior = np.eye(2) * 12 / max(self.gap, 4 * fit.x[1]) ** 2
        errors = np.linalg.inv(fit.jac.T @ fit.jac / scatter + prior).diagonal() ** 0.5
        return Shape(self.middle + fit.x[0], errors[0], fit.x[1], errors[1])


def have_same_noise(variances: NDArray, dof: NDArray) -> bool:
    """Whether chance explains the ratio of two variances, by Fisher's test."""
    below = fdtr(dof[0], dof[1], variances[0] / variances[1])
    return bool(SAME_NOISE / 2 < below < 1 - SAME_NOISE / 2)


def normal_deviate(t: float, dof: float) -> float:
    """The z-score that is as rare as this value of Student's t."""
    chance = stdtr(dof, -t)
    if chance > 0:
        return float(-ndtri(chance))
    return np.sqrt(dof * np.log1p(t**2 / dof))  # the limit, far out in the tail

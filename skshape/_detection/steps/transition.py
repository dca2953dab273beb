"""From one plateau to the next: is it a step, how high, where, and how wide?"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.special import fdtr, ndtr, ndtri, softmax, stdtr

from skshape._detection.steps import stretches as kernel
from skshape._detection.steps.regression import TERM_COST, Regression
from skshape._detection.steps.trace import Span, Trace

SAME_NOISE = 0.01
"""Two plateaus share one level of noise, unless their ratio is rarer than this."""

BLUR_COST = 9.0
"""The chi-square that a gradual edge must gain over a sharp one: 3 standard errors."""

LEDGE_COST = 9.0
"""The chi-square that two steps must gain over one gradual edge, likewise."""

SHARP_WIDTH = 1 / 6
"""Of the gap between two samples. An edge this narrow is complete within it."""

EDGE_DURATION = 4.0
"""In widths. An edge makes 95% of its rise within two widths of its middle."""

FIRST_WIDTH = 0.5
"""Samples. The narrowest gradual edge that is tried; a narrower one is like a jump."""

SAMPLES_PER_TERM = 2
"""A trend has at most one term for so many samples, so that it cannot fit them all."""

IGNORED = 1e40
"""A variance that leaves a sample out; inf would give NaN."""

_SLOPE, _KINK = 1, 2  # the rows of these terms in `Transition.trend`


class LevelFit(NamedTuple):
    """The fit of a step on a trend. `amplitude` is the difference of the levels."""

    amplitude: float
    error: float
    dof: float  # of Student's distribution for their ratio, were there no step
    trend: NDArray  # the coefficients; the first is the level before the edge
    cost: float  # as in `Regression`


class Geometry(NamedTuple):
    """Where an edge is half way up, and the sigma of the Gaussian that blurs it."""

    position: float
    error: float
    width: float
    width_error: float


@dataclass(frozen=True)
class Transition:
    """The samples of two plateaus, and those between them."""

    values: NDArray
    times: NDArray
    between: slice  # the samples on neither plateau; none for most sharp steps
    noise: NDArray  # as `Trace.noise`, times each plateau's own variance
    variances: NDArray  # the factors on `Trace.noise` for the two plateaus
    dof: NDArray  # of each variance; only one number if they are pooled
    kurtosis: float

    @classmethod
    def make(cls, trace: Trace, before: Span, after: Span) -> Self:
        """The transition from the plateau `before` to the plateau `after`."""
        _, _, variances, dof = trace.fit([before, after])
        if have_same_noise(variances, dof):
            variances = np.full(2, variances @ dof / dof.sum())
            dof = dof.sum(keepdims=True)
        window = slice(before[0], after[1])
        between = slice(before[1] - before[0], after[0] - before[0])
        values, times = trace.values[window], trace.times[window]
        noise, factor = trace.noise[:, window].copy(), np.empty(len(values))
        factor[: between.start], factor[between.stop :] = variances
        factor[between] = variances.max()
        noise[kernel.WHITE] *= factor
        # The slow noise's change into the second plateau begins outside it.
        factor[between.stop] = variances.max()
        noise[[kernel.KICK, kernel.START]] *= factor
        return cls(values, times, between, noise, variances, dof, trace.kurtosis)

    @property
    def middle(self) -> float:
        """The time half way between the plateaus."""
        return self.times[self.between.stop] - self.gap / 2

    @property
    def gap(self) -> float:
        """The time from one plateau to the other."""
        return self.times[self.between.stop] - self.times[self.between.start - 1]

    @cached_property
    def trend(self) -> NDArray:
        """What the level may do besides the step: slope, turn at a kink, and curve."""
        t = (self.times - self.middle) / (self.times[-1] - self.times[0])
        terms = np.array([np.ones(len(t)), t, abs(t), t * t, t * t * t])
        on_plateaus = len(t) - (self.between.stop - self.between.start)
        return terms[: on_plateaus // SAMPLES_PER_TERM]

    @property
    def z_score(self) -> float:
        """The z-score that is as rare as the amplitude, were there no step."""
        jump = self._sharp_fit
        return z_score_of_t(abs(jump.amplitude) / jump.error, jump.dof)

    @cached_property
    def snr(self) -> float:
        """The z-score, or less if a trend without a step fits nearly as well."""
        cost_without_step = min(self._plateaus.costs.min(), self._cost_of_corner())
        gain = max(cost_without_step - self._sharp_fit.cost, 0)
        return min(self.z_score, np.sqrt(gain))

    @cached_property
    def geometry(self) -> Geometry:
        """A jump between two samples, unless the edge is shown to be gradual."""
        width, costs = self._rough_width()
        gain_of_blur = self._sharp_fit.cost - costs.min()
        if not self._plateaus_touch() or gain_of_blur > BLUR_COST:
            # Take the shorter trend of the gradual fit's and the sharp one's: a term
            # that only one of them needs just makes up for its wrong width.
            n_terms = min(int(costs.argmin()) + 1, len(self._sharp_fit.trend))
            return self._gradual_geometry(width, n_terms)
        return self._sharp_geometry()

    @cached_property
    def level_fit(self) -> LevelFit:
        """The levels on the two sides, for an edge of the fitted geometry.

        Only the plateaus count, so it matters little whether the samples between them
        follow the integral of a Gaussian or some other curve.
        """
        if self.geometry.width <= SHARP_WIDTH * self.gap:
            return self._sharp_fit
        return self._fit_levels(
            self._profile(self.geometry.position, self.geometry.width)
        )

    def explains(self, ledge: slice) -> bool:
        """Whether one gradual edge fits the ledge as well as a jump at each end does.

        The ledge lies between the plateaus, and is fitted together with them.
        """
        noise = self._plateaus.noise.copy()
        noise[kernel.WHITE, ledge] = self.noise[kernel.WHITE, ledge]
        gradual = self._profile(self.geometry.position, self.geometry.width)
        fits = Regression.make(self.values, self.trend, noise)
        cost_of_one_edge = fits.costs_with(gradual).min()
        return bool(cost_of_one_edge < self._cost_of_jumps(ledge, noise) + LEDGE_COST)

    def _cost_of_jumps(self, ledge: slice, noise: NDArray) -> float:
        """The cost of a jump onto the ledge and one off it, on the cheapest trend."""
        onto, off = self._jump_before(ledge.start), self._jump_before(ledge.stop)
        # A regression takes one profile, so the other jump poses as the first term.
        terms = np.vstack([onto, self.trend])
        costs = Regression.make(self.values, terms, noise).costs_with(off)
        with_level = costs[1:]  # costs[0] has the jumps alone, with no constant term
        return with_level.min() - TERM_COST  # which was charged for that extra term

    def _plateaus_touch(self) -> bool:
        return self.between.stop == self.between.start

    @cached_property
    def _all_samples(self) -> Regression:
        return Regression.make(self.values, self.trend, self.noise)

    @cached_property
    def _plateaus(self) -> Regression:
        if self._plateaus_touch():
            return self._all_samples
        noise = self.noise.copy()
        noise[kernel.WHITE, self.between] = IGNORED
        return Regression.make(self.values, self.trend, noise)

    @cached_property
    def _sharp_fit(self) -> LevelFit:
        """The fit of a step that is complete between the plateaus."""
        return self._fit_levels(self._jump_before(self.between.stop))

    def _jump_before(self, index: int) -> NDArray:
        return np.where(np.arange(len(self.times)) < index, 0.0, 1.0)

    def _profile(self, position: float, width: float) -> NDArray:
        return ndtr((self.times - position) / width)

    def _fit_levels(self, profile: NDArray) -> LevelFit:
        """Fit a multiple of `profile` to the plateaus, on the cheapest trend."""
        fits = self._plateaus
        costs, whitened = fits.costs_with(profile), fits.whiten(profile)
        n_terms = int(costs.argmin()) + 1
        step = fits.detrended(whitened, n_terms)
        information = step @ step
        amplitude = step @ fits.data / information
        trend = fits.coefficients(fits.data - amplitude * whitened, n_terms)
        dof = self._dof(step**2 / information)
        return LevelFit(amplitude, information**-0.5, dof, trend, costs.min())

    def _dof(self, shares: NDArray) -> float:
        """The degrees of freedom of an amplitude, from the samples' shares in it.

        Welch's formula allows for levels of noise that are only estimates. And where
        few samples decide, as in a random walk, it has the noise's own tails:
        Student's distribution has an excess kurtosis of 6 / (dof - 4).
        """
        if len(self.dof) == 1:  # the plateaus share one level of noise
            sides = np.ones(1)
        else:
            before = shares[: self.between.stop].sum()
            sides = np.array([before, 1 - before])
        inverse_by_welch = np.sum(sides**2 / self.dof)
        kurtosis = self.kurtosis * (shares @ shares)
        inverse_by_tails = kurtosis / (6 + 4 * kurtosis)
        return 1 / (inverse_by_welch + inverse_by_tails)

    def _cost_of_corner(self) -> float:
        """The cost of no step, but a kink where the two plateaus' lines would cross."""
        if len(self._sharp_fit.trend) <= _KINK:
            return np.inf
        t = self.trend[_SLOPE]
        crossing = -self._sharp_fit.amplitude / (2 * self._sharp_fit.trend[_KINK])
        if not t[1] < crossing < t[-2]:
            return np.inf
        terms = self.trend.copy()
        terms[_KINK] = abs(t - crossing)
        return Regression.make(self.values, terms, self._plateaus.noise).costs.min()

    def _rough_width(self) -> tuple[float, NDArray]:
        """The best of widths an octave apart, and the costs of the trends with it."""
        widest = (self.times[-1] - self.times[0]) / EDGE_DURATION
        best_width, best_costs = FIRST_WIDTH, self._costs_at(FIRST_WIDTH)
        width = 2 * FIRST_WIDTH
        while width < widest:
            costs = self._costs_at(width)
            if costs.min() < best_costs.min():
                best_width, best_costs = width, costs
            is_clearly_worse = costs.min() > best_costs.min() + BLUR_COST
            if is_clearly_worse and width > self.gap:
                break
            width *= 2
        return best_width, best_costs

    def _costs_at(self, width: float) -> NDArray:
        """The cost of each trend, with an edge this wide between the plateaus."""
        return self._all_samples.costs_with(self._profile(self.middle, width))

    def _sharp_geometry(self) -> Geometry:
        """The error counts the other places for a jump, each by its likelihood."""
        gains, _ = self._all_samples.scan(len(self._sharp_fit.trend))
        places = (self.times[1:] + self.times[:-1]) / 2
        within_gap = self.gap**2 / 12  # the variance of a uniform distribution
        variance = softmax(gains / 2) @ (places - self.middle) ** 2 + within_gap
        width = SHARP_WIDTH * self.gap
        return Geometry(self.middle, np.sqrt(variance), width, width)

    def _gradual_geometry(self, width: float, n_terms: int) -> Geometry:
        """Fit the integral of a Gaussian, starting from this width."""
        fits = self._all_samples
        data = fits.detrended(fits.data, n_terms)

        def residuals(point: NDArray) -> NDArray:
            shift, trial_width = point
            profile = self._profile(self.middle + shift, trial_width)
            step = fits.detrended(fits.whiten(profile), n_terms)
            return data - step * (step @ data) / (step @ step)

        earliest, latest = self.times[[1, -2]] - self.middle
        widest = max(latest - earliest, 2 * width)  # always above the starting width
        bounds = [earliest, SHARP_WIDTH], [latest, widest]
        fit = least_squares(residuals, [0, width], bounds=bounds, x_scale=width)
        shift, width = fit.x
        # A real edge is seldom of just this shape, and its misfit adds to the errors.
        scatter = max(np.mean(fit.fun**2), 1)
        # Where the samples do not resolve the edge, it still lies between the plateaus.
        extent = max(self.gap, EDGE_DURATION * width)
        prior = np.eye(2) * 12 / extent**2  # 1 / variance of a uniform distribution
        errors = np.linalg.inv(fit.jac.T @ fit.jac / scatter + prior).diagonal() ** 0.5
        return Geometry(self.middle + shift, errors[0], width, errors[1])


def have_same_noise(variances: NDArray, dof: NDArray) -> bool:
    """Whether chance explains the ratio of two variances, by Fisher's test."""
    below = fdtr(dof[0], dof[1], variances[0] / variances[1])
    return bool(SAME_NOISE / 2 < below < 1 - SAME_NOISE / 2)


def z_score_of_t(t: float, dof: float) -> float:
    """The z-score that is as rare as this value of Student's t."""
    chance = stdtr(dof, -t)
    if chance > 0:
        return float(-ndtri(chance))
    return np.sqrt(dof * np.log1p(t**2 / dof))  # the limit, far out in the tail

"""Faint steps within plateaus, and the threshold that keeps the false alarms true."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr

from skshape._detection.steps.edge import Edge
from skshape._detection.steps.regression import Regression
from skshape._detection.steps.trace import Span, Trace
from skshape._kernels.stretches import whiten

LEVELS = np.geomspace(1, 38, 40)
"""The tabulated thresholds: from one that means nothing to the rarest float's."""

ROUGHNESSES = 2 * np.geomspace(2.0**-24, 1, 97)
"""Tabulated variances of a z-score's change from place to place; 2 is independence."""


EXCURSION = 0.25
"""The variance of the change that ends an excursion: half a standard error, squared."""

LAGS = 2 ** np.arange(11)
"""The lengths of an excursion that are tried, up to a colour's longest memory."""


class Trial(NamedTuple):
    """The best place for a step in a plateau."""

    cut: int
    snr: float
    tests: NDArray  # the independent tests that the search is worth, at each of LEVELS


@dataclass
class Splitter:
    """Cuts plateaus at their best steps, and remembers what it has tried."""

    trace: Trace
    shortest: int  # of the parts
    trials: dict[Span, Trial] = field(default_factory=dict)

    def split(self, plateaus: list[Span], false_alarms: float) -> list[Span]:
        """The plateaus, cut until none holds a step that reaches the threshold.

        Each cut makes new places to search, so the threshold is set anew each round.
        """
        while True:
            parts = self._cut(plateaus, self.threshold(plateaus, false_alarms))
            if len(parts) == len(plateaus):
                return plateaus
            plateaus = parts

    def split_at(self, plateaus: list[Span], threshold: float) -> list[Span]:
        """The same, for a fixed threshold."""
        while len(parts := self._cut(plateaus, threshold)) > len(plateaus):
            plateaus = parts
        return plateaus

    def threshold(self, plateaus: list[Span], false_alarms: float) -> float:
        """The snr that noise in these plateaus passes so often, with a given sign."""
        tests = np.sum([self._trial(span).tests for span in plateaus], axis=0)
        rarity = -log_ndtr(-LEVELS) - np.log(tests)  # nearly linear in the square
        rarity = np.maximum.accumulate(rarity)
        return float(np.sqrt(np.interp(-np.log(false_alarms), rarity, LEVELS**2)))

    def _cut(self, plateaus: list[Span], threshold: float) -> list[Span]:
        parts = []
        for start, stop in plateaus:
            cut, snr, _ = self._trial((start, stop))
            parts += (
                [(start, cut), (cut, stop)] if snr >= threshold else [(start, stop)]
            )
        return parts

    def _trial(self, span: Span) -> Trial:
        if span not in self.trials:
            self.trials[span] = best_cut(self.trace, span, self.shortest)
        return self.trials[span]


def best_cut(trace: Trace, span: Span, shortest: int) -> Trial:
    """The jump that gains most over a plateau's own level or line."""
    start, stop = span
    if stop - start < 2 * shortest:
        return Trial(start, 0.0, np.ones(len(LEVELS)))
    line = _line(trace, span)
    gains, roughness = line.scan()
    roughness = _without_jitter(roughness, line.noise)
    allowed = slice(shortest - 1, 1 - shortest)
    cut = start + shortest + int(gains[allowed].argmax())
    snr = Edge.make(trace, (start, cut), (cut, stop)).snr
    bins = ROUGHNESSES[:-1].searchsorted(roughness[allowed])
    counts = np.bincount(bins, minlength=len(ROUGHNESSES))
    return Trial(cut, snr, 1 + counts @ _TESTS_PER_PLACE)


def excess_kurtosis(trace: Trace, plateaus: list[Span]) -> float:
    """That of the whitened noise on the plateaus, less its standard error; or 0."""
    parts = []
    for span, variance in zip(plateaus, trace.fit(plateaus).variance, strict=True):
        line = _line(trace, span)
        parts.append(line.detrended(line.data) ** 2 / variance)
    squares = np.concatenate(parts)
    if squares.mean() < np.finfo(float).eps:  # what is left is only rounding
        return 0.0
    kurtosis = np.mean(squares**2) / np.mean(squares) ** 2 - 3
    return max(kurtosis - np.sqrt(24 / len(squares)), 0.0)


def _line(trace: Trace, span: Span) -> Regression:
    """A plateau on its level, and on its slope if it has one."""
    window = slice(*span)
    times = trace.times[window]
    terms = np.array([np.ones(len(times)), times - times[0]])
    if trace.fit([span]).slope[0] == 0:
        terms = terms[:1]
    return Regression.make(trace.values[window], terms, trace.noise[:, window])


def _without_jitter(roughness: NDArray, noise: NDArray) -> NDArray:
    """The variance of a z-score's change per place, over the length of an excursion.

    In correlated noise, most of its change from one place to the next is soon undone,
    and makes no new excursion. Its change over k places is that of a box k wide.
    """
    middle = noise.shape[1] // 2
    lags = LAGS[middle >= LAGS]
    start = max(middle - 2 * lags[-1], 0)
    noise = noise[:, start : middle + 2 * lags[-1]].copy()
    place = np.arange(noise.shape[1]) - (middle - start - lags[-1] // 2)
    boxes = np.where((place >= 0) & (place < lags[:, None]), 1.0, 0.0)
    variances = np.sum(whiten(boxes, noise) ** 2, axis=1)
    growth = np.maximum.accumulate(variances / variances[0])
    chosen = growth.searchsorted(EXCURSION / roughness).clip(1, len(lags) - 1)
    return roughness * growth[chosen] / lags[chosen]


def _tests_per_place() -> NDArray:
    """The share of an independent test that a place adds, by roughness and level.

    A z-score that wanders by a variance v from place to place starts a new excursion
    above z at the rate P(Z > z) nu(x) x^2 / 2, with x = z sqrt(v). Siegmund's factor
    nu, here in its usual approximation, allows for the places' being discrete.
    """
    half = np.outer(np.sqrt(ROUGHNESSES), LEVELS) / 2
    density = np.exp(-(half**2) / 2) / np.sqrt(2 * np.pi)
    nu = (ndtr(half) - 0.5) / half / (half * ndtr(half) + density)
    return 2 * half**2 * nu


_TESTS_PER_PLACE = _tests_per_place()

"""Faint steps within plateaus, and the threshold that keeps the false alarms true."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr

from skshape._detection.steps.regression import Regression
from skshape._detection.steps.stretches import whiten
from skshape._detection.steps.trace import Span, Trace
from skshape._detection.steps.transition import Transition

THRESHOLDS = np.geomspace(1, 38, 40)
"""The z-scores at which false alarms are tabulated.

Noise passes 1 all the time. Its chance to pass 38 is about the smallest positive float.
"""

ROUGHNESSES = 2 * np.geomspace(2.0**-24, 1, 97)
"""The roughnesses that are tabulated, four to an octave.

Roughness is the variance of the change in a jump's z-score when the jump is moved by
one sample. It is 2 for independent z-scores, and tiny within a long plateau.
"""

LASTING_CHANGE = 0.25
"""A variance. A z-score that has changed by half a standard error has moved on."""

LAGS = 2 ** np.arange(11)
"""Samples. The distances over which that change is sought: up to a colour's memory."""


class Trial(NamedTuple):
    """The best place for a step in a plateau."""

    cut: int
    snr: float
    tests: NDArray  # how many independent tests the search is worth, by THRESHOLDS


@dataclass
class Splitter:
    """Cuts plateaus at their best steps, and remembers what it has tried."""

    trace: Trace
    shortest: int  # the fewest samples that a cut may leave on each side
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
        """The plateaus, cut until none holds a step that reaches a fixed threshold."""
        while len(parts := self._cut(plateaus, threshold)) > len(plateaus):
            plateaus = parts
        return plateaus

    def threshold(self, plateaus: list[Span], false_alarms: float) -> float:
        """The snr that noise in these plateaus passes so often, with a given sign."""
        tests = np.sum([self._trial(span).tests for span in plateaus], axis=0)
        # Minus ln(false alarms), which is nearly linear in the threshold's square.
        rarity = -log_ndtr(-THRESHOLDS) - np.log(tests)
        rarity = np.maximum.accumulate(rarity)
        return float(np.sqrt(np.interp(-np.log(false_alarms), rarity, THRESHOLDS**2)))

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
        return Trial(start, 0.0, np.ones(len(THRESHOLDS)))
    line = _line(trace, span)
    gains, roughness = line.scan()
    roughness = _lasting_roughness(roughness, line.noise)
    # Place k lies after sample k. These leave `shortest` samples on each side.
    allowed = slice(shortest - 1, 1 - shortest)
    cut = start + shortest + int(gains[allowed].argmax())
    snr = Transition.make(trace, (start, cut), (cut, stop)).snr
    bins = ROUGHNESSES[:-1].searchsorted(roughness[allowed])
    counts = np.bincount(bins, minlength=len(ROUGHNESSES))
    return Trial(cut, snr, 1 + counts @ _TESTS_PER_PLACE)


def excess_kurtosis(trace: Trace, plateaus: list[Span]) -> float:
    """The whitened noise's excess kurtosis, less its standard error; at least 0."""
    parts = []
    for span, variance in zip(plateaus, trace.fit(plateaus).variance, strict=True):
        line = _line(trace, span)
        parts.append(line.detrended(line.data) ** 2 / variance)
    squares = np.concatenate(parts)
    if squares.mean() < np.finfo(float).eps:  # what is left is only rounding
        return 0.0
    kurtosis = np.mean(squares**2) / np.mean(squares) ** 2 - 3
    standard_error = np.sqrt(24 / len(squares))  # for normal noise
    return max(kurtosis - standard_error, 0.0)


def _line(trace: Trace, span: Span) -> Regression:
    """A plateau on its level, and on its slope if it has one."""
    window = slice(*span)
    times = trace.times[window]
    terms = np.array([np.ones(len(times)), times - times[0]])
    if trace.fit([span]).slope[0] == 0:
        terms = terms[:1]
    return Regression.make(trace.values[window], terms, trace.noise[:, window])


def _lasting_roughness(roughness: NDArray, noise: NDArray) -> NDArray:
    """The roughness at each place, without the changes that are soon undone.

    In correlated noise a z-score jitters from one place to the next, which makes no
    new false alarm. So its change is taken over the first lag at which the variance
    reaches `LASTING_CHANGE`, and shared among that lag's places. If 8 places change it
    only twice as much as one does, the roughness falls to 2/8. In white noise the
    variance grows as the lag does, and the roughness stays as it is.
    """
    lags = LAGS[noise.shape[1] // 2 >= LAGS]
    variances = _variances_of_change(noise, lags)
    growth = np.maximum.accumulate(variances / variances[0])
    first_lasting = growth.searchsorted(LASTING_CHANGE / roughness)
    chosen = first_lasting.clip(1, len(lags) - 1)  # lags[0] is the jitter itself
    return roughness * growth[chosen] / lags[chosen]


def _variances_of_change(noise: NDArray, lags: NDArray) -> NDArray:
    """How much a z-score changes over each lag, up to a factor that all lags share.

    Two jumps that lie k samples apart differ by a box k wide, so this is the squared
    norm of the whitened box. Boxes in the middle of the plateau stand for all places.
    """
    n_samples, longest = noise.shape[1], lags[-1]
    middle = n_samples // 2
    margin = 2 * longest  # holds the longest box, and the filter's response after it
    nearby = np.arange(max(middle - margin, 0), min(middle + margin, n_samples))
    box_start = middle - longest // 2
    is_in_box = (nearby >= box_start) & (nearby < box_start + lags[:, None])
    boxes = np.where(is_in_box, 1.0, 0.0)  # a row for each lag
    return np.sum(whiten(boxes, noise.take(nearby, axis=1)) ** 2, axis=1)


def _tests_per_place() -> NDArray:
    """The share of an independent test that a place adds, by roughness and threshold.

    A z-score of roughness v starts a new run of places above z, which is one false
    alarm, at the rate P(Z > z) nu(x) x^2 / 2, with x = z sqrt(v). Siegmund's factor
    nu, here in its usual approximation, allows for the places' being discrete.
    """
    half_x = np.outer(np.sqrt(ROUGHNESSES), THRESHOLDS) / 2
    density = np.exp(-(half_x**2) / 2) / np.sqrt(2 * np.pi)
    nu = (ndtr(half_x) - 0.5) / half_x / (half_x * ndtr(half_x) + density)
    return 2 * half_x**2 * nu


_TESTS_PER_PLACE = _tests_per_place()

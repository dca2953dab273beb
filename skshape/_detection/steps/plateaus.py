"""Which stretches of a signal are plateaus, and which are parts of a gradual edge?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.steps.trace import Span, Trace
from skshape._detection.steps.transition import Transition, have_same_noise

SHORTEST_PLATEAU = 3
"""Samples: the fewest that show both a level and the noise about it.

A stair may be this short. A tall pulse must outlast `trace.LONGEST_SPIKE` as well, or
it has been cut off before plateaus are sought.
"""

RESOLUTION = 2.0
"""In sigmas. Two equal edges that lie closer have only one steepest point."""

PLATEAU_WIDTHS = 4.0
"""In an edge's widths, from its middle: two to complete it, and two to stay level."""

WIDEST_EXPECTED = 2.0
"""In sigmas. The user's sigma is rough, so an edge up to this wide is as expected."""

GRADUAL_SHARE = 0.5
"""Of an edge's height, or of a jump in it. Slopes that rise less are just a trend."""

JUMP_STEEPNESS = 6.0
"""Times an edge's mean slope. Even a settling exponential starts no steeper."""

STEEPER = 2.0
"""An edge is so many times as steep as its plateaus; the pieces of a curve are not."""

LONGEST_EXTENSION = 2.0
"""Times the edge so far. Its stretches lengthen as it flattens, but only slowly."""

SMALL_SHARE = 0.15
"""Of an edge's height. A change this small, right beside the edge, is part of it."""

LONGEST_LEDGE = 0.5
"""Of the shorter plateau beside it. An edge with a longer ledge would not be abrupt."""

END_SAMPLES = 3
"""So many samples give the level at the end of a stretch, with less noise than one."""


def shortest_plateau(sigma: float) -> int:
    """The fewest samples that part two steps of this width."""
    return max(SHORTEST_PLATEAU, int(RESOLUTION * sigma))


def is_abrupt(width: float, time_to_end: float, sigma: float) -> bool:
    """Whether an edge is a step and no trend.

    `time_to_end` runs from its middle to the far end of its shorter plateau.
    """
    return bool(width < max(WIDEST_EXPECTED * sigma, time_to_end / PLATEAU_WIDTHS))


def find_plateaus(trace: Trace, spans: NDArray, sigma: float) -> list[Span]:
    """The stretches that are neither too short, nor a part of a gradual edge."""
    outline = Outline.make(trace, spans)
    is_plateau = np.diff(outline.spans)[:, 0] >= shortest_plateau(sigma)
    for first, last in outline.edges():
        if outline.is_step(first, last, sigma):
            is_plateau[first : last + 1] = False
    return [(start, stop) for start, stop in outline.spans[is_plateau].tolist()]


def without_needless_cuts(
    trace: Trace, plateaus: list[Span], threshold: float
) -> list[Span]:
    """The plateaus, joined where nothing parts them, so that their levels are exact."""
    kept = plateaus[:1]
    for after in plateaus[1:]:
        if are_one_level(trace, kept[-1], after, threshold):
            kept[-1] = (kept[-1][0], after[1])
        else:
            kept.append(after)
    return kept


def are_one_level(trace: Trace, before: Span, after: Span, threshold: float) -> bool:
    """Whether two plateaus touch, are flat, and differ in neither level nor noise."""
    lines = trace.fit([before, after])
    if before[1] < after[0] or lines.slope.any():
        return False
    if not have_same_noise(lines.variance, lines.dof):
        return False
    return Transition.make(trace, before, after).z_score < threshold


def without_ledges(trace: Trace, plateaus: list[Span]) -> list[Span]:
    """The plateaus, but for those that noise has made out of a gradual edge."""
    kept: list[Span] = []
    for after in plateaus:
        while len(kept) > 1 and is_ledge(trace, kept[-2], kept[-1], after):
            kept.pop()
        kept.append(after)
    return kept


def is_ledge(trace: Trace, before: Span, middle: Span, after: Span) -> bool:
    """Whether one gradual edge explains the middle plateau as well as two steps do."""
    shorter = min(before[1] - before[0], after[1] - after[0])
    if middle[1] - middle[0] > LONGEST_LEDGE * shorter:
        return False
    ledge = slice(middle[0] - before[0], middle[1] - before[0])
    return Transition.make(trace, before, after).explains(ledge)


def prevailing_slope(slopes: NDArray) -> float:
    """The slope that three quarters of the samples reach, in one direction; or 0."""
    lower_quartile, upper_quartile = np.quantile(slopes, [0.25, 0.75])
    if lower_quartile > 0:
        return lower_quartile
    if upper_quartile < 0:
        return upper_quartile
    return 0.0


@dataclass(frozen=True)
class Outline:
    """A signal's stretches, less the slope that prevails among them.

    An edge is given by the numbers of its `first` and its `last` stretch.
    """

    values: NDArray  # of all the samples
    spans: NDArray
    durations: NDArray
    slopes: NDArray

    @classmethod
    def make(cls, trace: Trace, spans: NDArray) -> Self:
        """Neighbours that are too short to have slopes of their own are joined."""
        is_short = spans[:, 1] - spans[:, 0] < SHORTEST_PLATEAU
        follows_short = np.r_[False, is_short[:-1]]
        starts = spans[~(is_short & follows_short), 0]
        stops = np.r_[starts[1:], len(trace)]
        spans = np.column_stack([starts, stops])
        slopes = trace.fit(spans).slope
        usual = prevailing_slope(np.repeat(slopes, stops - starts))
        durations = trace.times[stops - 1] - trace.times[starts] + 1
        return cls(trace.values - usual * trace.times, spans, durations, slopes - usual)

    def edges(self) -> Iterator[tuple[int, int]]:
        """The edge around each sloping stretch that is in no steeper one's edge."""
        steepest_first = np.argsort(-abs(self.slopes), kind="stable")
        sloping = steepest_first[self.slopes[steepest_first] != 0]
        covered: set[int] = set()
        for k in sloping.tolist():
            if k not in covered:
                first, last = self._edge_around(k)
                covered.update(range(first, last + 1))
                yield first, last

    def _edge_around(self, steepest: int) -> tuple[int, int]:
        """The first and the last stretch of the edge that is steepest in this one."""
        first = last = steepest
        while True:
            if self._extends_edge(last + 1, first, last):
                last += 1
            elif self._extends_edge(first - 1, first, last):
                first -= 1
            else:
                return first, last

    def is_step(self, first: int, last: int, sigma: float) -> bool:
        """Whether these stretches rise quickly, between two that last."""
        if first == 0 or last == len(self.spans) - 1:
            return False
        edge, sides = slice(first, last + 1), [first - 1, last + 1]
        steepness = abs(self.slopes[edge]).max()
        if steepness < STEEPER * abs(self.slopes[sides]).max():
            return False
        # The integral of a Gaussian that is this high and this steep has this width.
        width = abs(self._height(first, last)) / (np.sqrt(2 * np.pi) * steepness)
        time_to_end = self.durations[edge].sum() / 2 + self.durations[sides].min()
        return (
            is_abrupt(width, time_to_end, sigma)
            and self._rises_by_its_slopes(first, last)
            and self._has_no_steep_jump(first, last)
        )

    def _rises_by_its_slopes(self, first: int, last: int) -> bool:
        """Whether the slopes make up most of the edge's height.

        From 0 to 10, a ramp from 1 to 9 does. A drift from 0 to 2 and then a jump to 10
        does not: that is a sloping plateau before a sharp step.
        """
        edge, height = slice(first, last + 1), self._height(first, last)
        rise = self.slopes[edge] @ self.durations[edge] * np.sign(height)
        largest_change = max(abs(height), self._largest_jump(first, last))
        return bool(rise > GRADUAL_SHARE * largest_change)

    def _has_no_steep_jump(self, first: int, last: int) -> bool:
        """Whether the jumps at the stretches' ends could be parts of one smooth edge.

        An edge that rises by 10 in 100 samples has a mean slope of 0.1. A jump of 3 in
        it, over `END_SAMPLES`, is ten times as steep, and so a step of its own.
        """
        duration = self.durations[first : last + 1].sum()
        mean_slope = abs(self._height(first, last)) / duration
        slope_of_jump = self._largest_jump(first, last) / END_SAMPLES
        return bool(slope_of_jump < JUMP_STEEPNESS * mean_slope)

    def _extends_edge(self, k: int, first: int, last: int) -> bool:
        """Whether stretch k, which lies beside the edge, is where that flattens out."""
        if not 0 < k < len(self.spans) - 1:
            return False
        edge = slice(first, last + 1)
        if self.durations[k] > LONGEST_EXTENSION * self.durations[edge].sum():
            return False
        if abs(self.slopes[k]) > abs(self.slopes[edge]).max():
            return False
        return self._keeps_direction(k, first, last) and self._settles(k, first, last)

    def _keeps_direction(self, k: int, first: int, last: int) -> bool:
        """Whether stretch k goes the edge's way, or back by only a little.

        Beside an edge that rises by 10, it may fall by 1, but not by 2.
        """
        height = self._height(first, last)
        return bool(self._rise_along(k, height) > -SMALL_SHARE * abs(height))

    def _settles(self, k: int, first: int, last: int) -> bool:
        """Whether the level beyond stretch k moves little more than k itself does.

        After an edge of 10, let k rise by 1 more. If as many samples beyond it lie 1
        higher on average, the edge is settling. If they lie 5 higher, k is a stair.
        """
        start, stop = self.spans[k]
        length = stop - start
        if k > last:
            beyond = self.values[stop : stop + length]
        else:
            beyond = self.values[max(start - length, 0) : start]
        change_beyond = abs(beyond.mean() - self.values[start:stop].mean())
        height = self._height(first, last)
        own_rise = max(self._rise_along(k, height), 0)
        return bool(change_beyond < own_rise + SMALL_SHARE * abs(height))

    def _rise_along(self, k: int, height: float) -> float:
        """How far stretch k's slope takes it in the direction of an edge this high."""
        return self.slopes[k] * self.durations[k] * np.sign(height)

    def _height(self, first: int, last: int) -> float:
        """From the level just before the edge to that just after it, with its sign."""
        start, stop = self.spans[first, 0], self.spans[last, 1]
        return self._level_after(stop) - self._level_before(start)

    def _largest_jump(self, first: int, last: int) -> float:
        """The largest change of level across an end of any of the edge's stretches."""
        cuts = self.spans[first : last + 2, 0]  # their starts, and the next one's
        return max(abs(self._level_after(at) - self._level_before(at)) for at in cuts)

    def _level_before(self, index: int) -> float:
        """The mean of the few samples before this one; at the start, the first one."""
        stop = max(index, 1)
        return self.values[max(stop - END_SAMPLES, 0) : stop].mean()

    def _level_after(self, index: int) -> float:
        """The mean of the few samples from this one on; at the end, the last one."""
        start = min(index, len(self.values) - 1)
        return self.values[start : start + END_SAMPLES].mean()

"""Which stretches of a signal are plateaus, and which are parts of a gradual edge?"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.steps.edge import Edge, have_same_noise
from skshape._detection.steps.trace import Span, Trace

SHORTEST_PLATEAU = 3
"""Samples: the fewest that show both a level and the noise about it."""

RESOLUTION = 2.0
"""In sigmas. Two equal edges that lie closer have only one steepest point."""

PLATEAU_WIDTHS = 4.0
"""In an edge's widths. It is complete two from its middle, and must stay so as long."""

WIDEST_EXPECTED = 2.0
"""In sigmas. The user's sigma is rough, so an edge up to this wide is as expected."""

GRADUAL_SHARE = 0.5
"""Of an edge's height, or of a jump in it. Slopes that rise less are just a trend."""

JUMP_STEEPNESS = 6.0
"""Times an edge's mean slope. Even a settling exponential starts no steeper."""

STEEPER = 2.0
"""An edge is so many times as steep as its plateaus; the pieces of a curve are not."""

LONGEST_TAIL = 2.0
"""Times the edge so far. A tail's stretches lengthen as it flattens, but slowly."""

TAIL_SHARE = 0.15
"""Of an edge's height. A change this small, right beside the edge, is part of it."""

LONGEST_LEDGE = 0.5
"""Of the shorter plateau beside it. An edge with a longer ledge would not be abrupt."""

END_SAMPLES = 3
"""So many samples give the level at the end of a stretch, with less noise than one."""


def shortest_plateau(sigma: float) -> int:
    """The fewest samples that part two steps of this width."""
    return max(SHORTEST_PLATEAU, int(RESOLUTION * sigma))


def is_abrupt(width: float, room: float, sigma: float) -> bool:
    """Whether an edge is a step and no trend.

    `room` is the time from its middle to the far end of its shorter plateau.
    """
    return bool(width < max(WIDEST_EXPECTED * sigma, room / PLATEAU_WIDTHS))


def find_plateaus(trace: Trace, spans: NDArray, sigma: float) -> list[Span]:
    """The stretches that are neither too short, nor a part of a gradual edge."""
    outline = Outline.make(trace, spans)
    is_plateau = np.diff(outline.spans)[:, 0] >= shortest_plateau(sigma)
    is_judged = outline.slopes == 0
    for steepest in np.argsort(-abs(outline.slopes), kind="stable").tolist():
        if not is_judged[steepest]:
            first, last = outline.edge_around(steepest)
            is_judged[first : last + 1] = True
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
    return Edge.make(trace, before, after).deviate < threshold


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
    return Edge.make(trace, before, after).explains(ledge)


@dataclass(frozen=True)
class Outline:
    """A signal's stretches, less the slope that prevails among them."""

    values: NDArray  # of all the samples
    spans: NDArray
    durations: NDArray
    slopes: NDArray

    @classmethod
    def make(cls, trace: Trace, spans: NDArray) -> Self:
        """Neighbours that are too short to have slopes of their own are joined."""
        is_short = spans[:, 1] - spans[:, 0] < SHORTEST_PLATEAU
        starts = spans[~(is_short & np.r_[False, is_short[:-1]]), 0]
        stops = np.r_[starts[1:], len(trace)]
        spans = np.column_stack([starts, stops])
        slopes = trace.fit(spans).slope
        # A slope prevails if three quarters of the samples have at least that much.
        quartiles = np.quantile(np.repeat(slopes, stops - starts), [0.25, 0.75])
        usual = np.clip(0, *quartiles)
        durations = trace.times[stops - 1] - trace.times[starts] + 1
        return cls(trace.values - usual * trace.times, spans, durations, slopes - usual)

    def edge_around(self, steepest: int) -> tuple[int, int]:
        """The first and the last stretch of the edge that is steepest in this one."""
        first = last = steepest
        while True:
            if self._is_tail(last + 1, first, last):
                last += 1
            elif self._is_tail(first - 1, first, last):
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
        change = self._change(self.spans[first, 0], self.spans[last, 1])
        width = abs(change) / (np.sqrt(2 * np.pi) * steepness)
        room = self.durations[edge].sum() / 2 + self.durations[sides].min()
        return is_abrupt(width, room, sigma) and self._is_gradual(first, last, change)

    def _is_gradual(self, first: int, last: int, change: float) -> bool:
        """Whether their change is in their slopes, and not in jumps at their ends."""
        edge, cuts = slice(first, last + 1), self.spans[first : last + 2, 0]
        jump = max(abs(self._change(cut, cut)) for cut in cuts)
        rise = self.slopes[edge] @ self.durations[edge] * np.sign(change)
        if rise <= GRADUAL_SHARE * max(abs(change), jump):
            return False
        steepness_of_jump, duration = jump / END_SAMPLES, self.durations[edge].sum()
        return bool(steepness_of_jump * duration < JUMP_STEEPNESS * abs(change))

    def _change(self, start: int, stop: int) -> float:
        """From the level just before these samples to that just after them."""
        start, stop = max(start, 1), min(stop, len(self.values) - 1)
        before = self.values[max(start - END_SAMPLES, 0) : start]
        return self.values[stop : stop + END_SAMPLES].mean() - before.mean()

    def _is_tail(self, k: int, first: int, last: int) -> bool:
        """Whether stretch k carries on the edge beside it, with no new one beyond."""
        if not 0 < k < len(self.spans) - 1:
            return False
        if self.durations[k] > LONGEST_TAIL * self.durations[first : last + 1].sum():
            return False
        if abs(self.slopes[k]) > abs(self.slopes[first : last + 1]).max():
            return False
        start, stop = self.spans[k]
        if k > last:
            beyond = self.values[stop : 2 * stop - start]
        else:
            beyond = self.values[max(2 * start - stop, 0) : start]
        further = abs(beyond.mean() - self.values[start:stop].mean())
        change = self._change(self.spans[first, 0], self.spans[last, 1])
        rise = self.slopes[k] * self.durations[k] * np.sign(change)
        small = TAIL_SHARE * abs(change)
        return bool(rise > -small and further < max(rise, 0) + small)

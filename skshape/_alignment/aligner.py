"""What a fitted `PeakFeatures` does to records: it locates its peaks, and sums them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from skshape._alignment.landmarks import (
    BINS_PER_SIGMA,
    Landmarks,
    coarse_noise,
    landmarks_of,
)
from skshape._alignment.peaks import Columns, nudges
from skshape._alignment.sums import Recipe, Signals, stiffest
from skshape._alignment.votes import Span
from skshape._alignment.warp import Warps, align
from skshape._detection.pairs import pairs_within
from skshape._detection.pursuit.heights import COVER
from skshape._detection.query import Query
from skshape._detection.records.driver import load_stack, stacks_of
from skshape._detection.records.grid import Grid
from skshape._detection.records.loading import Loaded
from skshape._detection.records.record import CheckedRecord
from skshape._execution.threads import run

OWN_TOP = 2.0
"""Widths from a peak within which a landmark of the reference is that peak."""

FOR_STIFFNESS = 20
"""Records from which the baseline's stiffness is learned. Only their median counts."""

Result = TypeVar("Result")


class Located(NamedTuple):
    """Where some records have the peaks."""

    warps: Warps
    nudges: NDArray  # (records, peaks, ndim): of each peak, on top of its warp
    shifts: NDArray  # the two together


@dataclass(frozen=True)
class Aligner:
    """Lengths are in sigmas."""

    query: Query
    reference: Landmarks
    span: Span
    columns: Columns
    n_jobs: int | None

    @property
    def can_sum(self) -> bool:
        """Whether the records are signals, and the peaks have one form with a top."""
        shapes = self.query.shapes
        return shapes.ndim == 1 and shapes.is_bump and shapes.n_kinds == 1

    def locate(self, records: Sequence[CheckedRecord]) -> Located:
        """Where the records have the peaks."""
        return _joined(self._for_each_stack(records, self._locate))

    def locate_and_sum(
        self, records: Sequence[CheckedRecord], stiffness: float
    ) -> tuple[Located, NDArray]:
        """The same, and the areas in the records' units. Only if it `can_sum`."""

        def task(grid: Grid, loaded: Loaded) -> tuple[Located, NDArray]:
            located, count = self._locate(grid, loaded), len(self.columns.points)
            signals = self._on_reference(grid, loaded, located)
            areas = self._recipe(grid).areas(signals, stiffness)[:, :count]
            areas *= loaded.unit[:, None] * grid.sizes[-1] * records[0].step
            if loaded.samples.has_weights:
                areas[~self._has_data(grid, loaded, located)] = np.nan
            return located, areas

        located, areas = zip(*self._for_each_stack(records, task), strict=True)
        return _joined(located), np.vstack(areas)

    def learn_stiffness(self, records: Sequence[CheckedRecord]) -> float:
        """That of the baseline which suits these records. Only if it `can_sum`."""

        def task(grid: Grid, loaded: Loaded) -> NDArray:
            signals = self._on_reference(grid, loaded, self._locate(grid, loaded))
            return self._recipe(grid).misfits(signals)

        some = records[:: max(len(records) // FOR_STIFFNESS, 1)]
        return stiffest(np.vstack(self._for_each_stack(some, task)))

    def sources(self, located: Located, points: NDArray) -> NDArray:
        """Where each record has these points of the reference: (records, k, ndim).

        In a signal, a peak's own move fades toward the peaks beside it.
        """
        sources = points + located.warps.shifts(points)
        if points.shape[1] == 1 and len(self.columns.points):
            knots = np.r_[self.columns.points, self._others()][:, 0]
            order, moves = knots.argsort(), np.zeros(len(knots))
            for own, moved in zip(sources, located.nudges, strict=True):
                moves[: len(moved)] = moved[:, 0]
                own += np.interp(points, knots[order], moves[order])
        return sources

    def _for_each_stack(
        self, records: Sequence[CheckedRecord], task: Callable[[Grid, Loaded], Result]
    ) -> list[Result]:
        stacks, results = stacks_of(records), {}

        def work(stack: range, _workspace: object) -> None:
            results[stack] = task(
                *load_stack(self.query, records, stack, BINS_PER_SIGMA)
            )

        run(work, stacks, self.n_jobs)
        return [results[stack] for stack in stacks]

    def _locate(self, grid: Grid, loaded: Loaded) -> Located:
        marks = landmarks_of(self.query, grid, loaded)
        warps = align(marks, self.reference, self.span)
        moves = nudges(self.columns, warps, marks)
        return Located(warps, moves, warps.shifts(self.columns.points) + moves)

    def _others(self) -> NDArray:
        """The peaks that have no column. They must not add to those that have."""
        points, widths, ranges = self.columns
        reach = OWN_TOP * np.maximum(widths.max(axis=1), 1) + ranges
        _, own = pairs_within(points, reach, self.reference.points)
        return np.delete(self.reference.points, own, axis=0)

    def _to_bins(self, grid: Grid, points: NDArray) -> NDArray:
        """For a signal's points, in an array of any shape."""
        positions = np.zeros((points.size, 3))
        positions[:, -1] = points.ravel() * self.query.shapes.sigma[-1]
        return grid.to_bins(positions)[:, -1].reshape(points.shape)

    def _recipe(self, grid: Grid) -> Recipe:
        others, shapes = self._others(), self.query.shapes
        sigma = shapes.sigma[-1] / grid.sizes[-1]
        centers = self._to_bins(grid, np.r_[self.columns.points, others][:, 0])
        widths = sigma * np.r_[self.columns.widths[:, 0], np.ones(len(others))]
        length = len(grid.centers[-1])
        return Recipe(shapes, centers, widths, length, sigma, self.query.sign)

    def _on_reference(self, grid: Grid, loaded: Loaded, located: Located) -> Signals:
        """By straight lines between the samples that are present."""
        samples, points = loaded.samples, grid.centers[-1] / self.query.shapes.sigma[-1]
        sources = self.sources(located, points[:, None])[..., 0]
        values = self._to_bins(grid, sources)
        for k, own in enumerate(values):
            known = samples.weights[k, 0, 0] > 0 if samples.has_weights else slice(None)
            places, data = samples.locations[k, known], samples.values[k, 0, 0, known]
            own[:] = np.interp(own, places, data) if len(data) else 0
        stretch = np.maximum(np.gradient(sources, axis=1) / np.gradient(points), 0)
        zero = None if samples.zero is None else samples.zero[:, None]
        noise = coarse_noise(samples, self.query.shapes.sigma[-1] / grid.sizes[-1])
        return Signals(values, stretch, noise[:, None], zero)

    def _has_data(self, grid: Grid, loaded: Loaded, located: Located) -> NDArray:
        """Whether each record has a sample near each peak."""
        centers = (self.columns.points + located.shifts)[..., 0]
        reach, is_known = COVER * self.columns.widths[:, 0], loaded.samples.weights > 0
        counts = np.pad(is_known[:, 0, 0].cumsum(axis=1), ((0, 0), (1, 0)))
        first = self._to_bins(grid, centers - reach).clip(0, counts.shape[1] - 2)
        last = self._to_bins(grid, centers + reach).clip(0, counts.shape[1] - 2)
        before = np.take_along_axis(counts, np.floor(first).astype(int), axis=1)
        return (
            np.take_along_axis(counts, np.ceil(last).astype(int) + 1, axis=1) > before
        )


def _joined(parts: Sequence[Located]) -> Located:
    warps, moves, shifts = zip(*parts, strict=True)
    coefficients = np.concatenate([each.coefficients for each in warps])
    quality = np.concatenate([each.quality for each in warps])
    whole = Warps(warps[0].span, coefficients, quality)
    return Located(whole, np.concatenate(moves), np.concatenate(shifts))

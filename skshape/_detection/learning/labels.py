"""The lists that `TemplateDetector` takes: records, true positions and regions."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from skshape._detection.learning.misplaced import check_inside
from skshape._detection.records.frames import make_records
from skshape._detection.records.record import CheckedRecord
from skshape._validation.data import as_positions, is_table
from skshape._validation.parameters import check_positive
from skshape.metrics import match_positions

REJECTED_SHARE = 0.5
"""Of the tolerance, within which a rejected position speaks of a peak. A candidate in
a source's wing may be rejected while that source was never judged."""

LabelledRegion = NDArray | list[range] | None
"""A boolean mask, a range of indices for each axis, or None for the whole record."""


@dataclass(frozen=True)
class Labels:
    """What is known to be true of one record. Lengths are in the record's units."""

    record: CheckedRecord
    positions: NDArray  # of shape (k, ndim)
    tolerance: float  # how far from one of them a true detection may lie
    region: LabelledRegion  # the part that was labelled
    rejected: NDArray | None = None  # if given, the only positions that are false

    def judge(self, found: NDArray) -> tuple[NDArray, NDArray]:
        """Masks of the positions that are true, and of those that count at all.

        Each label makes at most one position true. A position that matches no label
        counts as false inside the labelled region, and does not count outside it; but
        where positions are rejected, only those that match one count as false.
        """
        _, matched = match_positions(self.positions, found, self.tolerance)
        is_true = np.isin(np.arange(len(found)), matched)
        if self.rejected is None:
            return is_true, is_true | self._is_in_region(found)
        reach = REJECTED_SHARE * self.tolerance
        others, is_judged = np.flatnonzero(~is_true), is_true.copy()
        _, matched = match_positions(self.rejected, found[others], reach)
        is_judged[others[matched]] = True
        return is_true, is_judged

    def outcomes(self, found: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """The hits, the misses and the false detections."""
        is_true, is_judged = self.judge(found)
        matched, _ = match_positions(self.positions, found, self.tolerance)
        misses = np.delete(self.positions, matched, axis=0)
        return found[is_true], misses, found[is_judged & ~is_true]

    def within(self, mask: NDArray) -> "Labels":
        """Those that lie in this mask of the data's shape."""
        whole = replace(self, region=mask)
        region = self.region
        if isinstance(region, list):
            region = np.zeros(mask.shape, bool)
            region[np.ix_(*self.region)] = True  # type: ignore[misc]
        rejected = self.rejected
        return replace(
            self,
            positions=self.positions[whole._is_in_region(self.positions)],
            region=mask if region is None else mask & region,
            rejected=None
            if rejected is None
            else rejected[whole._is_in_region(rejected)],
        )

    def indices(self, positions: NDArray) -> NDArray:
        """Those of the nearest samples."""
        return self.record.nearest(positions)

    def _is_in_region(self, positions: NDArray) -> NDArray:
        """Mask of the positions whose nearest sample lies in the labelled region."""
        if self.region is None:
            return np.ones(len(positions), bool)
        indices = self.indices(positions)
        if isinstance(self.region, np.ndarray):
            return self.region[tuple(indices.T)]
        is_in_span = [
            np.isin(indices[:, axis], span) for axis, span in enumerate(self.region)
        ]
        return np.all(is_in_span, axis=0)


def as_records(
    X: Any,
    noise: Any,
    coordinate: Any,
    ndim: int | None = None,
    baseline: Any = None,
    channel_axis: int | None = None,
    regions: Any = None,
) -> list[CheckedRecord]:
    """A record for each of X. All must have `ndim` axes, or as many as the first."""
    items = _as_items(X)
    noises, baselines = (
        _one_for_each(
            [each] * len(items) if np.isscalar(each) else each, len(items), name
        )
        for each, name in ((noise, "noise"), (baseline, "baseline"))
    )
    coordinates = _one_for_each(coordinate, len(items), "coordinate")
    labels = _one_for_each(regions, len(items), "regions")
    arrays = zip(items, noises, coordinates, baselines, labels, strict=True)
    records = [
        record
        for each in arrays
        for record in make_records(*each, channel_axis, name="Each of X")
    ]
    if len({len(record.channels) for record in records}) > 1:
        raise ValueError("Each of X must have the same number of channels.")
    if ndim is None:
        ndim = records[0].data.ndim
    odd_shapes = [record.data.shape for record in records if record.data.ndim != ndim]
    if odd_shapes:
        raise ValueError(
            f"Each of X must have {ndim} axes, like the first seen in fit; their "
            f"shapes include {odd_shapes[0]}. For one signal or image, pass "
            "[data]."
        )
    return records


def as_labels(
    records: list[CheckedRecord],
    y: Any,
    region: Any,
    tolerance: Any,
    rejected: Any = None,
) -> list[Labels]:
    """The labels of each record, from the arguments of `fit` or `score`."""
    if tolerance is None:
        raise ValueError(
            "Set tolerance to use true positions: how many samples away from one a "
            "detection may lie."
        )
    truths = _one_for_each(y, len(records), "y")
    regions = _one_for_each(region, len(records), "region")
    rejections = _one_for_each(rejected, len(records), "rejected")
    labels = []
    for k, record in enumerate(records):
        distance = record.from_length(tolerance, "tolerance")
        distance = check_positive(distance, "tolerance", zero=True)
        positions = as_true_positions(truths[k], record, f"y[{k}]")
        _check_inside(positions, record, f"y[{k}]", distance)
        labelled = _as_region(regions[k], record.data.shape)
        false = None
        if rejected is not None:
            given = [] if rejections[k] is None else rejections[k]
            false = as_true_positions(given, record, f"rejected[{k}]")
            _check_inside(false, record, f"rejected[{k}]", distance)
        labels.append(Labels(record, positions, distance, labelled, false))
    return labels


def _as_items(X: Any) -> Any:
    """X as a list or an array, each of whose items is a record's data."""
    if scipy.sparse.issparse(X):
        raise TypeError("X is sparse; dense data is needed. Use .toarray().")
    if hasattr(X, "iloc"):  # pandas
        items = X.to_numpy()
    elif isinstance(X, list | tuple) or hasattr(X, "ndim"):
        items = X
    else:
        items = np.asarray(X)
    if len(items) == 0 or np.ndim(items[0]) == 0:
        raise ValueError(
            "X must be a list of signals or images. Reshape your data: for one, pass "
            "[data]."
        )
    return items


def _one_for_each(values: Any, count: int, name: str) -> list[Any]:
    """The argument `name` as a list with an entry for each of `count` records."""
    if values is None:
        return [None] * count
    given = len(values) if hasattr(values, "__len__") else "no"
    if given != count:
        raise ValueError(
            f"{name} must be a list with an entry for each of the {count} in X; "
            f"it has {given} entries."
        )
    return list(values)


def as_true_positions(given: Any, record: CheckedRecord, name: str) -> NDArray:
    """One entry of y as an array of shape (k, ndim), in the record's units."""
    if np.isscalar(given):  # a signal's only event
        given = [given]
    if record.axis and len(given):
        on_coordinate = given["coordinate"] if is_table(given) else given
        given = record.axis.from_coordinate(on_coordinate)
    positions, ndim = as_positions(given, name), record.data.ndim
    if len(positions) and positions.shape[1] != ndim:
        raise ValueError(f"Each of y must have shape (k, {ndim}), like X's axes.")
    return positions.reshape(-1, ndim)


def _check_inside(
    positions: NDArray, record: CheckedRecord, name: str, tolerance: float
) -> None:
    """Raise if a true position lies where no detection could match it."""
    margin = tolerance + record.step
    check_inside(positions, record.extent, margin, name, record.data.shape)


def _as_region(region: Any, shape: tuple[int, ...]) -> LabelledRegion:
    """One entry of `region`. Axes for which it has no slice are taken whole."""
    if region is None:
        return None
    slices = region if isinstance(region, tuple) else (region,)
    if len(slices) <= len(shape) and all(_is_slice_of_indices(s) for s in slices):
        spans = [range(length) for length in shape]
        for axis, part in enumerate(slices):
            spans[axis] = spans[axis][part]
        return spans
    mask = np.asarray(region)
    if mask.dtype != bool or mask.shape != shape:
        raise ValueError(
            f"Each of region must be a boolean mask of its data's shape {shape}, "
            "slices of indices such as np.s_[100:200], or None."
        )
    return mask


def _is_slice_of_indices(part: Any) -> bool:
    """Whether this is a slice such as ``100:200``, and not one of floats or dates."""
    return isinstance(part, slice) and all(
        isinstance(end, Integral | None) for end in (part.start, part.stop, part.step)
    )

"""The lists that `TemplateDetector` takes: records, true positions and regions."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from skshape._detection.record import Record
from skshape._validation.data import as_positions, is_table
from skshape._validation.parameters import check_positive
from skshape.metrics import match_positions


def as_records(
    X: Any, noise: Any, coordinate: Any, ndim: int | None = None
) -> list[Record]:
    """A record for each of X; all have the same number of axes."""
    if scipy.sparse.issparse(X):
        raise TypeError("X is sparse; dense data is needed. Use .toarray().")
    items: Any = (
        X if isinstance(X, list | tuple) or hasattr(X, "ndim") else np.asarray(X)
    )
    items = items.to_numpy() if hasattr(items, "iloc") else items
    if not len(items) or np.ndim(items[0]) == 0:
        raise ValueError(
            "X must be a list of signals or images. Reshape your data: for one, pass "
            "[data]."
        )
    if np.isscalar(noise):
        noise = [noise] * len(items)
    extras = _each(noise, items, "noise"), _each(coordinate, items, "coordinate")
    records = [
        Record.make(*parts, "Each of X") for parts in zip(items, *extras, strict=True)
    ]
    ndim = ndim or records[0].data.ndim
    if any(record.data.ndim != ndim for record in records):
        raise ValueError(
            f"Each of X must have {ndim} axes, like the first seen in fit; their "
            f"shapes include {records[-1].data.shape}. For one signal or image, pass "
            "[data]."
        )
    return records


def _each(values: Any, records: Any, name: str) -> list[Any]:
    if values is None:
        return [None] * len(records)
    if not hasattr(values, "__len__") or len(values) != len(records):
        raise ValueError(
            f"{name} must be a list with an entry for each of the {len(records)} in X; "
            f"it has {len(values) if hasattr(values, '__len__') else 'no'} entries."
        )
    return list(values)


@dataclass(frozen=True)
class Labels:
    """What is known of one record. Positions are in that record's floats."""

    record: Record
    positions: NDArray
    tolerance: float
    region: Any  # a mask, a range for each axis, or None for all

    def judge(self, found: NDArray) -> tuple[NDArray, NDArray]:
        """Masks of the positions that are true, and of those that count at all."""
        matched = match_positions(self.positions, found, self.tolerance)[1]
        is_true = np.isin(np.arange(len(found)), matched)
        return is_true, is_true | self.covers(found)

    def covers(self, positions: NDArray) -> NDArray:
        """Mask of the positions in the labelled region."""
        if self.region is None:
            return np.ones(len(positions), bool)
        axis, last = self.record.axis, np.subtract(self.record.data.shape, 1)
        at = (
            np.round(axis.index(positions) if axis else positions)
            .astype(int)
            .clip(0, last)
        )
        if isinstance(self.region, np.ndarray):
            return self.region[tuple(at.T)]
        inside = [np.isin(k, span) for k, span in zip(at.T, self.region, strict=True)]
        return np.all(inside, axis=0)


def as_labels(
    records: list[Record], y: Any, region: Any, tolerance: Any
) -> list[Labels]:
    """The labels of each record."""
    if tolerance is None:
        raise ValueError(
            "Set tolerance to use true positions: how many samples away from one a "
            "detection may lie."
        )
    labels = []
    for k, (record, true, part) in enumerate(
        zip(
            records,
            _each(y, records, "y"),
            _each(region, records, "region"),
            strict=True,
        )
    ):
        distance = check_positive(
            record.length(tolerance, "tolerance"), "tolerance", zero=True
        )
        positions = _as_truth(true, record, f"y[{k}]", distance)
        labels.append(Labels(record, positions, distance, _as_region(part, record)))
    return labels


def _as_truth(true: Any, record: Record, name: str, tolerance: float) -> NDArray:
    if np.isscalar(true):  # a signal's only event
        true = [true]
    if record.axis and len(true):
        true = record.axis.points(true["coordinate"] if is_table(true) else true)
    positions, ndim = as_positions(true, name), record.data.ndim
    if len(positions) and positions.shape[1] != ndim:
        raise ValueError(f"Each of y must have shape (k, {ndim}), like X's axes.")
    positions = positions.reshape(-1, ndim)

    def are_outside(points: NDArray) -> NDArray:
        margin = tolerance + record.step
        return ((points < -margin) | (points > record.extent + margin)).any(axis=1)

    if are_outside(positions).any():
        cure = "Give them in samples, or on the coordinate if there is one."
        if not are_outside(positions[:, ::-1]).any():
            cure = "Their axes seem swapped: give (row, column), not (x, y)."
        raise ValueError(
            f"{are_outside(positions).sum()} positions in {name} lie outside its "
            f"data, of shape {record.data.shape}. {cure}"
        )
    return positions


def _as_region(region: Any, record: Record) -> Any:
    shape = record.data.shape
    if region is None:
        return None
    parts = region if isinstance(region, tuple) else (region,)
    if all(map(_is_span, parts)) and len(parts) <= len(shape):
        parts += (slice(None),) * (len(shape) - len(parts))
        return [range(n)[part] for part, n in zip(parts, shape, strict=True)]
    mask = np.asarray(region)
    if mask.dtype != bool or mask.shape != shape:
        raise ValueError(
            f"Each of region must be a boolean mask of its data's shape {shape}, "
            "slices of indices such as np.s_[100:200], or None."
        )
    return mask


def _is_span(part: Any) -> bool:
    return isinstance(part, slice) and all(
        isinstance(end, Integral | None) for end in (part.start, part.stop, part.step)
    )

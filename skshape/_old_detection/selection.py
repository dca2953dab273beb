"""Running the search on a record, and keeping the rows that the user asked for.

Rows have the fields of `rows.blank_rows`, in the record's units.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skshape._old_detection.bright import is_bright
from skshape._old_detection.grid import Gridded
from skshape._old_detection.options import Options
from skshape._old_detection.peaks import thin
from skshape._old_detection.query import Query
from skshape._old_detection.record import CheckedRecord
from skshape._old_detection.rows import Measured
from skshape._old_detection.tiling import search_tiles
from skshape._validation.parameters import SIGNS

CANDIDATE_SHARE = 0.5
"""The share of the noise threshold down to which candidates are listed, for "auto" or
a classifier to choose from. A true peak may be that faint; below it, most is noise."""

SHOULDER_WEIGHT = 0.3
"""The share of its height with which a candidate in another peak's wings competes
under `min_distance`. Most of that height is the other's, which it must not displace."""


def list_detections(
    options: Options, record: CheckedRecord, wants_model: bool = False
) -> Measured:
    """The rows that `detect` lists."""
    if options.is_auto:
        found = list_candidates(options, record, wants_model)
        return found._replace(rows=found.rows[is_accepted(found.rows, options, record)])
    distance = options.distance(record)
    found = search_grid(options, record, options.gridded(record), 1, wants_model)
    rows = _high_enough(found.rows, options)
    return found._replace(
        rows=_far_enough_apart(rows, abs(rows["amplitude"]), distance)
    )


def list_candidates(
    options: Options,
    record: CheckedRecord,
    wants_model: bool = False,
    wants_contrast: bool = False,
) -> Measured:
    """The rows within the user's limits, down to well below the noise threshold."""
    distance, gridded = options.distance(record), options.gridded(record)
    found = search_grid(
        options, record, gridded, CANDIDATE_SHARE, wants_model, wants_contrast
    )
    rows = _high_enough(found.rows, options)
    # A faint candidate's fitted amplitude is unsteady, so the filter's height decides.
    heights = rows["height"] * np.where(_is_shoulder(rows), SHOULDER_WEIGHT, 1)
    return found._replace(rows=_far_enough_apart(rows, heights, distance))


def is_accepted(rows: NDArray, options: Options, record: CheckedRecord) -> NDArray:
    """Mask of the rows that the rules of `detect` accept, without any learning."""
    if options.is_auto:
        return is_auto(rows, options, record)
    return rows["is_sure"]


def is_auto(rows: NDArray, options: Options, record: CheckedRecord) -> NDArray:
    """Mask of those that ``min_amplitude="auto"`` accepts."""
    is_fitted, accepted = ~rows["is_unfitted"], np.zeros(len(rows), bool)
    accepted[is_fitted] = is_bright(rows[is_fitted], options.distance(record))
    return accepted & ~_is_shoulder(rows)


def search_grid(
    options: Options,
    record: CheckedRecord,
    gridded: Gridded,
    threshold_share: float = 1,
    wants_model: bool = False,
    wants_contrast: bool = False,
) -> Measured:
    """All rows down to a share of the noise threshold, before the user's limits."""
    query = replace(
        make_query(options, record, gridded),
        is_step=options.is_step,
        threshold_share=threshold_share,
        wants_contrast=wants_contrast,
        wants_model=wants_model and not options.is_step,  # see `model.make_model`
    )
    return gridded.to_record(search_tiles(gridded.grid, query, options.n_jobs), record)


def make_query(options: Options, record: CheckedRecord, gridded: Gridded) -> Query:
    """What the options ask of this grid."""
    shapes = options.shapes(record, gridded.step)
    return Query(
        shapes=shapes,
        sign=SIGNS[options.sign],
        degree=options.background,
        false_alarms=options.false_alarms,
        size=_size_for_false_alarms(record, gridded, shapes.sigma),
    )


def _size_for_false_alarms(
    record: CheckedRecord, gridded: Gridded, sigma_in_bins: NDArray
) -> tuple[int, ...]:
    """The shape of the data in which noise can raise a false alarm.

    A binned signal may be mostly gaps, which raise none. Each of its samples counts
    for at most one sigma of the grid.
    """
    shape = gridded.grid.data.shape
    if record.axis is None:
        return shape
    covered = int(len(record.data) * max(sigma_in_bins[0], 1))
    return (min(shape[0], covered),)


def _high_enough(rows: NDArray, options: Options) -> NDArray:
    """The rows that reach `min_amplitude`, if that is a number."""
    if options.min_amplitude is None or options.is_auto:
        return rows
    return rows[abs(rows["amplitude"]) >= float(options.min_amplitude)]


def _is_shoulder(rows: NDArray) -> NDArray:
    """Mask of the high rows that may be only part of a greater peak."""
    return ((rows["significance"] > 1) & ~rows["is_sure"]) | rows["is_unfitted"]


def _far_enough_apart(rows: NDArray, heights: NDArray, distance: float) -> NDArray:
    """The rows that remain if, of those closer than `distance`, the highest wins."""
    if distance == 0:
        return rows
    return rows[thin(rows["position"], heights, distance)]

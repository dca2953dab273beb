"""The template that the records' own peaks have in common."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from skshape._detection.learning.labels import Labels
from skshape._detection.records.model import draw_peaks
from skshape._detection.records.options import Options
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.selection import list_detections
from skshape._validation.data import computed, copy_into
from skshape._validation.examples import common_shape

MOST_EXAMPLES = 500
"""Of each record. More would not make the template better."""

OWN_REACH = 2.0
"""Sigmas from an example within which a fitted peak is that example, or a part of
it."""

SPLINE_MARGIN = 4
"""Samples beyond a window, after which a cubic spline has forgotten its ends."""


def learn_template(
    options: Options, records: list[CheckedRecord], labels: list[Labels] | None
) -> NDArray:
    """The common shape at the true positions or, without labels, at the detections.

    Each example has the other peaks and the baseline taken off, and is moved to the
    middle of its window.
    """
    window, examples = options.drawn_templates(records[0])[0].shape, []
    each = [(k, channel) for k, own in enumerate(records) for channel in own.channels]
    for k, record in each:
        ((rows, model),) = list_detections(options, [record], wants_model=True)
        assert model is not None
        positions = rows["position"] if labels is None else labels[k].positions
        positions = positions[:: len(positions) // MOST_EXAMPLES + 1]
        unit = np.median(model.noise_factor) if records[k].others else 1
        if not unit > 0:  # a dead channel
            continue
        forms = draw_peaks(options, record, rows)
        residual = copy_into(np.empty(record.data.shape), computed(record.data))
        residual -= model.baseline + forms.sum(axis=0).reshape(residual.shape)
        reach = OWN_REACH * options.sigmas(record)
        for position in positions:
            distances = np.linalg.norm((rows["position"] - position) / reach, axis=1)
            own = forms[np.flatnonzero(distances < 1)]
            np.add.at(residual.reshape(-1), own.indices, own.data)
            examples.append(_centred(record, residual, position, window) / unit)
            np.subtract.at(residual.reshape(-1), own.indices, own.data)
    if not examples:
        raise ValueError('template="learned" has no example: give positions in y.')
    stamps = np.array(examples)
    # The template of dips points upwards, as the named ones do.
    if options.sign == "negative":
        stamps *= -1
    elif options.sign == "both":
        stamps[stamps[:, *(n // 2 for n in window)] < 0] *= -1
    return common_shape(stamps, np.arange(len(stamps)), len(window))


def _centred(
    record: CheckedRecord, values: NDArray, position: NDArray, window: tuple[int, ...]
) -> NDArray:
    """The values on a window around the position; NaN where there is none."""
    half = np.array(window) // 2
    offsets = np.moveaxis(np.indices(window), 0, -1) - half
    if record.axis:
        places, at = record.axis.values, position + record.step * offsets[:, 0]
        order = record.axis.order
        return np.interp(at, places[order], values[order], np.nan, np.nan)
    start = np.maximum(position - half - SPLINE_MARGIN, 0).astype(int)
    part = values[tuple(map(slice, start, start + window + 2 * SPLINE_MARGIN + 1))]
    at = np.moveaxis(offsets + position - start, -1, 0)
    stamp = map_coordinates(np.nan_to_num(part), at, mode="mirror")
    is_present = map_coordinates(np.isfinite(part), at, order=0)
    return np.where(is_present, stamp, np.nan)

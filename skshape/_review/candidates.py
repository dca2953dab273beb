"""The review of a search's candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from skshape._detection.learning.labels import as_true_positions
from skshape._detection.records import surroundings
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.selection import is_accepted, list_candidates
from skshape._review.cards import BATCH, Card, Subject, check_limit
from skshape._review.page import write_page
from skshape._review.pictures import encode
from skshape._validation.parameters import Sigma
from skshape.detection import TemplateDetector, cut_stamps
from skshape.io import Points
from skshape.io._contents import PathLike
from skshape.io._frames import Frame
from skshape.io._write import as_strings
from skshape.metrics import match_positions

SUREST_SHARE = 0.3
"""Of the real cards on a page: four or five, enough to show a kind of debris."""

DECIMALS = 2
"""Of a saved position, in samples. It only has to tell the candidate."""


class Candidates(NamedTuple):
    """Those of one or more records, with a row for each."""

    record: NDArray  # its number
    positions: NDArray  # in the record's units
    is_real: NDArray
    score: NDArray  # the probability or, if nothing was learned, the significance
    significance: NDArray
    amplitude: NDArray

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        """The rows of all."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: NDArray) -> "Candidates":
        """Only these."""
        return Candidates(*(column[rows] for column in self))


def write_review(
    path: PathLike,
    detector: TemplateDetector,
    records: list[CheckedRecord],
    labelled: Points | None,
    limit: int,
    names: dict[str, NDArray],
    subject: Subject,
    frames: Sequence[Frame] = (),
) -> str:
    """As `write_page`.

    `names` are columns with an entry for each record, and are saved beside each
    position. The `frames` are those of a file, whose own coordinate is then shown.
    """
    check_limit(limit)
    found, done = _search(detector, records), _earlier(records, labelled)
    found = found.take(by_doubt(found))
    unlabelled = np.flatnonzero(_is_new(found, done, detector, records))
    found = found.take(unlabelled[:limit])

    note = "p {:.2f}" if detector.feature_names_ else "S/N {:.1f}\u00d7"
    pictures, cards = _pictures(found, detector, records), []
    for row, k in enumerate(found.record):
        frame = frames[k] if frames else None
        where = _where(found.positions[row], records[k], frame, detector.sigma_)
        prefix = f"frame {k}, " if len(records) > 1 else ""
        detail = f"{prefix}{where}; height {found.amplitude[row]:.3g}"
        is_real, score = bool(found.is_real[row]), float(found.score[row])
        cards.append(Card(pictures[row], is_real, note.format(score), score, detail))
    listed = Candidates.join([found, done])
    for k, record in enumerate(records):
        own = listed.positions[listed.record == k]
        if record.axis:
            listed.positions[listed.record == k] = record.axis.to_index(own)
    columns = {name: each[listed.record] for name, each in names.items()}
    for axis, indices in enumerate(listed.positions.round(DECIMALS).T):
        columns[f"position_{axis}"] = indices
    return write_page(
        path,
        cards,
        columns,
        done.is_real,
        subject,
        n_unlabelled=len(unlabelled),
        marks_centre=True,
    )


def _where(
    position: NDArray, record: CheckedRecord, frame: Frame | None, sigma: Sigma
) -> str:
    """A card's place; of a signal, with the length that it shows to either side."""
    if len(position) > 1:
        *planes, y, x = position.round().astype(int).tolist()
        return "".join(f"plane {z}, " for z in planes) + f"y {y}, x {x}"
    at, reach = position, surroundings.window(record, sigma)[0] // 2 * record.step
    if record.axis:
        at = record.as_given(position)
    if frame:
        at, reach = frame.on_coordinate(at, reach)
    if at.dtype.kind in "mM":
        return f"{as_strings(at)[0]} \u00b1 {reach:.3g} s"
    return f"{at[0]:.7g} \u00b1 {reach:.3g}"


def by_doubt(found: Candidates) -> NDArray:
    """The rows. Real and bogus ones take turns, from where the two kinds meet.

    By their distance from the threshold alone, the many maxima of the noise would fill
    the first pages. Some of the real ones come from the other end: bright debris is
    never in doubt, and must be seen to be learned.
    """
    rank = np.lexsort([found.significance, found.score]).argsort()
    depth = np.empty(len(rank))
    depth[found.is_real] = np.minimum(
        rankdata(rank[found.is_real]) / (1 - SUREST_SHARE),
        rankdata(-rank[found.is_real]) / SUREST_SHARE,
    )
    depth[~found.is_real] = rankdata(-rank[~found.is_real])
    return np.argsort(depth, kind="stable")


def _search(detector: TemplateDetector, records: list[CheckedRecord]) -> Candidates:
    parts = []
    if detector.feature_names_:
        judged = [
            (found.rows, p, p >= detector.threshold)
            for _, found, p in detector._judge(records)
        ]
    else:
        options = detector._fitted_options()
        judged = [
            (rows, rows["significance"], is_accepted(rows, options, record))
            for (rows, _), record in zip(
                list_candidates(options, records), records, strict=True
            )
        ]
    for k, (rows, score, is_real) in enumerate(judged):
        number = np.full(len(rows), k)
        sizes = rows["significance"], rows["amplitude"]
        parts.append(Candidates(number, rows["position"], is_real, score, *sizes))
    return Candidates.join(parts)


def _earlier(records: list[CheckedRecord], labelled: Points | None) -> Candidates:
    """The positions that have a label already. They have no scores."""
    parts = []
    for is_real, lists in zip((True, False), labelled or (None, None), strict=True):
        if lists is not None and len(lists) != len(records):
            raise ValueError(
                f"labelled must have positions for each of the {len(records)} in X."
            )
        for k, record in enumerate(records):
            given = np.empty(0) if lists is None else lists[k]
            positions = as_true_positions(given, record, "labelled")
            number, verdict, unknown = (
                np.full(len(positions), value) for value in (k, is_real, np.nan)
            )
            parts.append(Candidates(number, positions, verdict, *[unknown] * 3))
    return Candidates.join(parts)


def _is_new(
    found: Candidates,
    done: Candidates,
    detector: TemplateDetector,
    records: list[CheckedRecord],
) -> NDArray:
    """Mask of the candidates that no label lies within a sigma of."""
    is_new = np.ones(len(found.record), bool)
    for k in np.unique(done.record):
        rows = np.flatnonzero(found.record == k)
        reach = np.max(records[k].from_length(detector.sigma_, "sigma"))
        known = done.positions[done.record == k]
        is_new[rows[match_positions(known, found.positions[rows], reach)[1]]] = False
    return is_new


def _pictures(
    found: Candidates, detector: TemplateDetector, records: list[CheckedRecord]
) -> NDArray:
    pictures = np.empty(len(found.record), object)
    for k in np.unique(found.record):
        rows = np.flatnonzero(found.record == k)
        window = surroundings.window(records[k], detector.sigma_)
        channels = [
            surroundings.in_order(channel, found.positions[rows])
            for channel in records[k].channels
        ]
        for start in range(0, len(rows), BATCH):
            batch = slice(start, start + BATCH)
            stamps = [cut_stamps(data, at[batch], window) for data, at in channels]
            pictures[rows[batch]] = encode(np.stack(stamps, axis=1))
    return pictures

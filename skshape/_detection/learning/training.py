"""Learning from labels how wide the peaks are, and which candidates are true."""

import warnings

import numpy as np
from numpy.typing import NDArray

from skshape._detection.learning.acceptance import Examples
from skshape._detection.learning.features import Units, describe, feature_names
from skshape._detection.learning.labels import Labels
from skshape._detection.learning.rules import RULES, accepted_by
from skshape._detection.peaks import joined, select
from skshape._detection.records.options import Options
from skshape._detection.records.scale import are_steps
from skshape._detection.records.selection import list_candidates

ENOUGH_WIDTHS = 10
"""True candidates after which no further record is searched to check sigma. If sigma
has to be corrected, each record that was searched so far is searched again."""

FEWEST_WIDTHS = 5
"""True candidates that it takes to overrule sigma: a median of fewer is unsteady."""

SIGMA_TOLERANCE = 0.5
"""The |ln(width / sigma)| up to which sigma is kept. Within that factor, 1.65, a filter
loses too little for a second search to pay."""

FEWEST_TRUE = 15
"""Labels from which the faintest says how faint a true peak may be."""

FEWEST_REJECTED = 3
"""False peaks below all the true ones, from which faintness itself counts as false."""

FAINTER = 0.8
"""Of the faintest true peak. What is less far below was rejected for another reason."""

LEAST_MATCHED_SHARE = 0.25
"""If fewer of the labels have a candidate, they are more likely in the wrong units or
order than merely faint, and the user is warned."""


def propose(options: Options, labels: list[Labels]) -> tuple[Options, list[NDArray]]:
    """The options with the sigma that the labels show, and each record's candidates.

    Sigma is checked on the first records only, so that few are searched twice.
    """
    candidates, stretches = _search_first_records(options, labels)
    first = labels[0].record
    has_fixed_width = are_steps(candidates[-1]) or bool(options.array_templates(first))
    if not has_fixed_width and _is_sigma_far_off(stretches):
        corrected = options.sigmas(first) * np.median(stretches)
        options, candidates = options.with_sigma(corrected, first), []
    others = [known.record for known in labels[len(candidates) :]]
    results = list_candidates(options, others, wants_contrast=True)
    return options, candidates + [found.rows for found in results]


def _search_first_records(
    options: Options, labels: list[Labels]
) -> tuple[list[NDArray], list[float]]:
    """The candidates of the first records, and each true one's width over sigma."""
    candidates = []
    stretches: list[float] = []
    for known in labels:
        rows = list_candidates(options, [known.record], wants_contrast=True)[0].rows
        candidates.append(rows)
        is_true, _ = known.judge(rows["position"])
        by_axis = rows["widths"][is_true & ~rows["is_unfitted"]] / options.sigmas(
            known.record
        )
        stretches.extend(np.exp(np.log(by_axis).mean(axis=1)))
        if len(stretches) >= ENOUGH_WIDTHS:
            break
    return candidates, stretches


def _is_sigma_far_off(stretches: list[float]) -> bool:
    """Whether the true candidates' widths, over sigma, show that it should change."""
    if len(stretches) < FEWEST_WIDTHS:
        return False
    return abs(np.log(np.median(stretches))) > SIGMA_TOLERANCE


def height_units(labels: list[Labels], candidates: list[NDArray]) -> Units:
    """The median height of the candidates that are true or, failing those, of all."""
    pairs = zip(labels, candidates, strict=True)
    is_true = np.concatenate(
        [known.judge(rows["position"])[0] for known, rows in pairs]
    )
    rows, n_channels = joined(*candidates), len(labels[0].record.channels)
    rows = select(rows, is_true) if is_true.any() else rows
    by_channel = np.ones(n_channels if n_channels > 1 else 0)
    if not len(rows):
        return Units(1.0, by_channel)
    if n_channels > 1:
        medians = np.median(np.nan_to_num(rows["channels"]["height"]), axis=0)
        by_channel = np.where(medians > 0, medians, np.inf)
    return Units(float(np.median(rows["height"])), by_channel)


def examples(
    options: Options, labels: list[Labels], candidates: list[NDArray], units: Units
) -> Examples:
    """Features, truth and rules' verdicts of all candidates."""
    pairs = list(zip(labels, candidates, strict=True))
    names = feature_names(len(units.by_channel))
    features = [
        describe(options, each.record, rows, names, units) for each, rows in pairs
    ]
    is_true, is_judged = np.hstack(
        [each.judge(rows["position"]) for each, rows in pairs]
    )
    accepted = {
        rule: np.concatenate(
            [accepted_by(rule, rows, options, each.record) for each, rows in pairs]
        )
        for rule in RULES
    }
    n_labels = sum(len(known.positions) for known in labels)
    if is_true.sum() < LEAST_MATCHED_SHARE * n_labels:
        warnings.warn(
            f"Only {is_true.sum()} of the true positions have a candidate within "
            "tolerance. Are they in samples and in array order, (row, column), and "
            "do sigma and sign suit them?",
            stacklevel=4,
        )
    return Examples(np.vstack(features), is_true, is_judged, accepted)


def least_true(labels: list[Labels], candidates: list[NDArray]) -> tuple[float, float]:
    """The height and the snr between the faintest true peak and the false ones below.

    A classifier mostly compares a peak with the brightest of its record, and so would
    list those of a record with only false ones. They are too faint by both measures,
    whereas another gain or more noise lowers only one. Both are 0 if the labels reject
    too few significant peaks to tell.
    """
    pairs = zip(labels, candidates, strict=True)
    is_true, is_judged = np.hstack(
        [each.judge(rows["position"]) for each, rows in pairs]
    )
    rows = joined(*candidates)
    sizes = np.column_stack([rows["height"], rows["snr"]])
    faintest = sizes[is_true].min(axis=0, initial=np.inf)
    is_below = is_judged & rows["is_sure"] & (sizes < FAINTER * faintest).all(axis=1)
    if is_true.sum() < FEWEST_TRUE or is_below.sum() < FEWEST_REJECTED:
        return 0.0, 0.0
    height, snr = np.sqrt(faintest * np.median(sizes[is_below], axis=0))
    return float(height), float(snr)

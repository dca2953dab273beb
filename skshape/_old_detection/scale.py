"""Finding a width to search at, where the user gives no sigma."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skshape._execution.tiles import plan_tiles
from skshape._old_detection.grid import on_coarse_grid
from skshape._old_detection.options import Options
from skshape._old_detection.record import CheckedRecord
from skshape._old_detection.selection import search_grid
from skshape._validation.data import computed

FALLBACK_SIGMA = 1.5
"""In samples, if no search finds anything: the width of a well-sampled spot or line."""

PART_SIZE = 2**18
"""Samples in a part that is searched at every width: an image of 512 by 512, which is
quick to search and usually holds many peaks."""

MOST_PARTS = 12
"""Parts that are tried, evenly spread over the records. It bounds the time that is
spent on data with nothing in them."""

MOST_ESTIMATES = 5
"""Parts with peaks whose median is taken: enough for two of them to be odd."""

WINDOW_LENGTH = 8.0
"""In sigmas. The widest trial is that at which one such window fills the data."""

TRUSTED_OCTAVES = 1
"""A trial speaks only for the peaks within this many octaves of its own width. The
others are nearer to another trial, which fits them better."""

LEAST_ARRAY_LENGTH = 4
"""In sigmas. It caps the sigma along an axis on which an array is flat, or nearly."""


def with_sigma_settled(options: Options, records: Sequence[CheckedRecord]) -> Options:
    """The options with a sigma: the user's, an array template's, or the data's."""
    if options.sigma is not None:
        return options
    first = records[0]
    arrays = options.array_templates(first)
    if arrays:
        sigmas = _sigmas_of_array(arrays[0]) * first.step
    elif options.is_step:  # that search measures each edge's width itself
        sigmas = np.array([first.step])
    else:
        sigmas = np.array([_sigma_of_records(options, records)])
    return options.with_sigma(sigmas, first)


def _sigmas_of_array(template: NDArray) -> NDArray:
    """On each axis, the sigma of the Gaussian whose slopes are as steep as the array's.

    For a Gaussian g, sum(g ** 2) / sum(slope ** 2) is 2 sigma ** 2.
    """
    heights = (template - template.flat[0]) / np.ptp(template)
    sigmas = []
    for axis, length in enumerate(template.shape):
        squared_slopes = np.sum(np.diff(heights, axis=axis) ** 2)
        divisor = 2 * squared_slopes if squared_slopes > 0 else 1
        sigma = np.sqrt(np.sum(heights**2) / divisor)
        sigmas.append(min(sigma, length / LEAST_ARRAY_LENGTH))
    return np.array(sigmas)


def _sigma_of_records(options: Options, records: Sequence[CheckedRecord]) -> float:
    """The median width in the first parts with peaks, up to one for each record."""
    wanted = min(len(records), MOST_ESTIMATES)
    estimates = []
    for part in _parts(records):
        sigma = _sigma_of_part(options, part)
        if sigma is not None:
            estimates.append(sigma)
        if len(estimates) == wanted:
            break
    if not estimates:
        return FALLBACK_SIGMA * records[0].step
    return float(np.median(estimates))


def _parts(records: Sequence[CheckedRecord]) -> Iterator[CheckedRecord]:
    """Parts of the records, in memory, that are small enough to search many times.

    A signal with a coordinate may be in any order, so it is never cut.
    """
    parts = []
    for record in records:
        no_margin = [1] * record.data.ndim
        regions = plan_tiles(record.data.shape, no_margin, PART_SIZE, edges=False)
        parts += [(record, region) for region in regions]
    stride = len(parts) // MOST_PARTS + 1
    for record, region in parts[::stride]:
        if record.axis:
            yield record
        else:
            noise = None if record.noise is None else computed(record.noise[region])
            yield CheckedRecord(computed(record.data[region]), noise)


def _sigma_of_part(options: Options, part: CheckedRecord) -> float | None:
    """The width of the most significant peaks; None if there are no peaks.

    The part is searched at widths an octave apart. The trial whose peaks have the most
    significance in all wins, and gives their median width.
    """
    trial_sigmas = _trial_sigmas(part)
    plain = replace(
        options,
        width=None,
        scales=(1,),
        min_amplitude=None,
        false_alarms=options.false_alarms / len(trial_sigmas),
    )
    best_sigma, best_support = None, 0.0
    for sigma in trial_sigmas:
        trial = plain.with_sigma(np.array([sigma]), part)
        rows = search_grid(trial, part, on_coarse_grid(part, sigma)).rows
        octaves, weights = _votes(rows, sigma)
        if weights.sum() > best_support:
            median = np.quantile(octaves, 0.5, weights=weights, method="inverted_cdf")
            best_sigma, best_support = float(sigma * 2**median), weights.sum()
    return best_sigma


def _trial_sigmas(part: CheckedRecord) -> NDArray:
    """1, 2, 4, ... samples in the record's units, to the octave nearest the widest."""
    widest = max(part.extent.min() / part.step / WINDOW_LENGTH, 1)
    return part.step * 2.0 ** np.arange(np.log2(widest) + 0.5)


def _votes(rows: NDArray, sigma: float) -> tuple[NDArray, NDArray]:
    """The widths that a trial found, in octaves from its sigma, and their weights."""
    if are_steps(rows):
        # Steps have no width to fit, only a window in which the best one shows best.
        return np.zeros(1), rows["significance"].max(keepdims=True)
    octaves = np.log2(rows["sigma"] / sigma)
    is_trusted = abs(octaves) < TRUSTED_OCTAVES
    return octaves, np.where(is_trusted, rows["significance"], 0)


def are_steps(rows: NDArray) -> bool:
    """Whether there are steps among the rows: those have no area."""
    return bool(np.isnan(rows["area"]).any())

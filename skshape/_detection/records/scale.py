"""Finding a width to search at, where the user gives no sigma."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._detection.neighbors import points_of
from skshape._detection.pairs import pairs_within
from skshape._detection.peaks import joined, select
from skshape._detection.records.driver import search_records
from skshape._detection.records.options import LEAST_EXTENT, Options
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.selection import runs_of_like
from skshape._execution.tiles import plan_tiles
from skshape._validation.data import computed

FALLBACK_SIGMA = 1.5
"""In samples, if no search finds anything: the width of a well-sampled spot or line."""

PART_SIZE = 2**18
"""Samples in a part that is searched at every width: an image of 512 by 512, which is
quick to search and usually holds many peaks."""

MOST_PARTS = 12
"""Parts that are tried, evenly spread over the records. It bounds the time that is
spent on data with nothing in them."""

FIRST_TRIAL = 1.25
"""In samples: the least sigma at which a lone sample is still no peak."""

BINS_PER_TRIAL_SIGMA = 2
"""The fewest on which a peak's width can be fitted."""

SURE = 2.5
"""The significance from which a peak earns a scale of its own."""

ENOUGH = 5.0
"""The significance beyond which a peak counts no more than another."""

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
        return _with_widths_of_peaks(options, records)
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


def _with_widths_of_peaks(
    options: Options, records: Sequence[CheckedRecord]
) -> Options:
    """Sigma is the usual width of the peaks, and each other width gets a scale."""
    first, parts = records[0], list(_parts(records))
    count = max(PART_SIZE // parts[0].data.size, 1) * len(first.channels)
    for start in range(0, len(parts), count):
        rows = _trusted_rows(options, parts[start : start + count])
        if len(rows):
            break
    else:
        return options.with_sigma(np.array([FALLBACK_SIGMA * first.step]), first)

    weights = (
        rows["significance"]
        if options.is_auto
        else np.minimum(rows["significance"], ENOUGH)
    )
    is_best = rows["filter"] == np.bincount(rows["filter"], weights).argmax()
    sigma = np.quantile(
        rows["sigma"][is_best], 0.5, weights=weights[is_best], method="inverted_cdf"
    )
    sigma = min(sigma, first.extent.min() / LEAST_EXTENT)
    settled = options.with_sigma(np.array([sigma]), first)
    if options.scales is not None or options.is_auto or are_steps(rows):
        return settled
    rows = _without_clumps(select(rows, rows["significance"] > SURE))
    octaves = np.round(np.log2(np.maximum(rows["sigma"], first.step) / sigma))
    others = set((2 ** octaves[abs(octaves) > TRUSTED_OCTAVES]).tolist())
    if not others:
        return settled
    return replace(settled, scales=sorted(others | set(settled.shapes(first).scales)))


def _parts(records: Sequence[CheckedRecord]) -> Iterator[CheckedRecord]:
    """Parts of the records, in memory, that are small enough to search many times.

    Each comes once for every channel. A signal with a coordinate may be in any order,
    so it is never cut.
    """
    parts = []
    for record in records:
        no_margin = [1] * record.data.ndim
        regions = plan_tiles(record.data.shape, no_margin, PART_SIZE, edges=False)
        parts += [(record, region) for region in regions]
    stride = len(parts) // MOST_PARTS + 1
    for record, region in parts[::stride]:
        for channel in record.channels:
            yield channel if channel.axis else _in_memory(channel, region)


def _in_memory(record: CheckedRecord, region: tuple[slice, ...]) -> CheckedRecord:
    layers: list[Any] = [a if a is None else computed(a) for a in record.layers(region)]
    data, noise, baseline, regions = layers
    return CheckedRecord(data, noise, None, baseline, regions)


def _trusted_rows(options: Options, parts: list[CheckedRecord]) -> NDArray:
    """The peaks that searches an octave apart find at about their own widths.

    The field "filter" numbers the trial of each.
    """
    tables, start = [], 0
    for run in runs_of_like(parts):
        trial_sigmas = _trial_sigmas(run[0])
        false_alarms = options.false_alarms / len(trial_sigmas) / len(parts)
        plain = replace(options, width=None, scales=(1,), false_alarms=false_alarms)
        for number, sigma in enumerate(trial_sigmas):
            query = plain.with_sigma(np.array([sigma]), run[0]).query(
                run[0], is_trial=True
            )
            rows, _ = search_records(
                query, run, options.n_jobs, None, BINS_PER_TRIAL_SIGMA
            )
            rows["filter"], rows["frame"] = number, rows["frame"] + start
            if query.shapes.has_step:  # it has no width, only a window that suits
                rows["sigma"], rows["area"] = sigma, np.nan
            tables.append(
                select(rows, abs(np.log2(rows["sigma"] / sigma)) < TRUSTED_OCTAVES)
            )
        start += len(run)
    return joined(*tables)


def _without_clumps(rows: NDArray) -> NDArray:
    """The peaks that are more than the blur of the narrower ones within them."""
    points = points_of(
        rows["frame"], rows["position"], 2 * rows["sigma"].max(initial=0)
    )
    wide, narrow = pairs_within(points, 2 * rows["sigma"], points)
    volumes = abs(rows["amplitude"]) * rows["widths"].prod(axis=1)
    is_part = rows["sigma"][narrow] < rows["sigma"][wide] / 2
    wide, narrow = wide[is_part], narrow[is_part]
    # Each trial may have found the same narrow peaks, so they are summed for each.
    explained = np.zeros((len(rows), rows["filter"].max(initial=0) + 1))
    np.add.at(explained, (wide, rows["filter"][narrow]), volumes[narrow])
    return select(rows, explained.max(axis=1) < volumes / 2)


def _trial_sigmas(part: CheckedRecord) -> NDArray:
    """An octave apart, in the record's units, to the one nearest the widest."""
    widest = max(part.extent.min() / part.step / WINDOW_LENGTH / FIRST_TRIAL, 1)
    return FIRST_TRIAL * part.step * 2.0 ** np.arange(np.log2(widest) + 0.5)


def are_steps(rows: NDArray) -> bool:
    """Whether there are steps among the rows: those have no area."""
    return bool(np.isnan(rows["area"]).any())

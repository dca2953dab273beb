"""The peaks that are too faint in each channel, and significant in all together."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, comb, ndtri

from skshape._detection.channels.table import channel_frames
from skshape._detection.noise import Noise, Templates
from skshape._detection.noise.bands import QUANTILE
from skshape._detection.noise.threshold import rice_threshold
from skshape._detection.peaks import select
from skshape._detection.pursuit.candidates import (
    as_peaks,
    between_samples,
    find_extremes,
    read_at,
)
from skshape._detection.pursuit.fit import Fitter
from skshape._detection.pursuit.rounds import is_new
from skshape._detection.pursuit.visibility import shows_in_the_data
from skshape._detection.query import Query
from skshape._detection.records.census import thinned

ROUGHER = 1.15
"""Times as rough as a channel's response, that the evidence of several is: the chi
field of Worsley (1994) has about as many more maxima."""

CLIP = 3.0
"""Noise levels at which responses are clipped, so that no few decide their mixtures."""

LEAST_VARIANCE = 0.01
"""Of the greatest. A channel that varies less is dead, and is not counted."""


def find_together(
    query: Query, templates: Templates, noise: Noise, fitter: Fitter, peaks: NDArray
) -> NDArray:
    """Those in the residual of these `peaks`, each in its strongest channel's frame.

    The evidence is the sum of the squares of the channels' responses, in noise levels.
    It is put as the normal deviate that noise passes as seldom.
    """
    n = query.n_channels
    usual = np.maximum(noise.usual_errors, np.finfo(np.float32).tiny).astype(np.float32)
    responses = noise.scaled / usual[..., None, None, None]
    responses = responses.reshape(-1, n, *responses.shape[1:])
    mixing, n_live = _unsharing(responses)
    threshold = rice_threshold(
        query.size,
        ROUGHER * _by_record(noise.levels.roughness, n).max(axis=1).reshape(-1, 3),
        query.false_alarms_per_filter * n,
    ).reshape(len(responses), -1)

    flat = responses.reshape(len(responses), n, -1)
    lengths = _lengths(query, mixing @ flat).reshape(responses[:, 0].shape)
    least = [
        np.interp(query.threshold_share * own, *_deviates(count, query.sign)[::-1])
        for own, count in zip(threshold, n_live.tolist(), strict=True)
    ]
    found = find_extremes(lengths, lengths, np.array(least))
    record, k, *index = np.unravel_index(found, lengths.shape)

    frames = channel_frames(record, n)
    at = np.column_stack([frames, np.column_stack(index).repeat(n, axis=0)])
    rows = as_peaks(noise, templates, at, k.repeat(n))
    read_at(noise, rows)
    z = _evidence(query, noise, fitter, rows, peaks).reshape(-1, n)
    length = _lengths(query, mixing[record] @ z[..., None])[:, 0]

    new = select(rows, n * np.arange(len(z)) + _sizes(query, z).argmax(axis=1))
    for count in np.unique(n_live[record]).tolist():
        own = n_live[record] == count
        new["significance"][own] = np.interp(length[own], *_deviates(count, query.sign))
    new["significance"] /= threshold[record, k]
    layer = record * lengths.shape[1] + k
    new["position"] = between_samples(
        lengths.reshape(-1, *lengths.shape[2:]), np.column_stack([layer, *index])
    )
    new["fit_snr"] = np.maximum(length, 1)
    new["sigma_error"] = 1 / new["fit_snr"]
    new["error"] = np.sqrt(2) * new["widths"] / new["fit_snr"][:, None]
    new["fit_noise"], new["shape_probability"] = new["noise"], 1
    new["is_true"] = new["is_sure"] = new["significance"] >= 1
    return select(new, new["significance"] >= query.threshold_share)


def _by_record(values: NDArray, n_channels: int) -> NDArray:
    return values.reshape(-1, n_channels, *values.shape[1:])


def _sizes(query: Query, z: NDArray) -> NDArray:
    """What each response says for a peak of the sign that was asked for."""
    return np.maximum(query.sign * z, 0) if query.sign else abs(z)


def _lengths(query: Query, z: NDArray) -> NDArray:
    """The root of the evidence of responses (records, channels, places)."""
    sizes = _sizes(query, z)
    return np.sqrt(np.einsum("rcp,rcp->rp", sizes, sizes))


def _unsharing(responses: NDArray) -> tuple[NDArray, NDArray]:
    """For each record, a matrix by which noise that its channels share counts once.

    It leaves no mixture of them with a variance above 1. Also returns the number of the
    channels that vary.
    """
    first = responses[:, :, 0].reshape(*responses.shape[:2], -1)
    some = first[..., thinned(first.shape[-1])].clip(-CLIP, CLIP).astype(float)
    products = some @ some.swapaxes(1, 2)
    squares = np.diagonal(products, axis1=1, axis2=2)
    is_live = squares > LEAST_VARIANCE * squares.max(axis=1, keepdims=True)
    scales = np.where(is_live, 1 / np.sqrt(np.where(is_live, squares, 1)), 0)
    _, axes = np.linalg.eigh(products * scales[:, None] * scales[..., None])
    # Faint peaks are shared too, but they hardly move a low quantile.
    some *= scales[..., None]
    of_one = np.quantile(abs(some), QUANTILE, axis=-1).max(axis=1, keepdims=True)
    spreads = np.quantile(abs(axes.swapaxes(1, 2) @ some), QUANTILE, axis=-1)
    shrunk = axes / np.maximum(spreads / np.where(of_one > 0, of_one, 1), 1)[:, None]
    mixing = shrunk @ axes.swapaxes(1, 2)
    return mixing.astype(np.float32), np.maximum(is_live.sum(axis=1), 1)


def _evidence(
    query: Query, noise: Noise, fitter: Fitter, rows: NDArray, peaks: NDArray
) -> NDArray:
    """Each row's response as a normal deviate; 0 if it is a part of something else.

    A channel has itself refused what is beyond its threshold, as an edge or a spike.
    """
    normal = noise.threshold[rows["frame"], rows["filter"]]
    share = rows["snr"] / rows["threshold"]
    rows["baseline"] = fitter.background_at(rows)
    is_counted = is_new(fitter, rows, peaks)
    if not query.wants_doubtful:
        is_high = share > 1
        is_counted[is_high] &= shows_in_the_data(
            fitter.samples, fitter.shapes, select(rows, is_high)
        )
    return np.where(is_counted, np.sign(rows["height"]) * normal * share.clip(max=1), 0)


@lru_cache(16)
def _deviates(n_channels: int, sign: int) -> tuple[NDArray, NDArray]:
    """Roots of the evidence, and the normal deviates that are passed as seldom.

    With one sign, each channel adds to the chi-square only half the time.
    """
    lengths = np.linspace(np.sqrt(n_channels) / 2, np.sqrt(n_channels) + 20, 200)
    counts = np.arange(1, n_channels + 1)
    if sign:
        shares = comb(n_channels, counts) / 2.0**n_channels
        tails = chdtrc(counts, lengths[:, None] ** 2) @ shares
    else:  # the threshold allows for both signs already
        tails = chdtrc(n_channels, lengths**2) / 2
    return lengths, -ndtri(np.minimum(tails, 1 / 2))

"""Where a peak might be: the extremes of the filters' responses."""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.pairs import pairs_within
from skshape._old_detection.filtering import Filter
from skshape._old_detection.noise import Noise
from skshape._old_detection.peaks import greedy, joined, mask_of, peak_table, select
from skshape._old_detection.query import Query

SAME_HEIGHT = 0.3
"""A candidate within this share of a tried one's height, at its place, is that one."""

BEYOND_DOUBT = 4.0
"""Times the threshold, from which a candidate that was dropped gets a second try."""

SIDELOBE_SHARE = 0.3
"""A candidate waits if this share of its height may be another's sidelobe."""

REJECTED_SHARE = 0.7
"""It is given up if this share may be the sidelobe of something that is no peak."""

UNASKED_WEIGHT = 0.5
"""What a candidate of the sign that was not asked for counts against a rival. In a
crowd a hollow responds as strongly as the peaks that make it, and they must win."""


def extremes(noise: Noise, threshold_share: float = 1) -> NDArray:
    """The maxima and minima beyond a share of the threshold, as peaks."""
    found = [peak_table(0, noise.residual.ndim)]
    for response in noise.responses:
        at, matched = response.extremes(threshold_share), response.filter
        if not len(at):
            continue
        reading = noise.read(response, at)
        new = peak_table(*at.shape)
        new["position"], new["kind"] = at, matched.kind
        new["scale"], new["log_width"] = matched.scale, np.log(matched.scale)
        new["amplitude"] = new["height"] = reading.amplitude
        new["snr"] = abs(reading.amplitude) / reading.error
        new["threshold"], new["needs_fit"] = reading.threshold, True
        # A candidate still swells its own noise level, so the bar is not yet widened.
        found.append(select(new, new["snr"] > threshold_share * response.threshold))
    return joined(*found)


def is_trough(new: NDArray, noise: Noise, query: Query) -> NDArray:
    """Whether each candidate is only the hollow between the members of a crowd.

    That is one of the sign that was not asked for, unless the crowd itself has it.
    """
    if not noise.is_crowd:
        return np.zeros(len(new), bool)
    is_like_crowd = np.sign(new["height"]) == noise.texture.side
    return ~query.is_asked_for(new["height"]) & ~is_like_crowd


def has_a_try_left(new: NDArray, tried: NDArray, sigma: NDArray) -> NDArray:
    """Whether each candidate is new, or is due a second try."""
    i, j = pairs_within(
        new["position"] / sigma, new["scale"], tried["position"] / sigma
    )
    is_same = abs(new["height"][i] / tried["height"][j] - 1) < SAME_HEIGHT
    tries = np.bincount(i[is_same], minlength=len(new))
    most_tries = np.where(new["snr"] > BEYOND_DOUBT * new["threshold"], 2, 1)
    return tries < most_tries


def is_found_already(new: NDArray, peaks: NDArray, sigma: NDArray) -> NDArray:
    """Whether each candidate lies within a sigma of a peak of its sign."""
    points, known = new["position"] / sigma, peaks["position"] / sigma
    i, j = pairs_within(points, np.ones(len(new)), known)
    return mask_of(i[new["height"][i] * peaks["height"][j] > 0], len(new))


def is_sidelobe_of(new: NDArray, rejected: NDArray, noise: Noise) -> NDArray:
    """Whether each candidate is only the filter's sidelobe of a greater extreme.

    The `rejected` extremes are no peaks. They stay in the residual, so it is no
    use to wait for them to be taken off.
    """
    is_sidelobe = np.zeros(len(new), bool)
    if not len(new) or not len(rejected):
        return is_sidelobe
    for matched in (response.filter for response in noise.responses):
        own = np.flatnonzero(_is_from(new, matched))
        causes = select(rejected, _is_from(rejected, matched))
        i, j, share = _explained_shares(matched, causes, select(new, own))
        is_greater = abs(causes["height"][i]) > abs(new["height"][own[j]])
        is_sidelobe[own[j[is_greater & (share > REJECTED_SHARE)]]] = True
    return is_sidelobe


def without_sidelobes(new: NDArray, noise: Noise, query: Query) -> NDArray:
    """The candidates that no greater one may have caused. The others have to wait.

    A filter answers a peak with a dip to either side, and a dip with two peaks. Of such
    rivals the greater goes first, and in doubt the one that is asked for.
    """
    if len(new) < 2:
        return new
    filters = [response.filter for response in noise.responses]
    first, second = _rivals(new, filters, query.shapes.reach)
    size = np.empty(len(new))  # the height in noise that is the same everywhere
    for matched in filters:
        own = _is_from(new, matched)
        size[own] = abs(new["height"][own]) / matched.spread

    rank = np.where(query.is_asked_for(new["height"]), size, UNASKED_WEIGHT * size)
    return select(new, greedy(first, second, rank))


def _is_from(new: NDArray, matched: Filter) -> NDArray:
    """Whether each candidate was found by this filter."""
    return (new["kind"] == matched.kind) & (new["scale"] == matched.scale)


def _rivals(
    new: NDArray, filters: list[Filter], reach: NDArray
) -> tuple[NDArray, NDArray]:
    """Pairs of candidates of which the first may have caused the second.

    Either they have opposite signs within a window, or a filter's sidelobes say so.
    """
    points, height = new["position"] / reach, new["height"]
    i, j = pairs_within(points, new["scale"], points)
    opposite = np.array([i, j])[:, height[i] * height[j] < 0]
    pairs, everyone = [opposite, opposite[::-1]], np.arange(len(new))
    for matched in filters:
        own = np.flatnonzero(_is_from(new, matched))
        both_ways = [(own, everyone), (everyone, own)]
        for causes, effects in both_ways[:1] if len(own) == len(new) else both_ways:
            cause, effect, share = _explained_shares(
                matched, select(new, causes), select(new, effects)
            )
            pair = np.array([causes[cause], effects[effect]])
            pairs.append(pair[:, share > SIDELOBE_SHARE])
    first, second = np.hstack(pairs)
    return first, second


def _explained_shares(
    matched: Filter, causes: NDArray, effects: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Pairs in the filter's reach, and the share of effect j that is i's sidelobe."""
    half = np.array(matched.kernel.shape) // 2
    source, target = causes["position"].astype(int), effects["position"].astype(int)
    i, j = pairs_within(source / half, np.ones(len(source)), target / half)
    sidelobe = matched.sidelobes[tuple((target[j] - source[i] + half).T)]
    return i, j, sidelobe * causes["height"][i] / effects["height"][j]

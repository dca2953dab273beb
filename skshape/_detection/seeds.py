"""Which extremes of the response deserve a fit as new peaks."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import map_coordinates
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from skshape._detection.profile import Profile
from skshape._detection.table import pairs_within

# Two maxima are one broad or flat-topped peak unless the data sags between them by
# this share of the lower one.
_SAG = 0.1
# An extreme of the wanted sign counts this much more: dense peaks leave troughs.
_FAVOR = 1.25
# Near a fitted peak, a new one must be this many times the misfit in its core.
_OVER_MISFIT = 1.5


def choose_seeds(
    extremes: NDArray,
    peaks: NDArray,
    data: NDArray,
    residual: NDArray,
    profile: Profile,
    sign: int,
) -> NDArray:
    """The extremes that are not the echo of another, nor the misfit of a peak."""
    usable = ~_is_misfit(extremes, peaks, data, profile) & ~_is_echo(
        extremes, profile, sign
    )
    seeds = extremes[usable]
    seeds = seeds[~_is_found_at_another_scale(seeds, profile)]
    return _merge_plateaus(seeds, residual, profile) if profile.is_bump else seeds


def _is_misfit(
    extremes: NDArray, peaks: NDArray, data: NDArray, profile: Profile
) -> NDArray:
    """In the core of a fitted peak, no greater than what is left there, or its wing."""
    window = profile.window_in_cores * peaks["span"]
    i, j, distance = pairs_within(peaks, extremes, profile.core, 5 * window)
    near, height = extremes[j], abs(extremes["amplitude"][j])
    inside = distance < 1.2 * peaks["span"][i]
    misfit = np.maximum(peaks["misfit"], profile.precision * abs(peaks["amplitude"]))
    np.maximum.at(misfit, i[inside], height[inside])
    fading = np.maximum(distance / (1.5 * window[i]), 1) ** 2
    explained = inside | (height < _OVER_MISFIT * misfit[i] / fading)

    if profile.is_bump:  # the data bulge at a peak, even on a flank; a wing is hollow
        step = near["position"] - peaks["position"][i]
        step *= (
            near["width"] / np.linalg.norm(step / profile.sigma, axis=1).clip(1e-9)
        )[:, None]
        before, at, after = _along(
            data, near["position"] - step, near["position"] + step, [0, 0.5, 1]
        )
        hollow = np.sign(near["amplitude"]) * ((before + after) / 2 - at)
        explained |= (distance < 1.5 * window[i]) & (
            hollow > height / 4 + 4 * near["noise"]
        )
    return np.isin(np.arange(len(extremes)), j[explained])


def _along(data: NDArray, start: NDArray, stop: NDArray, shares: ArrayLike) -> NDArray:
    """For each share, the data that far along each line from `start` to `stop`."""
    path = start.T[:, None] + (stop - start).T[:, None] * np.reshape(shares, (-1, 1))
    return map_coordinates(data, path, order=1, mode="nearest")


def _is_echo(extremes: NDArray, profile: Profile, sign: int) -> NDArray:
    """Possibly the filter's sidelobe of a greater extreme; a later round will tell."""
    i, j, distance = pairs_within(
        extremes, extremes, profile.reach, 4 * extremes["width"]
    )
    response, scale = extremes["response"], extremes["width"]
    height = abs(response) * np.where(sign * response > 0, _FAVOR, 1)
    share = np.where(response[i] * response[j] < 0, 1, min(1.3 * profile.sidelobe, 1))
    share = np.maximum(share * (distance < 1.5 * scale[i]), 0.02)
    rejected = np.zeros(len(extremes), bool)
    rejected[
        j[((scale[i] <= scale[j]) | (share <= 0.02)) & (height[j] < share * height[i])]
    ] = True
    return rejected


def _is_found_at_another_scale(seeds: NDArray, profile: Profile) -> NDArray:
    """The more significant scale wins; once that is beyond doubt, the finer does."""
    i, j, _ = pairs_within(seeds, seeds, profile.core, 1.5 * seeds["width"])
    certainty, scale = (
        np.minimum(seeds["snr"] / seeds["threshold"], 1.5),
        seeds["width"],
    )
    i, j = i[scale[i] > scale[j]], j[scale[i] > scale[j]]
    rejected = np.zeros(len(seeds), bool)
    rejected[i[certainty[i] <= certainty[j]]] = True
    rejected[j[~rejected[i]]] = True
    return rejected


def _merge_plateaus(seeds: NDArray, data: NDArray, profile: Profile) -> NDArray:
    """One seed, of free width, for each group of them with no sag between."""
    i, j, _ = pairs_within(seeds, seeds, profile.reach, 2.5 * seeds["width"])
    sign, height = np.sign(seeds["response"]), abs(seeds["amplitude"])
    i, j = i[(i < j) & (sign[i] == sign[j])], j[(i < j) & (sign[i] == sign[j])]
    start, stop = seeds["position"][i], seeds["position"][j]

    ends = _along(data, start, stop, [0, 0.05, 0.1, 0.9, 0.95, 1]).mean(axis=0)
    sag = sign[i] * (
        ends - _along(data, start, stop, np.linspace(0.3, 0.7, 7)).mean(axis=0)
    )
    joined = sag < _SAG * np.minimum(height[i], height[j])
    joined |= np.linalg.norm((stop - start) / profile.core, axis=1) < seeds["width"][i]
    graph = coo_array((joined[joined], (i[joined], j[joined])), shape=(len(seeds),) * 2)
    _, group = connected_components(graph, directed=False)

    order = np.lexsort((-seeds["snr"], group))
    merged, size = (
        seeds[order[np.unique(group[order], return_index=True)[1]]],
        np.bincount(group),
    )
    for axis, values in enumerate(seeds["position"].T):
        merged["position"][:, axis] = np.bincount(group, values) / size
    offsets = (seeds["position"] - merged["position"][group]) / profile.sigma
    radius = np.sqrt(np.bincount(group, (offsets**2).sum(axis=1)) / size)
    broad = radius > 0.7 * merged["width"]
    merged["width"] = np.hypot(merged["width"], radius * broad)
    merged["free"] |= broad
    return merged

"""Which extremes of the response deserve a fit as new peaks."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import map_coordinates
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from skshape._detection.fitting import FLANK, Fitter
from skshape._detection.look import Look
from skshape._detection.profile import Profile
from skshape._detection.table import pairs_within

# Two maxima are one broad or flat-topped peak unless the data sags between them by
# this share of the lower one.
_SAG = 0.1
# An extreme of the wanted sign counts this much more: dense peaks leave troughs.
_FAVOR = 1.25
# Within four windows of a peak, its wings can make a response of this share.
_FAR_ECHO = 0.02
# Near a fitted peak, a new one must be this many times the misfit in its core,
# and as many times its halo.
_OVER_MISFIT = 1.5


def choose_seeds(
    extremes: NDArray, peaks: NDArray, residual: NDArray, fitter: Fitter, look: Look
) -> NDArray:
    """The extremes that are not the echo of another, nor the misfit of a peak."""
    profile = fitter.profile
    seeds = extremes[~_is_misfit(extremes, peaks, fitter, look)]
    seeds = _best_scales(seeds[~_is_echo(seeds, fitter)], profile)
    return _merge_plateaus(seeds, residual, profile) if profile.is_bump else seeds


def _is_misfit(
    extremes: NDArray, peaks: NDArray, fitter: Fitter, look: Look
) -> NDArray:
    """In the core of a fitted peak, no greater than what is left there, or its wing."""
    profile = fitter.profile
    window = profile.window_in_cores * peaks["span"]
    reach = np.maximum(5 * peaks["width"] / peaks["span"], 2)  # a spike has no wings
    i, j, distance = pairs_within(peaks, extremes, profile.core, reach * window)
    near, height = extremes[j], abs(extremes["amplitude"][j])
    inside, away = distance < 1.2 * peaks["span"][i], distance / (1.5 * window[i])
    misfit = np.maximum(peaks["misfit"], profile.precision * abs(peaks["amplitude"]))
    np.maximum.at(misfit, i[inside], height[inside])
    explained = inside | (height < _OVER_MISFIT * misfit[i] / away.clip(1) ** 2)

    if profile.is_bump:
        k = np.flatnonzero(~inside & (away < 1))
        explained[k] = _is_wing(
            near[k], peaks[i[k]], distance[k], explained[k], fitter, look
        )
    return np.isin(np.arange(len(extremes)), j[explained])


def _is_wing(
    near: NDArray,
    peaks: NDArray,
    cores: NDArray,
    is_small: NDArray,
    fitter: Fitter,
    look: Look,
) -> NDArray:
    """Whether each extreme, so many `cores` from the peak in its row, is its wing.

    A neighbour makes the data bulge, or even rise again. A wing is hollow, and is
    much the same on all sides of its peak.
    """
    at, noise = near["position"], near["noise"]
    height, sign = abs(near["amplitude"]), np.sign(near["amplitude"])
    step = at - peaks["position"]
    sigmas = np.linalg.norm(step / fitter.profile.sigma, axis=1)
    step *= (near["width"] / sigmas)[:, None]
    inner, level, outer = sign * _along(fitter.data, at - step, at + step, [0, 0.5, 1])
    is_hollow = (inner + outer) / 2 - level > height / 4 + 4 * noise
    rises = (level - inner > height / 10 + 4 * noise) & (sign * peaks["amplitude"] > 0)

    ring = _OVER_MISFIT * sign * look.around(peaks["position"], near) / noise
    is_halo = (ring > 1) & (near["snr"] - ring < look.seed_share * near["threshold"])
    if fitter.data.ndim == 1:  # the line may have a satellite on either side
        is_halo &= level < inner
    # Close by, the extreme is still needed, to free the peak's width.
    is_halo &= peaks["free"] | (cores > FLANK * peaks["span"])
    return (is_small & ~rises) | is_hollow | is_halo


def _along(data: NDArray, start: NDArray, stop: NDArray, shares: ArrayLike) -> NDArray:
    """For each share, the data that far along each line from `start` to `stop`."""
    path = start.T[:, None] + (stop - start).T[:, None] * np.reshape(shares, (-1, 1))
    return map_coordinates(data, path, order=1, mode="nearest")


def _is_echo(extremes: NDArray, fitter: Fitter) -> NDArray:
    """Possibly the filter's sidelobe of a greater extreme; a later round will tell."""
    profile, sign = fitter.profile, fitter.sign
    i, j, distance = pairs_within(
        extremes, extremes, profile.reach, 4 * extremes["width"]
    )
    response, scale = extremes["response"], extremes["width"]
    height = abs(response) * np.where(sign * response > 0, _FAVOR, 1)
    opposite = response[i] * response[j] < 0
    beside = (distance < 1.5 * scale[i]) & (scale[i] <= scale[j])
    share = beside * np.where(opposite, 1, min(1.3 * profile.sidelobe, 1))
    echo = height[j] < np.maximum(share, _FAR_ECHO) * height[i]

    # A peak that an edge or a gap cuts can respond less than its own sidelobe does.
    rivals = beside & opposite & (scale[i] == scale[j])
    rivals &= np.maximum(height[i], height[j]) < 3 * np.minimum(height[i], height[j])
    is_cut, misfit = np.zeros(len(extremes), bool), np.full(len(extremes), np.inf)
    rows = np.unique(i[rivals])
    is_cut[rows] = _is_cut(extremes[rows], fitter.data, profile)
    rivals &= is_cut[i] | is_cut[j]
    rows = np.unique(i[rivals])
    misfit[rows] = fitter.misfit_alone(extremes[rows])
    echo[rivals] = misfit[j[rivals]] > misfit[i[rivals]]
    return np.isin(np.arange(len(extremes)), j[echo])


def _is_cut(extremes: NDArray, data: NDArray, profile: Profile) -> NDArray:
    """Whether an edge or a gap takes a good part of each window, along some axis."""
    reach = extremes["width"][:, None, None] * np.diag(profile.reach)
    steps = np.linspace(-1, 1, 9).reshape(-1, 1, 1, 1) * reach
    points = np.moveaxis(extremes["position"][:, None] + steps, -1, 0)
    missing = np.isnan(map_coordinates(data, points, order=0, cval=np.nan))
    return missing.sum(axis=0).max(axis=1) >= 2


def _best_scales(seeds: NDArray, profile: Profile) -> NDArray:
    """One seed for what shows at several scales: the most significant.

    Beyond doubt the finer one is taken, for it may be one of a pair; if the coarser
    is the more significant, its width is fitted.
    """
    if len(np.unique(seeds["width"])) < 2:
        return seeds
    i, j, _ = pairs_within(seeds, seeds, profile.core, 1.5 * seeds["width"])
    excess, scale = seeds["snr"] / seeds["threshold"], seeds["width"]
    coarse, fine = i[scale[i] > scale[j]], j[scale[i] > scale[j]]
    keep = np.ones(len(seeds), bool)
    keep[coarse[np.minimum(excess[coarse], 1.5) <= excess[fine]]] = False
    keep[fine[keep[coarse]]] = False
    seeds["free"][fine[excess[coarse] > 1.1 * excess[fine]]] = True
    return seeds[keep]


def _merge_plateaus(seeds: NDArray, data: NDArray, profile: Profile) -> NDArray:
    """One seed, of free width, for each group of them with no sag between."""
    i, j, _ = pairs_within(seeds, seeds, profile.reach, 2.5 * seeds["width"])
    sign, height = np.sign(seeds["response"]), abs(seeds["amplitude"])
    i, j = i[(i < j) & (sign[i] == sign[j])], j[(i < j) & (sign[i] == sign[j])]
    start, stop = seeds["position"][i], seeds["position"][j]

    count = int(np.clip(4 * profile.sigma.max(), 4, 24))  # points in a fifth of a line
    shares = np.linspace([0, 0.3, 0.5, 0.9], [0.1, 0.5, 0.7, 1], count)
    levels = _along(data, start, stop, shares.T).reshape(4, count, len(i)).mean(axis=1)
    sag = sign[i] * (np.array([0.5, -0.5, -0.5, 0.5]) @ levels)

    # Where noise leaves it in doubt, near maxima are one peak and far ones are two.
    cores = np.linalg.norm((stop - start) / profile.core, axis=1) / seeds["width"][i]
    n_samples = np.clip(np.linalg.norm(stop - start, axis=1) / 7, 1, count)
    doubt = seeds["noise"][i] / np.sqrt(n_samples) * np.where(cores < 1.7, 1, -0.7)
    joined = (cores < 1) | (sag < _SAG * np.minimum(height[i], height[j]) + doubt)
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

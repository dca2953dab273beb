"""Where a peak might be: the extremes of the filters' responses."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection import constants
from skshape._detection.filtering import Response
from skshape._detection.fit import Fitter
from skshape._detection.peaks import greedy, joined, pairs_within, peak_table, select
from skshape._detection.prominence import prominence
from skshape._detection.shapes import as_volume, on_three_axes
from skshape._kernels.extrema import find_extrema
from skshape._kernels.peaks import project


def extremes(responses: list[Response], leniency: float = 1) -> NDArray:
    """The maxima and minima beyond a share of the threshold, as peaks."""
    found = []
    for response in responses:
        least = leniency * response.threshold * response.level.grid.min()
        volume = as_volume(response.values)
        at = np.c_[np.unravel_index(find_extrema(volume, least), response.values.shape)]
        new, matched = peak_table(*at.shape), response.filter
        new["position"], new["kind"], new["scale"] = at, matched.kind, matched.scale
        new["log_width"], new["is_stale"] = np.log(matched.scale), True
        new["height"], error, new["threshold"] = response.at(at)
        new["amplitude"], new["snr"] = new["height"], abs(new["height"]) / error
        found.append(select(new, new["snr"] > leniency * new["threshold"]))
    return joined(*found)


def untried(new: NDArray, tried: NDArray, sigma: NDArray) -> NDArray:
    """The candidates that differ from all that were fitted before.

    One that is far beyond doubt gets a second try.
    """
    points = new["position"] / sigma
    i, j = pairs_within(points, new["scale"], tried["position"] / sigma)
    same = abs(new["height"][i] / tried["height"][j] - 1) < constants.SHARE
    return select(
        new, np.bincount(i, same, len(new)) <= (new["snr"] > 4 * new["threshold"])
    )


def without_sidelobes(
    new: NDArray, responses: list[Response], fitter: Fitter, sign: int
) -> NDArray:
    """The candidates that no greater one may have caused. The others have to wait.

    Between a peak and a dip, the one that stands out of its surroundings goes first,
    and in doubt the one that is asked for.
    """
    at, height = new["position"].astype(int), new["height"]
    points = at / fitter.shapes.reach
    i, j = pairs_within(points, new["scale"], points)
    opposite = np.array([i, j])[:, height[i] * height[j] < 0]
    rivals = [opposite, opposite[::-1]]
    for matched in (response.filter for response in responses):
        half = np.array(matched.kernel.shape) // 2
        own = np.flatnonzero(
            (new["kind"] == matched.kind) & (new["scale"] == matched.scale)
        )
        i, j = pairs_within(at[own] / half, np.ones(len(own)), at / half)
        for a, b in ((own[i], j), (j, own[i])):
            caused = matched.sidelobes[tuple((at[b] - at[a] + half).T)] * height[a]
            rivals.append(np.array([a, b])[:, caused / height[b] > constants.SHARE])
    first, second = np.hstack(rivals)
    favour = np.where(height * sign < 0, constants.LENIENCY, 1)
    is_clear = new["snr"][second] < (new["snr"] * favour**2)[first] / 2
    keep = greedy(first[is_clear], second[is_clear], new["snr"])
    first, second = (index[keep[first] & keep[second]] for index in (first, second))
    rank = new["snr"] * favour
    if fitter.shapes.is_bump:
        rows = np.unique(first[first != second])
        stands = prominence(fitter, select(new, rows), fitter.residual)
        rank[rows] *= np.nan_to_num(stands).clip(constants.SHARE**2, 1)
    return select(new, keep & greedy(first, second, rank))


def rescored(peaks: NDArray, responses: list[Response], fitter: Fitter) -> NDArray:
    """The fitted peaks, each judged by the filters with all the others taken off."""
    peaks, shape = select(peaks), np.array(fitter.residual.shape)
    at = np.round(peaks["position"]).astype(int).clip(0, shape - 1)
    where = on_three_axes(at, 0), on_three_axes(shape, 1)
    # A filter misses the flat top of a peak that is far wider; its fit speaks for it.
    is_wide = peaks["log_width"].min(axis=1) > np.log(2 * responses[-1].filter.scale)
    peaks["snr"] = constants.LENIENCY * peaks["strength"] * is_wide
    peaks["height"] = peaks["amplitude"]
    for response in responses:
        kernel = as_volume(response.filter.kernel)
        own = project(fitter.compiled, peaks["parameters"].copy(), kernel, *where)
        left, error, threshold = response.at(at)
        height = own * peaks["amplitude"] + left
        snr = height * np.sign(peaks["amplitude"]) / error
        better = snr / threshold > peaks["snr"] / peaks["threshold"]
        for name, values in (
            ("height", height),
            ("snr", snr),
            ("threshold", threshold),
        ):
            peaks[name][better] = values[better]
    if fitter.samples.weights:  # the filters see a stand-in for gaps, the fit does not
        peaks["snr"] = np.minimum(
            peaks["snr"], peaks["strength"] / constants.LENIENCY**0.5
        )
    return peaks
